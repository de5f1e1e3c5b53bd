"""Builds programs for OpenCL, and watches them in Oclgrind."""

import sys

import fus
from fus.explain.simulation import simulate
from fus_compiler.frontend.parse import parse_source
from fus_compiler.mapping.device import load_device
from fus_compiler.planner.plan import make_plan
from fus_ir.plan import KernelPlan

FUS = sys.executable, "-m", "fus"


def build_for_opencl(source, arch="generic", **stated):
    """Every kernel is mapped as `stated` says."""
    dag = parse_source(source, "program", {})
    plan = make_plan(dag, target="opencl", arch=arch)
    if stated:
        kernels = (KernelPlan(calls=k.calls, totals=k.totals, **stated) for k in plan.kernels)
        plan = plan.model_copy(update={"kernels": tuple(kernels)})
    return fus.build(dag, plan)


def problems_in_oclgrind(built, n, arch="generic"):
    run = simulate(built, load_device(arch, "opencl"), n)
    assert sum(launch.counts["store global"] for launch in run.launches) > 0
    return run.problems
