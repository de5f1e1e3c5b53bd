"""What the optimizer fuses across the batch, and the rules that any plan must keep there."""

import pytest

from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_compiler.schedule import make_schedule
from fus_ir.diagnostics import Error
from fus_ir.plan import Plan


def kernels_of(source, target="cuda"):
    """Each kernel's labels, and how many bytes of each element pass between kernels."""
    dag = parse_source(source, "program", {})
    plan = make_plan(dag, target=target)
    schedule = make_schedule(dag, plan)
    assert schedule.filled(plan) == plan
    handed = (schedule.graph.values()[name] for name in plan.buffers)
    bodies = (kernel.body for kernel in schedule.kernels if not kernel.body.once)
    labels = [{call.label for call in body.calls} for body in bodies]
    return labels, sum(value.bytes for value in handed if not value.uniform)


@pytest.mark.parametrize("target", ["cuda", "cpu"])
def test_independent_calls_share_the_pass_of_their_producers(target):
    source = """
        input f32[3] p; input i32 k;
        a = batch.sum(outer(p, p)); b = batch.max(exp(p)); c = batch.scatter_add(9, k, sin(p));
        output a, b, c;
    """
    labels, handed_bytes = kernels_of(source, target)
    assert (len(labels), handed_bytes) == (1, 0)


def test_a_cheap_map_is_computed_again():
    source = "input f32 a; y = 1 - exp(-a); s = batch.cumsum(y) / batch.max(y); output s;"
    (first, second), handed_bytes = kernels_of(source)
    assert {"exp", "batch.max"} <= first and {"exp", "batch.cumsum", "/"} <= second
    assert handed_bytes == 0


@pytest.mark.parametrize(
    "mapped",
    ["tan(tan(a[0]) ** a[0]) ** tanh(a[0])", "a[0] + a[1] + a[2] + a[3]", "a @ a"],
    ids=["costly", "small", "rounds by its mapping"],
)
def test_other_maps_are_stored(mapped):
    source = f"input f32[4] a; y = {mapped}; s = y / batch.max(y); output s;"
    (_, second), handed_bytes = kernels_of(source)
    assert (second, handed_bytes) == ({"/"}, 4)


DAG = parse_source(
    """
    input f32[2] x; table f32[V] t;
    y = exp(x); d = y @ y; s = batch.cumsum(d); m = batch.max(y); r = y / m; u = -t;
    output s, r, u;
    """,
    "program",
    {},
)
Y, D, S, M, R, U = (call.id for call in DAG.main.calls)


def schedule_of(*kernels):
    stated = [each if isinstance(each, dict) else {"calls": each} for each in kernels]
    return make_schedule(DAG, Plan(format="fus.plan", version=1, dag_hash=DAG.hash, kernels=stated))


@pytest.mark.parametrize(
    ("kernels", "passes"),
    [
        ([[Y, D, M], [S, R], [U]], 9),
        ([{"calls": [Y, D, M], "totals": [S]}, [Y, S, R], [U]], 6),
    ],
)
def test_a_plan_may_leave_out_the_totals_or_repeat_a_call(kernels, passes):
    assert len(schedule_of(*kernels).steps) == passes


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ([[Y, D, M, R], [S], [U]], r"calls\[3\]: .* needs all of 'm', which this kernel is still"),
        ([[Y, M], [D, S, R], [U]], r"(?s)calls\[1\]: .* needs all of 'd'.* `totals` of an earlier"),
        ([[Y, D, M], [D, S, R], [U]], r"(?s)already runs at kernels\[0\].* the same bits"),
        ([[Y, D, M], [Y, Y, S, R], [U]], r"already runs at kernels\[1\].calls\[0\]"),
        ([[Y, D, M], [S, R, U]], r"runs for each row of \[V\], but this kernel for each element"),
        ([{"calls": [Y, D, M], "totals": [M]}, [S, R], [U]], "is no scan or filter"),
        ([[Y, D, M], {"calls": [S, R], "totals": [S]}, [U]], "must be taken before the kernel"),
        ([{"calls": [Y, M], "totals": [S]}, [D], [S, R], [U]], r"totals: .* reads 'd' before"),
        (
            [{"calls": [Y, D, M], "lanes": 1, "threads_per_block": 64}, [S, R], [U]],
            "is one warp or one element",
        ),
    ],
)
def test_a_plan_is_refused_with_the_reason(kernels, message):
    with pytest.raises(Error, match=message):
        schedule_of(*kernels)
