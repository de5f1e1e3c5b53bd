"""Builds a program for the cpu, with its vectors filled in a stated way."""

import fus
from fus.arrays import converted
from fus_compiler.planner.plan import make_plan
from harness import build_program


def stated_plan(dag, **stated):
    plan = make_plan(dag, "auto", "cpu")
    kernels = tuple(kernel.model_copy(update=stated) for kernel in plan.kernels)
    return plan.model_copy(update={"kernels": kernels})


def build_for_cpu(source, simd=None):
    return build_program(source, "cpu", plan=lambda dag: stated_plan(dag, simd=simd))


def run(built, **arrays):
    return fus.run(built, converted(built.ports, arrays)[0])
