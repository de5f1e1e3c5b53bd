"""Times whole processes, each of which compiles a workload and calls it once."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.workloads import GROUPS, SUITE

SCRIPT = """
import json, sys
import numpy as np
import fus

program = fus.compile(sys.argv[1], params=json.loads(sys.argv[2]), target=sys.argv[3])
if sys.argv[4] == "call":
    program(*[np.ones(slot.shape_for((1000,)), slot.dtype) for slot in program.arguments])
"""
CORES_FOR_A_BUILD = 2


def seconds(name: str, target: str, cache: Path, action: str = "call") -> float:
    workload = SUITE[name]
    arguments = [str(workload.source), json.dumps(workload.params), target, action]
    environment = os.environ | {"FUS_CACHE": str(cache)}
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", SCRIPT, *arguments], env=environment, check=True)
    return time.perf_counter() - start


def rows() -> list[list[str]]:
    """Each workload has a cache of its own. They run side by side, as far as there are cores."""
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(max(1, cores // CORES_FOR_A_BUILD)) as pool:
        return list(pool.map(_row, GROUPS["small"]))


def _row(name: str) -> list[str]:
    with TemporaryDirectory(prefix="fus-bench-") as cache:
        targets = ("cuda", "cuda", "cpu", "cpu")
        return [name, *(f"{seconds(name, target, Path(cache)):.2f}" for target in targets)]


@contextmanager
def filling_the_cache() -> Iterator[None]:
    """Builds every workload for the GPU while the block runs."""
    cache = Path(os.environ["FUS_CACHE"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = pool.map(lambda name: seconds(name, "cuda", cache, "build"), SUITE)
        yield
        list(builds)
