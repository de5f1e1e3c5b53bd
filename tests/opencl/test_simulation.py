"""`fus explain --simulate` counts what the kernels do, and notices what they do wrong."""

import pytest
from opencl_programs import FUS, build_for_opencl, problems_in_oclgrind

import fus
from fus.building import build_files
from fus.explain import as_html, as_text, compare, explain_strategy
from fus.explain.simulation import simulate
from fus_compiler.frontend.parse import parse_source
from fus_compiler.mapping.device import load_device
from harness import call

pytestmark = pytest.mark.oclgrind

CHAIN = "input f32[4] x;\ny = exp(x);\nz = y * y;\noutput z;"
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
FAULTS = {
    "dropped barrier": (BARRIER, "", "data race in local memory"),
    "barrier for some": (BARRIER, f"if (thread) {BARRIER}", "Work-group divergence"),
    "past the end": ("FUS_COUNT(first, n)", "ELEMENTS", "Invalid read of size 16 in global"),
}


def compared(source, n):
    explanation = explain_strategy(parse_source(source), "auto", "opencl", "embedded")
    return explanation, compare(explanation, n)


def test_traffic_is_counted_beside_the_unfused_plans():
    explanation, comparison = compared(CHAIN, 100)
    (fused,), unfused = comparison.kernels, comparison.unfused
    for kernel in (fused, *unfused):
        assert kernel["load global"] == kernel["store global"] == 100 * 16
        assert kernel["load local"] >= 100 * 16
    assert len(unfused) == 2
    assert 0 < fused["instructions"] < sum(kernel["instructions"] for kernel in unfused)
    for shown in (as_text(explanation, comparison), as_html(explanation, comparison)):
        assert "unfused, 2 kernels" in shown and "32.0" in shown
        assert "No race and no bad access." in shown


def test_a_sort_counts_towards_the_kernel_that_it_serves():
    _, comparison = compared("input f32 x; y = 2 * batch.sort(x); output y;", 600)
    # The keys, the sorted tiles and one merge; then the product.
    assert [kernel["store global"] for kernel in comparison.kernels] == [3 * 2400, 2400]
    assert comparison.problems == ()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_noticed(fault):
    right, wrong, finding = FAULTS[fault]
    built = build_for_opencl("input f32[3] x; y = 2 * x; output y;")
    files = built.files | {"program.cl": built.files["program.cl"].replace(right, wrong, 1)}
    planted = build_files(built.dag, built.symbol, files, "opencl")
    assert any(finding in problem for problem in problems_in_oclgrind(planted, 50))


def test_a_plan_that_is_too_large_for_the_device_says_so():
    built = build_for_opencl(CHAIN, elements_per_block=1024, threads_per_block=256)
    small = load_device("embedded", "opencl").model_copy(update={"most_threads": 64})
    with pytest.raises(fus.Error, match=r"needs 256 threads .* allows 64 threads"):
        simulate(built, small, 5)


def test_the_command_simulates_opencl_alone(tmp_path):
    (program := tmp_path / "chain.fus").write_text(CHAIN)
    done = call(*FUS, "explain", program, "--simulate", "--arch", "embedded", "-n", 100)
    assert (done.returncode, "Simulated in Oclgrind for N = 100" in done.stdout) == (0, True)
    assert call(*FUS, "explain", program, "--simulate", "--target", "cpu").returncode == 2


def test_a_rotation_is_simulated_though_oclgrind_has_none():
    _, comparison = compared("input u32 x; y = x << 5 | x >> 27; output y;", 10)
    assert (comparison.kernels[0]["store global"], comparison.problems) == (40, ())


def test_kernels_whose_names_share_a_prefix_do_not_share_the_local_memory_limit():
    steps = "".join(f"y{step + 1} = y{step} @ y0;\n" for step in range(20))
    _, comparison = compared(f"input f32[6, 6] y0;\n{steps}output y20;", 4)
    assert (len(comparison.unfused), comparison.problems) == (20, ())
