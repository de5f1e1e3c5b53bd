"""What only the `cpu` target needs: its mappings, and the passes that put lanes in vectors."""
