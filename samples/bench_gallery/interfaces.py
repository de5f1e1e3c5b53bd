"""Times a program in each way that a user can run it. Each has built it before it is timed."""

import json
import re
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fus
from bench.batches import Batch
from bench.formulas import Outputs
from bench.ours import plan_for
from bench.peers import SLOW_CPU_MS, SLOW_GPU_MS, Call, NumPy, PeerTrial, peer_for
from bench.styles import Array
from bench_gallery.job import Job
from fus.machine import find_nvcc
from fus_compiler.emit.files import generate, write_files


class PythonCall(PeerTrial):
    """Timed as a peer is, by the host's clock, with the allocation of its outputs."""

    def __init__(self, job: Job) -> None:
        self.batch = job.batch()
        gpu_library = "cupy" if find_spec("cupy") else "torch"
        on_device = job.interface == "python, device"
        self.peer = peer_for(gpu_library if on_device else "numpy", on_device)
        self.n, self.traffic_bytes = self.batch.n, self.batch.traffic_bytes
        self.program = fus.compile(
            job.workload.source, params=job.workload.params, target=job.target
        )
        self.on_few, self.call = self._call_on(self.batch.few), self._call_on(self.batch)
        self.peer.wait(self.on_few())
        self.slow_ms = SLOW_GPU_MS if job.on_gpu else SLOW_CPU_MS
        self.outputs = ()

    def _call_on(self, batch: Batch) -> Call:
        size = {} if batch.workload.input_names else {"n": batch.n}
        call = partial(self.program, *batch.uploaded(self.peer.upload), **size)
        return call if len(self.program.outputs) > 1 else lambda: (call(),)


class Command:
    """Works in a folder of its own."""

    device = ""

    def __init__(self, job: Job) -> None:
        self.job, self.batch = job, job.batch()
        self.n, self.traffic_bytes = self.batch.n, self.batch.traffic_bytes
        self._folder = TemporaryDirectory(prefix="fus-bench-")
        self.folder = Path(self._folder.name)

    def run(self, *command: object) -> str:
        done = subprocess.run(
            list(map(str, command)), cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def save(self, arrays: dict[str, Array], prefix: str) -> list[str]:
        """Gives the command line's words for them."""
        for name, array in arrays.items():
            np.save(self.folder / f"{prefix}-{name}.npy", array)
        return [f"{name}={prefix}-{name}.npy" for name in arrays]

    def fus(self, verb: str, *words: object) -> str:
        workload = self.job.workload
        defines = (f"-D{name}={value}" for name, value in workload.params.items())
        program = workload.source.resolve(), "--target", self.job.target, *defines
        return self.run(sys.executable, "-m", "fus", verb, *program, *words)

    def error(self) -> float:
        """A timing command keeps no results, so this judges the same plan on a small batch."""
        few, workload = self.batch.few, self.job.workload
        built = fus.build(workload.dag, plan_for(workload, "auto", self.job.target))
        return few.error(fus.run(built, few.arrays, few.n).values())

    def close(self) -> None:
        self._folder.cleanup()


class MakeBench(Command):
    """The time that the generated C++ reports. It has only the program's own `draw`s for data."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        write_files(
            generate(job.workload.dag, plan_for(job.workload, "auto", job.target)), self.folder
        )
        nvcc = find_nvcc()
        tools = [f"NVCC={nvcc}", f"LDFLAGS=-L{nvcc.parents[1] / 'lib'}"] if nvcc else []
        self.make = partial(self.run, "env", "MAKEFLAGS=", "make", "--silent", *tools)
        self.make("all")

    def milliseconds(self) -> float:
        printed = self.make("bench", f"ARGS=-n {self.n}")
        return float(re.findall(r"([0-9.]+) ms,", printed)[0])


class FusBench(Command):
    """The time that the command reports."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.fus("bench", *self.save(self.batch.few.arrays, "few"), "-n", self.batch.few.n)
        self.arguments = self.save(self.batch.arrays, "in")

    def milliseconds(self) -> float:
        return float(json.loads(self.fus("bench", *self.arguments, "-n", self.n, "--json"))["ms"])


class FusRun(Command):
    """The time of the whole process, from .npy files to .npy files."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        whole = self.batch.uploaded(NumPy(on_gpu=False).upload)
        self.arguments = self.save(dict(zip(self.batch.arrays, whole, strict=True)), "in")
        few = self.batch.few
        self.error_on_few = few.error(self._outputs(self.save(few.arrays, "few"), few.n))

    def _outputs(self, arguments: list[str], n: int) -> Outputs:
        files = {name: f"out-{n}-{name}.npy" for name in self.job.workload.dag.outputs}
        self.fus(
            "run", *arguments, "-n", n, *(f"--out={name}={file}" for name, file in files.items())
        )
        return tuple(np.load(self.folder / file, mmap_mode="r") for file in files.values())

    def milliseconds(self) -> float:
        start = time.perf_counter()
        self.outputs = self._outputs(self.arguments, self.n)
        return (time.perf_counter() - start) * 1e3

    def error(self) -> float:
        return self.batch.error(self.outputs) if self.batch.can_judge else self.error_on_few
