"""Times every program of the gallery: against its limit, its peers, and by each interface."""
