"""Rewrites a program so that it can run on its batch a chunk at a time."""
