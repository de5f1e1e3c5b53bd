"""Writes CUDA kernels, host code, the checker and their Makefile."""
