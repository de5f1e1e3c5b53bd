"""The executables. Each reads its arguments, calls one stage and writes the result."""
