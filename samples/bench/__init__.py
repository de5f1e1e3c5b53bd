"""The benchmark: fus against a device copy, PyTorch, JAX and CuPy. Run it with `make bench`."""
