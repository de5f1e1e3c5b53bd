"""Programs from many fields, each beside its definition in array code. See docs/gallery.md.

A definition is a formula as in `bench/formulas.py`: the right answer when it is run by NumPy in
64 bits, and the peers' program when it is run by PyTorch, JAX or CuPy.
"""
