"""Times six factorisations beside those of the array libraries: `python -m bench_linalg`."""
