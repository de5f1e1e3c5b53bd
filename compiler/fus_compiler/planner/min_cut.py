"""The cheapest edges that part a source from a sink, by Edmonds and Karp's augmenting paths."""

from collections import defaultdict
from collections.abc import Mapping

SOURCE, SINK = "the source", "the sink"


def source_side(capacities: Mapping[tuple[str, str], float]) -> set[str]:
    """The fewest nodes that a minimum cut leaves with the source."""
    room: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (start, end), capacity in capacities.items():
        room[start][end] = capacity
    while True:
        before = _reached(room)
        # One search serves for a path through each node that it finds next to the sink.
        if not (lasts := [node for node in before if room[node][SINK] > 0]):
            return set(before)
        for node in lasts:
            path = [(node, SINK)]
            while node != SOURCE:
                path.append((before[node], node))
                node = before[node]
            amount = min(room[start][end] for start, end in path)
            for start, end in path if amount else ():
                room[start][end] -= amount
                room[end][start] += amount


def _reached(room: Mapping[str, Mapping[str, float]]) -> dict[str, str]:
    """For each node but the sink that flow can reach, the one before it on a shortest way there."""
    before, queue = {SOURCE: SOURCE}, [SOURCE]
    for node in queue:
        for following, left in room[node].items():
            if left > 0 and following not in before and following != SINK:
                before[following] = node
                queue.append(following)
    return before
