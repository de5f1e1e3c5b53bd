"""Runs a workload through fus, with no tuning, and times the device copy that it is held to."""

from contextlib import ExitStack
from dataclasses import replace

import fus
from bench.trial import Job
from bench.workload import Workload
from bench.workloads import SUITE
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.plan import Plan, Target


def plan_for(workload: Workload, strategy: Strategy, target: Target) -> Plan:
    return make_plan(workload.dag, strategy, target, fus.default_arch(target))


def build(workload: Workload, strategy: Strategy, target: Target) -> fus.Built:
    return fus.build(workload.dag, plan_for(workload, strategy, target))


class FusTrial:
    device = ""

    def __init__(self, job: Job) -> None:
        self.job, self.batch = job, job.batch()
        strategy: Strategy = "unfused" if job.spelling == "unfused" else "auto"
        self.built = build(job.workload, strategy, job.target)
        self.n, self.traffic_bytes = self.batch.n, self.batch.traffic_bytes
        self.arrays = self.batch.arrays
        self._cleanup = ExitStack()
        self.trial = self._cleanup.enter_context(fus.open_trial(self.built, self.n, self.arrays))
        if job.target != "cuda":  # A driver's compiler, or fresh pages, may outlast a turn.
            self.trial.warm_up(self.built)

    def milliseconds(self) -> float:
        return self.trial.time_ms(self.built)

    def error(self) -> float:
        # Going through the whole timed batch takes seconds, which only headlines can spare.
        is_headline = self.job.answers and self.job.name in SUITE and self.job.spelling == "auto"
        if is_headline and (problems := self.trial.check(self.built).problems):
            raise ValueError("; ".join(problems))
        judged = self.batch if self.batch.can_judge and self.batch.repeats == 1 else self.batch.few
        return judged.error(fus.run(self.built, judged.arrays, judged.n).values())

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
