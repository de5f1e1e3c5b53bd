"""What the planner chooses for the cpu, and what a plan for it may state."""

import pytest
from cpu_programs import stated_plan

import fus
from fus_compiler.emit.files import generate
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.plan import ValuePlan
from harness import generate_folder, make

SQUARE = "input f32[{0}, {0}] A; B = A @ A @ A; output B;"


def parsed(source):
    return parse_source(source, "program", {})


@pytest.mark.parametrize(
    ("size", "simd"), [(3, "batch"), (17, "batch"), (32, "element"), (201, "element")]
)
def test_large_elements_fill_their_own_vectors_unless_ragged_and_cached(size, simd):
    (kernel,) = make_plan(parsed(SQUARE.format(size)), "auto", "cpu").kernels
    assert kernel.simd == simd


def test_uniform_work_is_done_once_and_the_architecture_is_ignored():
    dag = parsed("input f32[3] x; uniform f32[3, 3] U; y = inv(U) @ x; output y;")
    plan = make_plan(dag, "auto", "cpu", "sm_1")
    assert len(plan.kernels) == 2
    assert plan == make_plan(dag, "auto", "cpu")


@pytest.mark.parametrize(
    "stated",
    [
        {"lanes": 4},
        {"elements_per_block": 32},
        {"threads_per_block": 32},
        {"register_cap": 64},
        {"values": {"A": ValuePlan(place="shared")}},
    ],
)
def test_what_only_a_gpu_has_is_refused(stated):
    dag, (field,) = parsed(SQUARE.format(3)), stated
    with pytest.raises(fus.Error, match=rf"kernels\[0\].{field}: error: the target cpu has no"):
        generate(dag, stated_plan(dag, **stated))


def test_a_gpu_refuses_simd():
    dag = parsed(SQUARE.format(3))
    with pytest.raises(fus.Error, match=r"kernels\[0\].simd: error: only the target cpu"):
        generate(dag, stated_plan(dag).model_copy(update={"target": "cuda"}))


@pytest.mark.parametrize(("planned", "asked"), [("cpu", "emu"), ("emu", "cpu")])
def test_a_folder_builds_only_for_the_kind_of_target_that_it_was_planned_for(
    planned, asked, tmp_path
):
    done = make(generate_folder(SQUARE.format(3), tmp_path, planned), f"TARGET={asked}")
    assert done.returncode != 0
    assert f"plan again with --target {asked}" in done.stderr
