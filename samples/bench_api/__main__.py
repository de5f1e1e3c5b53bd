"""Prints a Markdown table for each cost of the Python API. It needs a GPU, PyTorch and CuPy."""

import os
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory

from bench_api import starts


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    with TemporaryDirectory(prefix="fus-bench-") as cache:
        os.environ["FUS_CACHE"] = cache
        show(
            "From starting Python to a result on NumPy arrays, s",
            ["Workload", "cuda, empty cache", "cuda, warm", "cpu, empty cache", "cpu, warm"],
            starts.rows(),
        )
        with starts.filling_the_cache():
            from bench_api import calls  # PyTorch takes seconds to import, and more to compile.

            rivals = calls.compile_rivals()
        show(
            f"1 GiB of traffic on {calls.device_name()}, ms",
            ["Workload", "Copy", "PyTorch", "Of copy speed", "CuPy", "Of copy speed", "Error"],
            calls.throughput_rows(),
        )
        show(
            f"One call at N = {calls.SMALL_N:,}, with its outputs' allocation, us",
            ["Workload", "torch.compile", "PyTorch", "Ratio", "Host uniforms", "In out=", "CuPy"],
            calls.overhead_rows(rivals),
        )
        show(
            "1 GiB of traffic from and to host arrays, ms",
            ["Workload", "Arrays", "Link, both ways at once", "fus", "Of link speed"],
            calls.host_rows(),
        )


if __name__ == "__main__":
    main()
