"""Calls across the batch, as passes over it that hold only what a kernel can do."""
