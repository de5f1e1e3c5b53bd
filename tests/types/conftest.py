"""Runs a program in each way that a kernel can hold its scalars."""

from functools import partial

import pytest

from harness import run_program
from planning.stated_plans import plan_of
from random_programs.plans import random_plan

QUICK = {"batch", "element", "1-shared", "4-global", "32-shared"}
SEEDS = range(4)


def one_kernel_with(dag, target, place=None, **stated):
    """`place` is that of every argument that is an array."""
    arrays = (value.id for value in dag.main.parameters if value.shape and place)
    values = {name: {"place": place} for name in arrays}
    calls = [call.id for call in dag.main.calls]
    return plan_of(dag, [{"calls": calls, "values": values} | stated], target=target)


def plans(target):
    """Each with a name, as a function of the DAG and the target."""
    if target == "cpu":
        for simd in ("batch", "element"):
            yield simd, partial(one_kernel_with, simd=simd)
    else:
        for lanes in (1, 2, 4, 32, 128, 1024):
            for place in ("shared", "global"):
                yield f"{lanes}-{place}", partial(one_kernel_with, lanes=lanes, place=place)
    for seed in SEEDS:
        yield f"random{seed}", partial(random_plan, seed=seed)


def mappings():
    for target in ("emu", "cpu", "cuda"):
        for name, plan in plans(target):
            marks = [pytest.mark.gpu] * (target == "cuda") + [pytest.mark.long] * (
                name not in QUICK
            )
            yield pytest.param((target, plan), id=f"{target}-{name}", marks=marks)


@pytest.fixture(params=list(mappings()))
def run_mapped(request):
    """A function from a program's text, its arguments and its `param`s to its outputs."""
    target, plan = request.param
    return lambda source, arrays, **params: run_program(
        source, arrays, target, plan=partial(plan, target=target), params=params
    )
