"""Tries a program across the batch on a target, at each of its sizes."""

from dataclasses import replace
from pathlib import Path

from hypothesis import note

import fus
from fus.building import build_files
from fus_compiler.emit.files import program_files
from fus_compiler.frontend.parse import parse_text
from fus_compiler.lower.host import lower
from fus_ir.files import to_json
from random_programs.trying import thread_orders

WIDEST_VECTOR = 16


def parsed(source):
    """As a file beside the header that it may call."""
    return parse_text(source, Path(__file__).with_name("random.fus"), {})[0]


def build_with_spans(dag, plan, most):
    """With at most this many spans, a small batch is swept as only a very large one would be."""
    program = lower(dag, plan)
    if most:
        shortest = {"shortest": WIDEST_VECTOR} if plan.target == "cpu" else {}
        spans = (replace(s, wanted=min(s.wanted, most), **shortest) for s in program.spans)
        program = replace(program, spans=tuple(spans))
    files = program_files(dag, program)
    return build_files(dag, program.symbol, files, plan.target, optimize=False)


def assert_kernels_match(example, target, plan_for, most_spans):
    dag = parsed(example.source)
    plan = plan_for(dag).model_copy(update={"arch": fus.default_arch(target)})
    note(to_json(plan))
    built = build_with_spans(dag, plan, most_spans)
    for sizes in example.sizes:
        arrays, meaning = example.trial(sizes)
        for _ in thread_orders(built):
            example.assert_matches(fus.run(built, arrays, sizes["N"]), meaning)
