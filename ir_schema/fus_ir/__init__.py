"""The two files that pass between the stages of fus, `.dag.json` and `.plan.json`.

This package imports nothing else of fus, so it is all that an outside optimizer needs.
"""
