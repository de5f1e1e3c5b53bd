"""An output has the N axis exactly if the program's text makes it from an input."""

import numpy as np
import pytest
from program_runner import kinds, parse, result, with_inputs

import fus
from dag_interpreter import run
from fus_compiler.planner.plan import make_plan

HEADER = """input f32 x; input i32 i; input f32[3] v; uniform f32 u; uniform i32 k;
param yes = True;
def both(a, b) { return a + 1, b * 2; }
def nested(a, b) { p, q = both(a, b); return q + 1, p + 1; }
def one(a) { return a ** 0; }
def total(a) { return sum(a); }
def first_above(a, b) { for j in range(100) { if a < j { return b; } } return b + 1; }
"""
ARGUMENTS = {
    "x": np.float32(5),
    "i": np.int32(2),
    "v": np.ones(3, np.float32),
    "u": np.float32(3),
    "k": np.int32(4),
}
PER_ELEMENT = {
    "y = x ** 0;": 1,
    "y = i * 0;": 0,
    "y = where(True, 1.0, x);": 1,
    "y = where(x > 0, u, u);": 3,
    "y = zeros_like(x);": 0,
    "y = x.imag + u;": 3,
    "y = sum(v[:0]);": 0,
    "y = total(v[:0]);": 0,
    "y = zeros_like(v); y[:] = u;": 3,
    "f64[2] y = -(x ** 0);": -1,
    "z, y = zeros_like(v)[:2];": 0,
    "z = one(u); y = one(x);": 1,
    "z, y = both(u, x ** 0);": 2,
    "y = 1 if x > 0 else 1;": 1,
    "y = u; if x ** 0 > 2 { y = 2 * u; }": 3,
    "y = u; for j in range(i ** 0) { y += 1; }": 4,
    "y = u; for j in range(i) { y = 1; }": 1,
    "y = u; z = u; for j in range(k) { y += z; z += x ** 0; }": 21,
    "y = u; for j in range(100) { if x ** 0 + u < j { break; } y += 1; }": 8,
    "y = first_above(x ** 0 + u, u);": 3,
}
UNIFORM = {
    "y = u * len(v) + v.shape[0];": 12,
    "y = zeros(v.shape);": 0,
    "y = u if yes else x;": 3,
    "if yes { y = u; } else { y = x; }": 3,
    "y = x; y = u + 1;": 4,
    "z = one(x); y = one(u);": 1,
    "z, y = both(x, u);": 6,
    "y, z = nested(x, u); y = sqrt(y + 2);": 3,
    "y = u; for j in range(k) { y += 1; z += y * x; }": 7,
    "y = u; for j in range(100) { z, y = both(z, y / 2); }": 3,
    "if u > 0 { y = u * 2; z = exp(sin(v)); } else { y = u; z = cos(v); }": 6,
}


@pytest.mark.parametrize("body", PER_ELEMENT | UNIFORM)
def test_the_text_decides(body):
    dag = parse(f"{HEADER} z = x; {body} output y, z;")
    assert dag.main.values()[dag.main.results[0].value].uniform == (body in UNIFORM)
    np.testing.assert_allclose(run(dag, ARGUMENTS)[0], (PER_ELEMENT | UNIFORM)[body])


@pytest.mark.parametrize("strategy", ["auto", "unfused"])
def test_kernels_give_each_output_its_shape(target, strategy):
    dag = parse("""input f32 x; uniform f32 u; def both(a, b) { return a + 1, b * 2; }
        a, b = both(x, u); c = x ** 0; d = where(True, u, x); output a, b, c, d;""")
    built = fus.build(dag, make_plan(dag, strategy, target, fus.default_arch(target)), None, False)
    outputs = fus.run(built, {"x": np.zeros(2, np.float32), "u": np.array(3, np.float32)})
    assert [y.tolist() for y in outputs.values()] == [[1, 1], 6, [1, 1], [3, 3]]


@pytest.mark.parametrize("power", range(-3, 10))
def test_a_float_power_is_multiplied_out_only_within_4_ulp(power):
    x = np.linspace(1, 2, 20_000, dtype=np.float32)
    calls = kinds(with_inputs(f"y = x ** {power}; output y;", {"x": x}).main)
    assert ("power" not in calls) == (-1 <= power <= 4)
    got = result(f"y = x ** {power};", x=x)
    assert (abs(got - x.astype(float) ** power) <= 4 * np.spacing(got)).all()
