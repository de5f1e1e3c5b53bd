"""What a program can call: the primitives, and the routines written in the language."""
