"""Each operation on vectors means what its primitive does, beside scalars of either width."""

import pytest

import fus
from edge_cases import CASES, ROWS, assert_means_its_primitive, operands
from fus_compiler.planner.plan import make_plan
from fus_ir.dag import Dag, Elementwise, Graph, Use, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType

AT = Position(file="operations.fus", line=1, column=1)


def elementwise(op, args, result):
    fields = {"id": f"c_{result.id}", "label": op, "at": AT}
    uses = [Use(value=name) for name in args]
    return Elementwise(kind="elementwise", op=op, args=uses, results=[result], **fields)


@pytest.mark.parametrize("dominant", [DType.F32, DType.F64])
def test_each_operation_means_what_its_primitive_does(dominant, instruction_set):
    """No program can spell them all, so the DAG is made by hand."""
    arrays = {f"{name} {t}": array for t in DType for name, array in operands(t).items()}
    arrays["ballast"] = operands(dominant)["a"][:, None].repeat(200, axis=1)
    types = {dtype.numpy_name: dtype for dtype in DType}
    inputs = [Value(id=n, dtype=types[a.dtype.name], shape=a.shape[1:]) for n, a in arrays.items()]
    calls = [
        elementwise(op, [f"{name} {dtype}" for name in args], Value(id=f"y{number}", dtype=result))
        for number, (op, dtype, args, result) in enumerate(CASES)
    ]
    calls.append(elementwise("copy", ["ballast"], inputs[-1].model_copy(update={"id": "same"})))
    names = [call.results[0].id for call in calls]
    main = Graph(parameters=inputs, calls=calls, results=[Use(value=name) for name in names])
    dag = Dag(format="fus.dag", version=1, hash="", name="operations", outputs=names, main=main)

    plan = make_plan(dag, "fused", "cpu")
    assert [kernel.simd for kernel in plan.kernels] == ["batch"]
    outputs = fus.run(fus.build(dag, plan), arrays, ROWS)
    for name, case in zip(names, CASES, strict=False):
        assert_means_its_primitive(outputs[name], *case)
