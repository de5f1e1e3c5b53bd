"""Each operation on vectors means what its primitive does, beside scalars of either width."""

import numpy as np
import pytest
from cpu_programs import build_for_cpu, stated_plan

import fus
from edge_cases import ROWS, operands
from every_operation import assert_each_means_its_primitive, every_operation
from fus_ir.types import DType
from storage_cases import BITS, CASTS, assert_casts_are_right


@pytest.mark.parametrize("dominant", [DType.F32, DType.F64])
def test_each_operation_means_what_its_primitive_does(dominant, instruction_set):
    """The ballast sets the lanes."""
    dag, arrays = every_operation(ballast=operands(dominant)["a"][:, None].repeat(500, axis=1))
    built = fus.build(dag, stated_plan(dag, simd="batch"))
    assert f"LANES = FUS_VECTOR_BYTES / {dominant.bytes}" in built.files["kernels.cpp"]
    assert_each_means_its_primitive(fus.run(built, arrays, ROWS))


@pytest.mark.parametrize("dominant", ["f32", pytest.param("f64", marks=pytest.mark.long)])
def test_storage_types_round_once_to_nearest_even(dominant, instruction_set):
    ballast = f"input {dominant}[99] ballast; total = sum(ballast); output total, "
    built = build_for_cpu(CASTS.replace("output ", ballast), "batch")
    assert f"LANES = FUS_VECTOR_BYTES / {DType(dominant).bytes}" in built.files["kernels.cpp"]
    zeros = np.zeros((len(BITS), 99), DType(dominant).numpy_name)
    assert_casts_are_right(lambda arrays: fus.run(built, arrays | {"ballast": zeros}))
