"""Times whole processes, each of which compiles a workload and calls it once."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from bench.workloads import SUITE

SCRIPT = """
import json, sys
import numpy as np
import fus

program = fus.compile(sys.argv[1], params=json.loads(sys.argv[2]), target=sys.argv[3])
if sys.argv[4] == "call":
    program(*[np.ones(slot.shape_for((1000,)), slot.dtype) for slot in program.arguments])
"""
STARTED_WORKLOADS = ("kalman6", "splat")


def seconds(name: str, target: str, environment: Mapping[str, str], action: str = "call") -> float:
    workload = SUITE[name]
    arguments = [str(workload.source), json.dumps(workload.params), target, action]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", SCRIPT, *arguments], env=environment, check=True)
    return time.perf_counter() - start


def rows() -> Iterator[list[str]]:
    """One process at a time, since CUDA starts only one at a time."""
    with TemporaryDirectory(prefix="fus-bench-") as folder:
        # Python's modules have their bytecode, as after a usual install.
        settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        environment = os.environ | settings
        subprocess.run(
            [sys.executable, "-c", "import fus.translating"], env=environment, check=True
        )
        for name in STARTED_WORKLOADS:
            environment["FUS_CACHE"] = os.path.join(folder, name)
            targets = ("cuda", "cuda", "cpu", "cpu")
            yield [name, *(f"{seconds(name, target, environment):.2f}" for target in targets)]


@contextmanager
def filling_the_cache() -> Iterator[None]:
    """Builds every workload for the GPU while the block runs."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = pool.map(lambda name: seconds(name, "cuda", os.environ, "build"), SUITE)
        yield
        list(builds)
