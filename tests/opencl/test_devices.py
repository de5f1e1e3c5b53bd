"""Device descriptions: plans keep within them, and carry those that the user wrote."""

import json
import sys

import pytest

import fus
from fus_compiler.emit.files import generate
from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.lower.host import lower
from fus_compiler.lower.work_group import work_group_kernels
from fus_compiler.mapping.device import read_arch
from fus_compiler.planner.plan import make_plan
from fus_ir.files import read_plan, to_json
from fus_ir.plan import KernelPlan
from harness import SAMPLES, call

TINY = {
    "format": "fus.device",
    "version": 1,
    "card": "Tiny",
    "most_threads": 64,
    "shared_bytes_per_sm": 4096,
    "has_f64": False,
    "multiprocessors": 2,
    "clock_ghz": 0.5,
    "peak_gb_per_s": 4,
    "threads_per_sm": 256,
    "f32_lanes_per_sm": 16,
}
SUMS = "input f32[3] x; s = batch.sum(x); y = batch.cumsum(x) / s; output y;"


def stage(name, *words):
    return call(sys.executable, "-c", f"from fus_compiler.cli.{name} import main; main()", *words)


@pytest.fixture
def device_file(tmp_path):
    def write(**changes):
        (path := tmp_path / "tiny.json").write_text(json.dumps(TINY | changes))
        return str(path)

    return write


@pytest.mark.parametrize(("sample", "params"), [("ridge", {}), ("sandwich", {"n": "64"})])
def test_work_groups_keep_within_the_device(sample, params, device_file):
    dag = parse_file(SAMPLES / f"{sample}.fus", params)
    for arch, threads, local_bytes in [("embedded", 256, 16384), (device_file(), 64, 4096)]:
        plan = make_plan(dag, target="opencl", arch=read_arch(arch))
        for group in work_group_kernels(lower(dag, plan)):
            assert group.kernel.threads <= threads and group.local_bytes <= local_bytes


def test_a_plan_carries_the_users_device(device_file, tmp_path):
    (dag := tmp_path / "dag.json").write_text(to_json(parse_source(SUMS)))
    plan, arch = tmp_path / "plan.json", device_file(cuda_arch="sm_87")
    assert stage("plan", dag, "--arch", arch, "--reproducible", "-o", plan).stderr == ""
    (tmp_path / "tiny.json").unlink()
    assert (read_plan(plan).arch.card, read_plan(plan).reproducible) == ("Tiny", True)
    assert stage("gen", dag, plan, "-o", tmp_path / "out").stderr == ""
    assert "\nARCH = sm_87\n" in (tmp_path / "out/Makefile").read_text()


def test_a_stated_block_that_is_too_large_is_refused():
    dag = parse_source("input f32 x; y = -x; output y;")
    plan = make_plan(dag, target="opencl", arch="embedded")
    kernel = KernelPlan(calls=plan.kernels[0].calls, threads_per_block=512)
    with pytest.raises(fus.Error, match="256"):
        generate(dag, plan.model_copy(update={"kernels": (kernel,)}))


@pytest.mark.parametrize("arch", ["generic", "embedded"])
def test_sums_use_no_f64_unless_the_device_is_known_to_have_it(arch):
    dag = parse_source(SUMS, "sums")
    assert "double" not in generate(dag, make_plan(dag, target="opencl", arch=arch))["sums.cl"]


def test_f64_is_refused_where_the_device_is_known_to_lack_it():
    dag = parse_source("input f32 x;\ny = f32(exp(f64(x)));\noutput y;", "wide")
    with pytest.raises(fus.Error, match=r"wide.fus:2:\d+: error: this needs f64, which the device"):
        make_plan(dag, target="opencl", arch="embedded")
    assert "#define FUS_F64" in generate(dag, make_plan(dag, target="opencl"))["wide.cl"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"most_threads": 48}, "tiny.json: most_threads: error: .*multiple of 32"),
        ({"local_memory": 1}, "tiny.json: local_memory: error: Extra inputs"),
        ({"clock_ghz": 0}, "tiny.json: clock_ghz: error"),
        ({"threads_per_sm": 32}, "threads_per_sm is less than most_threads"),
        ({"cuda_arch": "sm_90; ls"}, "tiny.json: cuda_arch: error"),
        ({"version": 2}, "this file is version 2; fus reads 1"),
        ({"format": "fus.plan"}, "this is a fus.plan file, not a fus.device file"),
    ],
)
def test_a_wrong_description_is_blamed(changes, message, device_file):
    with pytest.raises(fus.Error, match=message):
        read_arch(device_file(**changes))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(fus.Error, match=r"(?s)unknown architecture 'mali'.*embedded.*\.json"):
        make_plan(parse_source(SUMS), target="opencl", arch=read_arch("mali"))
