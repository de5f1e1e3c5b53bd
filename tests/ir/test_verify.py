"""The example obeys every rule; each case breaks one, and names the place and the reason."""

from itertools import product
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fus_compiler.frontend.parse import parse_source
from fus_ir.dag import ElementwiseOp
from fus_ir.diagnostics import Error
from fus_ir.signatures import SIGNATURES, fits_signature
from fus_ir.types import DType
from fus_ir.verify import verify_dag
from ir.example_dag import (
    APPLY,
    ASSEMBLE,
    BRANCH,
    CONTRACT,
    ELEMENTWISE,
    EXAMPLE,
    GATHER,
    LOOP,
    REDUCE,
    SCATTER,
    as_dag,
    call,
    constant,
    edited,
    use,
    value,
    view,
)

RECURSIVE = call("apply", [use("x")], value("y", "f32"), function="square")

# fmt: off
FAULTS_IN_CALLS = [
    # call, what is edited, to what, where the fault is said to be, and why
    (CONTRACT, ["id"], "to_w", ".id", "two calls have the id 'to_w'"),
    (CONTRACT, ["results", 0, "id"], "A", ".results[0].id", "'A' is defined twice"),
    (CONTRACT, ["args", 0], use("row"), ".args[0].value", "'row' is not defined before"),
    (CONTRACT, ["args", 0], use("v"), ".args[0].value", "'v' is not defined before"),
    (CONTRACT, ["args", 1, "view", "offset"], 1, ".args[1].view", "1 to 3, but there are 3"),
    (ASSEMBLE, ["args", 0, "view", "offset"], 0, ".args[0].view", "-1 to 0, but there are 2"),
    (ASSEMBLE, ["args", 1, "data"], [1.0, 2.0], ".args[1].data", "is 2, but must be 1"),
    (ASSEMBLE, ["args", 1, "data"], [True], ".args[1].data[0]", "true is not of type f32"),
    (ASSEMBLE, ["args", 1, "view"], view([], [], 1), ".args[1].view", "but there are 1"),
    (LOOP, ["args", 0, "data"], [2**31], ".args[0].data[0]", "not of type i32"),
    (LOOP, ["args", 0, "data"], [2.5], ".args[0].data[0]", "2.5 is not of type i32"),
    (LOOP, ["args", 0], constant("u32", -1), ".args[0].data[0]", "-1 is not of type u32"),
    (LOOP, ["args", 0], constant("u64", 2**64 - 1), ".args[0]", "is u64, but must be i32 or i64"),
    (ASSEMBLE, ["args", 1], constant("f16", 1.0), ".args[1].data", "the storage type f16"),
    (ASSEMBLE, ["args", 1], constant("c64", 1.0), ".args[1].data", "is 1, but must be 2"),
    (ASSEMBLE, ["args", 1], constant("c64", 1.0, "inf"), ".args[1]", "is c64, but must be f32"),
    (CONTRACT, ["results", 0, "uniform"], True, ".results[0].uniform", "'A' differs"),
    (ELEMENTWISE, ["results"], [], ".results", "is 0, but must be at least 1"),
    (ELEMENTWISE, ["op"], "add", ".args", "is 1, but must be 2"),
    (ELEMENTWISE, ["op"], "isnan", "", "isnan cannot take f32 and give f32"),
    (ELEMENTWISE, ["args", 0], use("u", [2], [1]), ".args[0]", "is f32[2], but must be f32[3]"),
    (CONTRACT, ["args"], [use("A")], ".args", "is 1, but must be 2"),
    (CONTRACT, ["args", 1], use("w"), ".args[1]", "is f32[3], but must be f32[2, 3]"),
    (CONTRACT, ["results", 0, "dtype"], "f64", ".args[0]", "must be f64[2, 3]"),
    (REDUCE, ["op"], "max", "", "max cannot take f32 and give i64"),
    (REDUCE, ["op"], "sum", "", "sum cannot take f32 and give i64"),
    (REDUCE, ["op"], "any", "", "any cannot take f32 and give i64"),
    (REDUCE, ["results", 0, "dtype"], "f32", "", "argmax cannot take f32 and give f32"),
    (REDUCE, ["results", 0, "shape"], [3], ".args[0]", "is f32[2], but must be f32[3]"),
    (REDUCE, ["args", 0], use("v", [0], [1]), ".args[0].view.shape", "holds nothing"),
    (REDUCE, ["results", 0, "shape"], [0], ".results[0].shape", "holds nothing"),
    (APPLY, ["results"], [], ".results", "is 0, but must be at least 1"),
    (APPLY, ["id"], "to_chosen/then", ".id", "no space, `/`, `=` or `%`"),
    (APPLY, ["results", 0, "id"], "", ".results[0].id", "an id is `%` and a number, or"),
    (APPLY, ["results", 0, "id"], "%trip", ".results[0].id", "an id is `%` and a number, or"),
    (ASSEMBLE, ["args", 1, "data"], [1e39], ".args[1].data[0]", "1e+39 is not of type f32"),
    (ASSEMBLE, ["args", 1, "data"], [10**400], ".args[1].data[0]", "is not of type f32"),
    (ASSEMBLE, ["regions", 1, "offset"], 1, ".regions", "no region covers scalar 2"),
    (ASSEMBLE, ["regions", 1, "offset"], 3, ".regions[1]", "3 to 3, but there are 3"),
    (ASSEMBLE, ["regions", 0], view([3], [1]), ".args[0]", "is f32[2], but must be f32[3]"),
    (GATHER, ["args"], [use("row")], ".args", "must be at least 2"),
    (GATHER, ["args", 0], use("A"), ".args[0]", "is [2, 3], but must be [] and then 1 more"),
    (GATHER, ["args", 1], use("flag"), ".args[1]", "is bool, but must be i32 or i64"),
    (GATHER, ["results", 0, "dtype"], "f64", ".args[0]", "must be f64[3]"),
    (SCATTER, ["args", 0], use("v"), ".args[0]", "is f32[2], but must be f32[3]"),
    (SCATTER, ["args", 1], constant("i32", 0), ".args[1]", "is i32, but must be f32"),
    (SCATTER, ["args", 2], use("best", [2], [0]), ".args[2]", "is i64[2], but must be i32 or"),
    (SCATTER, ["region"], view([4], [1]), ".region", "0 to 3, but there are 3"),
    (SCATTER, ["region"], view([], []), ".region", "an axis for each index"),
    (APPLY, ["function"], "cube", ".function", "'cube' is not among the functions"),
    (APPLY, ["args", 0], use("v"), ".args[0]", "is f32[2], but must be f32"),
    (APPLY, ["results", 0, "dtype"], "f64", ".results[0]", "is f64, but must be f32"),
    (BRANCH, ["args", 0], use("top"), ".args[0]", "is f32, but must be bool"),
    (BRANCH, ["args", 1], use("v"), ".then.parameters[0]", "is f32, but must be f32[2]"),
    (BRANCH, ["otherwise", "results"], [], ".otherwise.results", "is 0, but must be 1"),
    (BRANCH, ["then", "results", 0], use("top"), ".then.results[0].value", "not defined"),
    (BRANCH, ["then", "parameters", 0, "uniform"], True, ".then.parameters[0].uniform", "main"),
    (LOOP, ["args"], [constant("i32", 3)], ".args", "must be at least 2"),
    (LOOP, ["args", 0], use("top"), ".args[0]", "is f32, but must be i32 or i64"),
    (LOOP, ["args", 0], use("best"), ".body.parameters[0]", "is i32, but must be i64"),
    (LOOP, ["results", 0, "shape"], [1], ".results[0]", "is f32[1], but must be f32"),
    (LOOP, ["body", "results", 0], use("y"), ".body.results[0]", "is f32, but must be bool"),
]
FAULTS = [
    (["functions", "square", "calls", 0], RECURSIVE, "functions.square.calls[0].function",
     "'square' is not among the functions defined before"),
    (["outputs"], ["row"], "outputs", "is 1, but must be 2"),
    (["outputs"], [], "outputs", "is 0, but must be at least 1"),
    (["outputs", 1], "a, b", "outputs[1]", "not a name that a program could use"),
    (["main", "parameters", 1, "id"], "*/", "main.parameters[1].id", "not a name that"),
    (["outputs", 1], "row", "outputs[1]", "'row' is output twice"),
    (["main", "results", 1], use("row"), "main.results[1]", "and no other output"),
    (["main", "results", 1], use("A"), "main.results[1]", "whole result of a call"),
    (["main", "results", 1], use("v", [1], [1]), "main.results[1]", "whole result of a call"),
    (["main", "results", 1], constant("f32", 1.0), "main.results[1]", "whole result of a call"),
    (["draws", "v"], {"kind": "normal"}, "draws.v", "'v' is no input, uniform or table"),
    (["draws", "A"], {"kind": "spd"}, "draws.A", "spd needs square matrices"),
    (["draws", "u", "kind"], "normal", "draws.u.arguments", "is 2, but must be 0"),
    (["draws", "u", "arguments", 0], constant("f64", 0.5), "draws.u.arguments[0]", "f64[3]"),
    *(
        (["main", "calls", number, *steps], replacement, f"main.calls[{number}]{where}", reason)
        for number, steps, replacement, where, reason in FAULTS_IN_CALLS
    ),
]
# fmt: on


