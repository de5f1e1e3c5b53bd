"""How large a program or a file may be. Each limit is far above real use, and is met in seconds."""

# Any file.

FILE_BYTES = 1 << 27
JSON_OBJECTS = 1 << 19
JSON_KEYS = 1 << 21
JSON_ENTRIES = 6_000_000

# A program's text.

SOURCE_CHARACTERS = 1 << 20
TOKENS = 1 << 20
"""In all of its files together."""
NAME_CHARACTERS = 1024
NESTED_FILES = 64
STEPS = 400_000
"""Expressions and statements elaborated, with loops unrolled."""
CALLS = 30_000
UNROLLED_TRIPS = 4096
NESTED_GRAPHS = 48
"""Run-time branches and loops inside each other. JSON readers refuse much more."""
EINSUM_OPERANDS = 32
WHOLE_TABLE_SCALARS = 1 << 16
"""A table of constant size can be used as an ordinary array, if it is no larger."""

# A DAG, whoever wrote it.

AXES = 16
VALUE_SCALARS = 1 << 24
CONSTANT_SCALARS = 1 << 20
"""Distinct entries only: `zeros(4096, 4096)` stores one."""
ALL_CONSTANT_SCALARS = 1 << 22
"""A constant counts at each use."""
TABLE_LENGTH = 1 << 34
"""Rows, if their number is constant. With the largest row, the bytes still fit in 63 bits."""
INLINED_WEIGHT = 1 << 20
"""The size of the code once each function stands at each of its calls."""
INLINED_DEPTH = 100
"""Functions, branches and loops inside each other. Passes over them recurse."""
FLOPS = (1 << 63) - 1
"""A larger estimate is cut to this."""
