"""Each operation on vectors means what its primitive does, beside scalars of either width."""

import numpy as np
import pytest
from cpu_programs import build_for_cpu, stated_plan

import fus
from edge_cases import CASES, ROWS, TYPES, assert_means_its_primitive, operands
from fus_ir.dag import Assemble, Dag, Elementwise, Graph, Use, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, View
from storage_cases import BITS, CASTS, assert_casts_are_right

AT = Position(file="operations.fus", line=1, column=1)
CASES_BY_RESULT = {dtype: [case for case in CASES if case[-1] is dtype] for dtype in TYPES}


def call(kind, args, result, **fields):
    uses = [Use(value=name) for name in args]
    fields |= {"kind": kind.__name__.lower(), "id": f"c_{result.id}", "label": "", "at": AT}
    return kind(args=uses, results=[result], **fields)


def calls_giving(dtype):
    """Each case with a result of this type, and then all those results as one array."""
    cases = CASES_BY_RESULT[dtype]
    results = [Value(id=f"{dtype} {number}", dtype=dtype) for number in range(len(cases))]
    for (op, arg_dtype, args, _), result in zip(cases, results, strict=True):
        yield call(Elementwise, [f"{name} {arg_dtype}" for name in args], result, op=op)
    regions = [View(shape=(), strides=(), offset=number) for number in range(len(cases))]
    stacked = Value(id=dtype.value, dtype=dtype, shape=(len(cases),))
    yield call(Assemble, [result.id for result in results], stacked, regions=regions)


@pytest.mark.parametrize("dominant", [DType.F32, DType.F64])
def test_each_operation_means_what_its_primitive_does(dominant, instruction_set):
    """No program can spell them all, so the DAG is made by hand. The ballast sets the lanes."""
    arrays = {f"{name} {t}": array for t in TYPES for name, array in operands(t).items()}
    arrays["ballast"] = operands(dominant)["a"][:, None].repeat(500, axis=1)
    types = {dtype.numpy_name: dtype for dtype in TYPES}
    inputs = [Value(id=n, dtype=types[a.dtype.name], shape=a.shape[1:]) for n, a in arrays.items()]
    calls = [each for dtype in TYPES for each in calls_giving(dtype)]
    calls.append(
        call(Elementwise, ["ballast"], inputs[-1].model_copy(update={"id": "same"}), op="copy")
    )
    names = [*(dtype.value for dtype in TYPES), "same"]
    main = Graph(parameters=inputs, calls=calls, results=[Use(value=name) for name in names])
    dag = Dag(format="fus.dag", version=1, hash="", name="operations", outputs=names, main=main)

    built = fus.build(dag, stated_plan(dag, simd="batch"))
    assert f"LANES = FUS_VECTOR_BYTES / {dominant.bytes}" in built.files["kernels.cpp"]
    outputs = fus.run(built, arrays, ROWS)
    for dtype, cases in CASES_BY_RESULT.items():
        for got, case in zip(outputs[dtype].T, cases, strict=True):
            assert_means_its_primitive(got, *case)


@pytest.mark.parametrize("dominant", ["f32", pytest.param("f64", marks=pytest.mark.long)])
def test_storage_types_round_once_to_nearest_even(dominant, instruction_set):
    ballast = f"input {dominant}[99] ballast; total = sum(ballast); output total, "
    built = build_for_cpu(CASTS.replace("output ", ballast), "batch")
    assert f"LANES = FUS_VECTOR_BYTES / {DType(dominant).bytes}" in built.files["kernels.cpp"]
    zeros = np.zeros((len(BITS), 99), DType(dominant).numpy_name)
    assert_casts_are_right(lambda arrays: fus.run(built, arrays | {"ballast": zeros}))
