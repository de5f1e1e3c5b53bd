"""How large a program may be. Each limit is far above real use, and is met within seconds."""

SOURCE_CHARACTERS = 1 << 20
AXES = 16
VALUE_SCALARS = 1 << 24
CONSTANT_SCALARS = 1 << 20
"""Distinct entries only: `zeros(4096, 4096)` stores one."""
STEPS = 400_000
"""Expressions and statements elaborated, with loops unrolled."""
CALLS = 30_000
INLINED_WEIGHT = 1 << 20
"""The size of the code once each function stands at each of its calls."""
UNROLLED_TRIPS = 4096
NESTED_GRAPHS = 48
"""Run-time branches and loops inside each other. JSON readers refuse much more."""
NESTED_FILES = 64
EINSUM_OPERANDS = 32
WHOLE_TABLE_SCALARS = 1 << 16
"""A table of constant size can be used as an ordinary array, if it is no larger."""
TABLE_LENGTH = 1 << 34
"""Of a constant size. With the largest row, the bytes still fit in 63 bits."""
