"""Runs fus programs."""
