"""The library functions that are written in Python, a module for each family."""
