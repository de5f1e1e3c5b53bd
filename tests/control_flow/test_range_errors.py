"""An element fails by an index that it uses, and never by one on a path that it does not take."""

from functools import cache, partial

import numpy as np
import pytest

import fus
from harness import build_program
from random_programs.plans import random_plan

N, SIZE = 70, 40
SOURCE = """\
input i32 path; input i64 i; input i32[40] own; uniform i32[40] shared;
def guarded(own, i, path) { if path != 4 { return 0; }
    return own[i]; }
y = i32(0);
if path == 0 { y = own[i]; }
elif path == 1 { y = shared[i]; }
elif path == 2 { own[i] = -1; }
elif path == 3 and own[i] >= 0 { y = 1; }
y += guarded(own, i, path);
for k in range(path - 4) { if path == 6 { break; } if path == 7 { continue; }
    own[i] += 2; }
output y, own;
"""
LINE_OF_PATH = {0: 5, 1: 6, 2: 7, 3: 8, 4: 3, 5: 11}
IDLE_PATHS = (-1, 6, 7)
WILD_INDICES = (SIZE, -SIZE - 1, 2**31 - 1, 2**32, 2**45, -(2**63))
"""To load or store by the larger ones would end the process."""


@cache
def build(target, plan_seed):
    plan = partial(random_plan, seed=plan_seed, target=target) if plan_seed else None
    return build_program(SOURCE, target, plan=plan)


@pytest.fixture(params=[None, 2], ids=["own plan", "random plan"])
def built(request, target):
    return build(target, request.param)


@pytest.fixture
def arrays():
    path = np.resize(np.int32([*LINE_OF_PATH, *IDLE_PATHS]), N)
    i = np.arange(N) - SIZE
    idle = np.isin(path, IDLE_PATHS)
    i[idle] = np.random.default_rng(0).choice(WILD_INDICES, idle.sum())
    own = np.arange(N * SIZE, dtype=np.int32).reshape(N, SIZE)
    return {"path": path, "i": i, "own": own, "shared": -own[1]}


def test_an_element_that_is_masked_off_loads_stores_and_raises_nothing(built, arrays):
    y, own = np.zeros(N, np.int32), arrays["own"].copy()
    for element, (path, i) in enumerate(zip(arrays["path"], arrays["i"], strict=True)):
        if path not in IDLE_PATHS:
            entry = own[element, i]
            y[element] = {0: entry, 1: arrays["shared"][i], 3: 1, 4: entry}.get(path, 0)
            own[element, i] = {2: -1, 5: entry + 2}.get(path, entry)
    np.testing.assert_equal(fus.run(built, arrays), {"y": y, "own": own})


@pytest.mark.parametrize(("path", "line"), LINE_OF_PATH.items())
def test_the_error_names_the_line_and_the_element(built, arrays, path, line):
    element = np.flatnonzero(arrays["path"] == path)[-2]
    for index in WILD_INDICES:
        arrays["i"][element] = index
        with pytest.raises(fus.ElementError, match="out of range") as caught:
            fus.run(built, arrays)
        assert caught.value.element == element
        assert str(caught.value).startswith(f"program.fus:{line}:")
        assert SOURCE.splitlines()[line - 1].strip() in str(caught.value)
