"""Runs a workload through fus, with no tuning, and times the device copy that it is held to."""

from contextlib import ExitStack
from dataclasses import replace

import fus
from bench.trial import Job
from bench.workloads import SUITE, Workload, relative_error
from fus_compiler.frontend.parse import parse_file
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.plan import Target


def build(workload: Workload, strategy: Strategy, target: Target) -> fus.Built:
    dag = parse_file(workload.source, workload.params)
    return fus.build(dag, make_plan(dag, strategy, target, fus.default_arch(target)))


class FusTrial:
    device = ""

    def __init__(self, job: Job) -> None:
        self.job = job
        strategy: Strategy = "unfused" if job.spelling == "unfused" else "auto"
        self.built = build(job.workload, strategy, job.target)
        drawn, repeats = job.workload.batch(job.traffic_bytes)
        self.traffic_bytes = drawn * repeats * job.workload.bytes_per_element
        self.arrays = job.workload.draw(drawn)
        self._cleanup = ExitStack()
        self.trial = self._cleanup.enter_context(
            fus.open_trial(self.built, drawn * repeats, self.arrays)
        )

    def milliseconds(self) -> float:
        return self.trial.time_ms(self.built)

    def error(self) -> float:
        # Going through the whole timed batch takes seconds, which a sweep cannot spare.
        is_headline = self.job.name in SUITE and self.job.spelling == "auto"
        if is_headline and (problems := self.trial.check(self.built).problems):
            raise ValueError("; ".join(problems))
        outputs = fus.run(self.built, self.arrays)
        return relative_error(outputs.values(), self.job.workload.expected(self.arrays))

    def close(self) -> None:
        self._cleanup.close()


class CopyTrial(FusTrial):
    """The runtime times a copy beside a program, so this borrows one that is quick to build."""

    def __init__(self, job: Job) -> None:
        super().__init__(replace(job, name="sandwich_f32:2"))

    def milliseconds(self) -> float:
        report = self.trial.bench(self.built)
        self.device = report.device
        return report.copy_ms

    def error(self) -> float:
        return 0
