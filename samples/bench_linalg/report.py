"""Turns results into the Markdown tables of the docs."""

from collections.abc import Iterable, Iterator

from bench.report import Cells, shown, table
from bench.results import COPY, Result
from bench_linalg.cases import CASES
from bench_linalg.worker import OURS, OURS_AT_FULL_BATCH

MOST_ERROR = {"float32": 2e-5, "float64": 1e-13}
MOST_PEER_ERROR = 1e-3


def is_ours(result: Result) -> bool:
    return result.spelling in (OURS, OURS_AT_FULL_BATCH)


def is_right(result: Result) -> bool:
    most = MOST_ERROR[CASES[result.workload].dtype] if is_ours(result) else MOST_PEER_ERROR
    return result.error is not None and result.error <= most


def nanoseconds(result: Result) -> float:
    """For each element."""
    assert result.ms is not None
    return result.ms * 1e6 / result.n


def best_peer(results: Iterable[Result], name: str) -> Result | None:
    peers = (r for r in results if r.workload == name and not is_ours(r) and is_right(r))
    return min(peers, key=nanoseconds, default=None)


def report(results: list[Result]) -> Iterator[str]:
    """Its paragraphs."""
    cases = [result for result in results if result.spelling != COPY]
    right = {(result.workload, result.spelling): result for result in cases if is_right(result)}

    def ours(spelling: str) -> list[Result]:
        return [right[name, spelling] for name in CASES if (name, spelling) in right]

    if compared := ours(OURS):
        yield table([_against_peer(each, best_peer(cases, each.workload)) for each in compared])
    for copy in results:
        if copy.spelling == COPY and copy.ms and (full := ours(OURS_AT_FULL_BATCH)):
            yield f"{copy.device}: a copy of the full batch's traffic takes {copy.ms:.3f} ms."
            yield table([_against_copy(each, copy.ms / copy.traffic_bytes) for each in full])
    if wrong := [result for result in cases if not is_right(result)]:
        yield "Not counted:"
        yield "\n".join(map(_problem, wrong))


def _against_peer(ours: Result, peer: Result | None) -> Cells:
    return {
        "Case": ours.workload,
        "N": f"{ours.n:,}",
        "fus, ns": _figure(nanoseconds(ours)),
        "Best peer, ns": _figure(nanoseconds(peer)) if peer else "",
        "Its library": peer.spelling.partition(".")[0] if peer else "",
        "Speed-up": f"{_figure(nanoseconds(peer) / nanoseconds(ours))}x" if peer else "",
        "Error": shown(ours.error, "{:.0e}"),
        "Peer's error": shown(peer.error if peer else None, "{:.0e}"),
    }


def _against_copy(ours: Result, copy_ms_per_byte: float) -> Cells:
    share = ours.ms and copy_ms_per_byte * ours.traffic_bytes / ours.ms
    return {
        "Case": ours.workload,
        "fus, ms": shown(ours.ms),
        "Of copy speed": shown(share, "{:.0%}"),
    }


def _problem(result: Result) -> str:
    reason = result.failure or f"wrong, with an error of {result.error:.0e}"
    return f"- {result.spelling} on {result.workload}: {reason}"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
