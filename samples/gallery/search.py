"""The driver of bfs_level.fus: a whole breadth-first search, one call for each level."""

from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fus
from fus_ir.plan import Target

Indices = NDArray[np.int32]


def levels(neighbours: Indices, source: int, target: Target | None = None) -> Indices:
    """Each vertex's distance from `source`, or -1. A row of `neighbours` lists a vertex's."""
    program = Path(__file__).with_name("bfs_level.fus")
    step = fus.compile(program, params={"degree": neighbours.shape[1]}, target=target)
    level, vertex = np.full(len(neighbours), -1, np.int32), np.array([source], np.int32)
    for depth in count():
        frontier, onward, level = step(vertex, neighbours, level, depth)
        if not len(frontier):
            break
        vertex = onward.ravel()
    return level
