"""Long loops over large arrays, which stream or are updated in place, against the reference."""

from random import Random

import pytest

import fus
from harness import build_program
from random_programs.plans import random_plan
from random_programs.trying import EXAMPLES

BEFORE = ["", "", "", "y += 1;", "y = x * 2;", "y[0] = x[0];", "w = x;", "s = x[1];"]
INSIDE = [
    "s += x[t];",
    "s = s // 2 + x[t];",
    "y[t] = s;",
    "y[t] = s;",
    "y[t] = x[t] * k;",
    "y[t] += x[t];",
    "y[t, 0] = s[1];",
    "s -= y[t] % 7;",
    "s += y[t - 1] % 5;",
    "s += x[t - 1];",
    "w[t] = s + 1;",
    "w[k] = x[t];",
    "s += w[t] % 3;",
    "if x[t, 0] > 2 { y[t] = -s; }",
    "if x[t, 1] > 3 { continue; }",
    "if t == 40 + k { w = y; }",
    "if t == 90 { old = y; y = w; w = old; }",
    "if t > 100 + k { break; }",
    "for j in range(k) { s[j % 2] += x[t, 0]; }",
]
AFTER = ["", "", "", "y[-1] = s;", "s += sum(y, axis=0) % 11;", "y = flip(y, axis=0);"]


def random_source(random):
    rows, columns = random.choice([130, 144, 203]), random.choice([2, 3, 4])
    loops = "".join(
        f"for t in range({random.choice([0, 0, 1])}, {rows}) "
        f"{{ {' '.join(random.sample(INSIDE, random.randint(2, 4)))} }}\n"
        for _ in range(random.choice([1, 1, 2]))
    )
    return f"""
    input i32[{rows}, {columns}] x;
    input i32 k;
    draw x, k as between(0, 5);
    i32[{rows}, {columns}] y, w;
    i32[{columns}] s = k;
    {random.choice(BEFORE)} {loops} {random.choice(AFTER)}
    output y, s{random.choice(["", ", w"])};
    """


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_the_kernels_match_the_reference(target, seed):
    source = random_source(Random(seed))
    plan = (lambda dag: random_plan(dag, seed, target)) if seed % 2 else None
    assert fus.check(build_program(source, target, plan=plan), n=37).problems == (), source
