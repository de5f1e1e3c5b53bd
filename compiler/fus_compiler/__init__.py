"""The three stages of fus: `fus-parse`, `fus-plan` and `fus-gen`."""
