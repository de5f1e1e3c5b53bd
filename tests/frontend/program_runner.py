"""Parses a program, verifies its DAG, and runs it on one element."""

import numpy as np

from dag_interpreter import run
from fus_compiler.frontend.parse import parse_source
from fus_ir.dag import Dag, Graph
from fus_ir.types import DType, type_name
from fus_ir.verify import verify_dag

DTYPES = {dtype.numpy_name: dtype for dtype in DType}


def parse(text: str, **overrides: str) -> Dag:
    dag = parse_source(text, overrides=overrides)
    verify_dag(dag)
    return dag


def with_inputs(body: str, inputs: dict) -> Dag:
    """Declares each array as an input of its own type."""
    types = {name: type_name(DTYPES[x.dtype.name], x.shape) for name, x in inputs.items()}
    return parse("".join(f"input {type} {name};" for name, type in types.items()) + "\n" + body)


def result(body: str, **inputs) -> np.ndarray:
    """The value of `y` after `body`."""
    return run(with_inputs(body + "\noutput y;", inputs), inputs)[0]


def kinds(graph: Graph) -> list[str]:
    """The operation, or else the kind, of each call."""
    return [getattr(call, "op", call.kind) for call in graph.calls]


def all_calls(graph: Graph):
    for call in graph.calls:
        yield call
        for inner in call.graphs:
            yield from all_calls(inner)
