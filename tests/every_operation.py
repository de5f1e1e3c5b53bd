"""A DAG of every operation on `edge_cases`, made by hand since no program can spell them all."""

from edge_cases import CASES, TYPES, assert_means_its_primitive, operands
from fus_ir.dag import Assemble, Dag, Elementwise, Graph, Use, Value
from fus_ir.diagnostics import Position
from fus_ir.types import View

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


def every_operation(**ballast):
    """The DAG and its arguments. Each further array is copied to an output."""
    arrays = {f"{name} {t}": array for t in TYPES for name, array in operands(t).items()} | ballast
    types = {dtype.numpy_name: dtype for dtype in TYPES}
    inputs = [Value(id=n, dtype=types[a.dtype.name], shape=a.shape[1:]) for n, a in arrays.items()]
    copies = {v.id: v.model_copy(update={"id": f"same {v.id}"}) for v in inputs if v.id in ballast}
    calls = [each for dtype in TYPES for each in calls_giving(dtype)]
    calls += [call(Elementwise, [name], copy, op="copy") for name, copy in copies.items()]
    names = [*(dtype.value for dtype in TYPES), *(copy.id for copy in copies.values())]
    main = Graph(parameters=inputs, calls=calls, results=[Use(value=name) for name in names])
    dag = Dag(format="fus.dag", version=1, hash="", name="operations", outputs=names, main=main)
    return dag, arrays


def assert_each_means_its_primitive(outputs):
    wrong = []
    for dtype, cases in CASES_BY_RESULT.items():
        for got, case in zip(outputs[dtype].T, cases, strict=True):
            try:
                assert_means_its_primitive(got, *case)
            except AssertionError as error:
                wrong.append(str(error))
    assert not wrong, "\n".join(wrong)
