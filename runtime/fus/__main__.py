"""`python -m fus` is the `fus` command."""

from fus.cli import main

main()
