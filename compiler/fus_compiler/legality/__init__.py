"""Every rule that a plan must keep. The planner filters with them, and `fus-gen` refuses with them.

Each check yields its faults with the JSON path of the field to change.
"""