def test_a_call_on_uniforms_may_be_per_element_but_its_results_must_agree():
    dag = parse_source("uniform f32 u; def f(a) { return -a, a * a; } p, q = f(u); output p, q;")
    results = ["main", "calls", 0, "results"]
    mixed = edited(dag.model_dump(mode="json"), [*results, 0, "uniform"], False)
    assert "must both be uniform, or neither" in str(the_fault(as_dag(mixed)))
    verify_dag(as_dag(edited(mixed, [*results, 1, "uniform"], False)))


def the_fault(dag):
    with pytest.raises(Error) as caught:
        verify_dag(dag)
    (fault,) = caught.value.diagnostics
    return fault


@pytest.mark.parametrize(("steps", "replacement", "where", "reason"), FAULTS)
def test_a_broken_rule_is_refused_with_its_path_and_reason(steps, replacement, where, reason):
    fault = the_fault(as_dag(edited(EXAMPLE, steps, replacement)))
    assert fault.where == where
    assert reason in fault.message


def test_only_the_right_hash_is_accepted():
    dag = as_dag()
    verify_dag(dag)
    fault = the_fault(dag.model_copy(update={"name": "other"}))
    assert fault.where == "hash"
    verify_dag(dag.model_copy(update={"name": "other", "hash": fault.hint.split()[-1]}))


