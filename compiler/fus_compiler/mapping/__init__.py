"""How one kernel sits on the device: lanes, layouts, memory, and what they cost."""
