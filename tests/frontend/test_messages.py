"""Each mistake gets its exact message, and an oversized program a refusal with a position.

`messages.txt` holds the cases: the lines after `> ` are a program's middle, and the rest is what
its author reads.
"""

from pathlib import Path

import pytest
from program_runner import parse

from fus_compiler.frontend.parse import parse_source
from fus_ir.diagnostics import Error, Position
from fus_ir.files import read_dag, to_json

CASES = Path(__file__).with_name("messages.txt").read_text(encoding="utf-8").strip().split("\n\n")
HEADER = "input f32[3] x; input f32[3, 3] A; input i32 k;"


def refusal(*lines: str) -> Error:
    with pytest.raises(Error) as caught:
        parse_source("\n".join([HEADER, *lines, "output y;"]), "p")
    return caught.value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.splitlines()[0][2:])
def test_message(case):
    lines = case.splitlines()
    program = [line.removeprefix("> ") for line in lines if line.startswith("> ")]
    assert str(refusal(*program)).splitlines() == lines[len(program) :]


@pytest.mark.parametrize(
    ("character", "name", "hint"),
    [
        ("\xa0", "U+00A0 (no-break space)", "replace it with a plain space"),
        ("\u200b", "U+200B (zero width space)", "it is invisible; delete it"),
    ],
)
def test_an_invisible_character_is_named(character, name, hint):
    [fault] = refusal(f"y = x{character};").diagnostics
    assert (str(fault.where), fault.hint) == ("p.fus:2:6", hint)
    assert fault.message == f"unexpected character {name}"


def test_a_program_needs_an_output():
    with pytest.raises(Error, match=r"program\.fus:1:13: error: the program has no output"):
        parse("input f32 x;\n")


DOUBLING = "".join(f"def g{i + 1}(a) {{ return g{i}(g{i}(a)); }}" for i in range(40))
OVERSIZED = {
    "signs": ("y = " + "-" * 5000 + "x;", "nested too deeply"),
    "blocks": ("if k > 0 {" * 2000 + "}" * 2000, "nested too deeply"),
    "target": ("x" + "[:]" * 2000 + " = 1;", "nested too deeply"),
    "graphs": (
        "y = x;" + "if k > 0 { y = y[::-1] + y[k];" * 60 + "}" * 60,
        "nest more than 48 deep",
    ),
    "tuples": ("y = x;" + "y = (y, y);" * 40, "more than 400,000 steps"),
    "inlining": ("def g0(a) { return a * a; }" + DOUBLING + "y = g40(x);", "written out"),
    "axes": ("y = x[" + "None, " * 20 + "];", "21 axes"),
    "rows": ("y = batch.scatter_add(1 << 63, k, x);", "the limit is 17,179,869,184"),
    "text": ("#" * (1 << 20), "characters; the limit is"),
}


@pytest.mark.parametrize(("body", "reason"), OVERSIZED.values(), ids=OVERSIZED)
def test_limit(body, reason):
    [fault] = refusal(body).diagnostics
    assert reason in fault.message
    assert isinstance(fault.where, Position)


def test_long_sums_and_long_chains_of_choices_are_within_the_limits(tmp_path):
    arms = " else ".join(f"if k == {i} {{ y = exp(x + {i}); }}" for i in range(100))
    dag = parse(f"{HEADER} y = x{' + x' * 2000}; {arms} output y;")
    (path := tmp_path / "deep.json").write_text(to_json(dag), encoding="utf-8")
    assert read_dag(path) == dag