def test_a_contraction_needs_numbers():
    contraction = call("contract", [use("flag", [2], [0])] * 2, value("z", "bool"))
    dag = as_dag(edited(EXAMPLE, ["main", "calls"], [*EXAMPLE["main"]["calls"], contraction]))
    assert "cannot be of type bool" in the_fault(dag).message


@given(st.lists(st.lists(st.tuples(st.integers(1, 5), st.integers(-4, 4)), max_size=3), max_size=4))
def test_the_first_gap_is_the_first_scalar_that_no_region_reaches(axes_of_regions):
    regions, reached = [], set()
    for axes in axes_of_regions:
        steps = [sum(at) for at in product(*([i * s for i in range(n)] for n, s in axes))]
        regions.append(view([n for n, _ in axes], [s for _, s in axes], -min(steps)))
        reached |= {step - min(steps) for step in steps}
    args = [constant("f32", 0, seen=view(r["shape"], [0] * len(r["shape"]))) for r in regions]
    assembly = call("assemble", args, value("z", "f32", 64), regions=regions)
    fault = the_fault(as_dag(edited(EXAMPLE, ["main", "calls", 0], assembly)))
    assert f"no region covers scalar {min(set(range(64)) - reached)} " in fault.message


def test_every_operation_has_a_signature():
    assert set(SIGNATURES) == set(get_args(ElementwiseOp))


@pytest.mark.parametrize(
    ("op", "accepted"),
    [
        ("negative", "i32>i32 i64>i64 u32>u32 u64>u64 f32>f32 f64>f64 c64>c64 c128>c128"),
        ("divide", "f32,f32>f32 f64,f64>f64"),
        ("left_shift", "i32,i32>i32 i64,i64>i64 u32,u32>u32 u64,u64>u64"),
        ("invert", "bool>bool i32>i32 i64>i64 u32>u32 u64>u64"),
        ("copy", " ".join(f"{dtype}>{dtype}" for dtype in DType)),
        ("less", " ".join(f"{t},{t}>bool" for t in DType if not t.is_complex and not t.is_storage)),
        ("equal", " ".join(f"{t},{t}>bool" for t in DType if not t.is_storage)),
        ("imag", "c64>f32 c128>f64"),
        ("conj", "c64>c64 c128>c128"),
        ("complex", "f32,f32>c64 f64,f64>c128"),
        ("isnan", "f32>bool f64>bool"),
        ("exponent", "f32>i32 f64>i32"),
        ("ldexp", "f32,i32>f32 f64,i32>f64"),
        ("where", " ".join(f"bool,{dtype},{dtype}>{dtype}" for dtype in DType)),
    ],
)
def test_a_signature_admits_these_types_and_no_others(op, accepted):
    found = [
        f"{','.join(args)}>{result}"
        for *args, result in product(DType, repeat=SIGNATURES[op].arity + 1)
        if fits_signature(op, args, result)
    ]
    assert found == accepted.split()


def test_a_storage_type_is_cast_only_to_and_from_floats_or_what_it_reads_as():
    casts = [pair for pair in product(DType, DType) if fits_signature("cast", pair[:1], pair[1])]
    stored = [f"{a}>{b}" for a, b in casts if a.is_storage or b.is_storage]
    assert " ".join(stored) == "i32>u8 f32>f16 f32>bf16 f64>f16 f64>bf16 u8>i32 f16>f32 bf16>f32"
    assert all(b.is_complex for a, b in casts if a.is_complex)
