"""Whatever a file holds, fus gives its result or an `Error`. What it writes, it can read again."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, note, settings, strategies

from fus_compiler.emit.files import generate
from fus_compiler.frontend.parse import parse_file, parse_source, parse_text
from fus_compiler.mapping.device import load_device
from fus_ir.diagnostics import Error
from fus_ir.files import read_dag, read_device, read_plan, to_json, write_text
from harness import SAMPLES
from robustness.mutations import invented_program, mutated_bytes, mutated_data, mutated_program
from robustness.specimens import (
    FOLDER,
    NAMES,
    TARGETS,
    as_data,
    compiled,
    dag_of,
    plan_of,
    rehashed,
    saved,
)

EXAMPLES = int(os.environ.get("FUS_FUZZ_EXAMPLES", 300))
PROGRAMS = sorted([*FOLDER.glob("*.fus"), *SAMPLES.glob("*.fus"), *SAMPLES.glob("gallery/*.fus")])
MOST_CALLS_TO_COMPILE = 40


def any_target(random, dag):
    suits_opencl = all("__OPENCL_VERSION__" in header for header in dag.headers.values())
    return random.choice([target for target in TARGETS if suits_opencl or target != "opencl"])


def try_program(random, text, path, folder):
    try:
        dag, _ = parse_text(text, path, {})
    except Error as error:
        assert all(diagnostic.where for diagnostic in error.diagnostics), error
        return
    write_text(folder / "dag.json", to_json(dag))
    assert read_dag(folder / "dag.json") == dag
    if (
        sum(len(graph.calls) for graph in (dag.main, *dag.functions.values()))
        < MOST_CALLS_TO_COMPILE
    ):
        compiled(dag, any_target(random, dag))


def invented_programs(random, folder):
    try_program(random, invented_program(random), Path("invented.fus"), folder)


def spoilt_samples(random, folder):
    path = random.choice(PROGRAMS)
    try_program(random, mutated_program(random, path.read_text("utf-8")), path, folder)


def spoilt_bytes(random, folder):
    name = random.choice(NAMES)
    read, content = random.choice(
        [
            *[(parse_file, (FOLDER / f"{name}.fus").read_bytes())] * 2,
            (read_dag, to_json(dag_of(name)).encode()),
            (read_plan, to_json(plan_of(name)).encode()),
        ]
    )
    (folder / "spoilt").write_bytes(mutated_bytes(random, content))
    with suppress(Error):
        read(folder / "spoilt")


@cache
def sound_dags():
    return [as_data(dag_of(name)) for name in NAMES]


def spoilt_dags(random, folder):
    data = mutated_data(random, random.choice(sound_dags()), sound_dags())
    try:
        dag = read_dag(saved(rehashed(data), folder / "dag.json"))
    except Error:
        return
    compiled(dag, any_target(random, dag), random.choice(["auto", "auto", "unfused"]))


@cache
def sound_plans(name):
    choices = [(target, strategy) for target in TARGETS for strategy in ("auto", "unfused")]
    plans = [as_data(plan_of(name, *choice)) for choice in choices]
    spread = {"place": "shared", "spread": [{"axis": 0, "lane_bits": [0, 1], "run": 1}]}
    for plan in plans[:2]:
        kernels = [
            {"calls": kernel["calls"], "lanes": 4, "values": {next(reversed(values)): spread}}
            for kernel in plan["kernels"]
            if (values := kernel.get("values", {"": {}}))
        ]
        plans.append(plan | {"kernels": kernels, "reproducible": True, "arch": "sm_75"})
    return plans


def spoilt_plans(random, folder):
    name = random.choice(NAMES)
    data = mutated_data(random, random.choice(sound_plans(name)), sound_plans(name))
    with suppress(Error):
        generate(dag_of(name), read_plan(saved(data, folder / "plan.json")))


def spoilt_devices(random, folder):
    devices = [
        load_device(name).model_dump(exclude={"is_opencl"}) for name in ("sm_90", "embedded")
    ]
    data = mutated_data(random, random.choice(devices), devices)
    with suppress(Error):
        arch = read_device(saved(data, folder / "device.json"))
        compiled(dag_of(random.choice(NAMES)), random.choice(["cuda", "opencl"]), arch=arch)


FUZZERS = [
    *(invented_programs, spoilt_samples, spoilt_bytes),
    *(spoilt_dags, spoilt_plans, spoilt_devices),
]


@pytest.mark.long
@pytest.mark.parametrize("fuzzer", FUZZERS)
def test_nothing_but_a_result_or_a_diagnostic_comes_of(fuzzer, tmp_path):
    @settings(max_examples=EXAMPLES, database=None, deadline=None, derandomize=True)
    @given(strategies.integers(0, 2**32))
    def test(seed):
        note(f"{fuzzer.__name__}(Random({seed}), folder)")
        fuzzer(Random(seed), tmp_path)

    test()


def test_a_range_that_ends_far_before_its_start_is_empty():
    dag = parse_source("input f32[len(arange(1e308, 1)) + 1] x; y = -x; output y;")
    assert dag.main.parameters[0].shape == (1,)


def test_a_plans_number_too_large_for_a_float_is_refused(tmp_path):
    data = as_data(plan_of("types"))
    data["kernels"][0]["values"]["z"] |= {"row_pitch": 10**400, "element_stride": 10**400}
    with pytest.raises(Error, match=r"kernels\[0\]\.values\.z\.row_pitch: error: "):
        generate(dag_of("types"), read_plan(saved(data, tmp_path / "plan.json")))
