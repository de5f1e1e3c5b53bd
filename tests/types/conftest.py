"""Runs a program as one kernel, in each way that a kernel can hold its scalars."""

import pytest

from harness import run_program
from planning.stated_plans import plan_of

QUICK_LANES = {(1, "shared"), (4, "global"), (32, "shared")}


def on_lanes(target, lanes, place):
    marks = [pytest.mark.gpu] if target == "cuda" else []
    marks += [] if (lanes, place) in QUICK_LANES else [pytest.mark.long]
    return pytest.param(
        (target, {"lanes": lanes}, place), id=f"{target}-{lanes}-{place}", marks=marks
    )


MAPPINGS = [
    *(pytest.param(("cpu", {"simd": simd}, None), id=simd) for simd in ("batch", "element")),
    *(
        on_lanes(target, lanes, place)
        for target in ("emu", "cuda")
        for lanes in (1, 2, 4, 32, 128, 1024)
        for place in ("shared", "global")
    ),
]


@pytest.fixture(params=MAPPINGS)
def run_mapped(request):
    """A function from a program's text, its arguments and its `param`s to its outputs."""
    target, stated, place = request.param

    def plan(dag):
        arrays = (value.id for value in dag.main.parameters if value.shape and place)
        kernel = {
            "calls": [call.id for call in dag.main.calls],
            "values": {name: {"place": place} for name in arrays},
        }
        return plan_of(dag, [kernel | stated], target=target)

    return lambda source, arrays, **params: run_program(
        source, arrays, target, plan=plan, params=params
    )
