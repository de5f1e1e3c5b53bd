"""The rules for tables and calls across the batch. The example obeys them; each case breaks one."""

import pytest

from fus_compiler.frontend.parse import parse_source
from fus_ir.dag import MOST_FILTERS
from fus_ir.verify import verify_dag
from ir.example_dag import as_dag, call, constant, edited, use, value
from ir.test_verify import the_fault

EXAMPLE = parse_source("""
table f32[V, 3] t; table f32[W, 3] other; input f32 x; input i32 k; input bool c; uniform f32 u;
draw k as between(0, V);
def combine(a, b) { return a + b * u; }
def fetch(i) { return t[i, 0] + batch.index(); }
n = V; i = batch.index(); row = t[k]; fetched = fetch(0); doubled = t * u;
total = batch.sum(x); top = batch.argmax(x); combined = batch.scan(combine, x);
running = batch.cumsum(x); sorted = batch.sort(x); taken = batch.take(x, k);
kept = batch.filter(c, x); spread = batch.scatter_max(V, k, row);
output n, i, row, fetched, doubled, total, top, combined, running, sorted, taken, kept, spread;
""").model_dump(mode="json")
CALLS = EXAMPLE["main"]["calls"]
NUMBERS = {call["results"][0]["id"]: number for number, call in enumerate(CALLS)}
UNIFORM, ROWS = ["results", 0, "uniform"], ["results", 0, "rows"]
SUM_IN_A_FUNCTION = call("batch_reduce", [use("a")], value("y", "f32"), op="sum")
INDEX = call("index", [], value("y", "i64"))

# fmt: off
FAULTS_IN_CALLS = [
    # the call's result, what is edited, to what, where the fault is said to be, and why
    ("n", ["name"], "Z", ".name", "'Z' is not the size of a table"),
    ("n", ["args"], [use("k")], ".args", "is 1, but must be 0"),
    ("i", ["results", 0, "dtype"], "i32", ".results[0]", "is i32, but must be i64"),
    ("i", UNIFORM, True, ".results[0].uniform", "differ between elements"),
    ("fetched", UNIFORM, True, ".results[0].uniform", "differ between elements"),
    ("fetched", ["args", 0], use("other"), ".args[0]", "must be the table f32[V, 3]"),
    ("fetched", ["args", 0], use("t", [3], [1]), ".args[0].view", "with no view"),
    ("row", ["args", 0], use("x", [3], [0]), ".args[0]", "is f32[3], but must be a table"),
    ("row", ["args", 0], use("t", [2], [1]), ".args[0]", "must be the table f32[V, 3]"),
    ("row", ["args", 0], use("t", [3, 3], [0, 1]), ".args", "is 2, but must be 3"),
    ("row", ["args", 1], use("k"), ".args[1]", "is i32, but must be i32[3] or"),
    ("row", UNIFORM, True, ".results[0].uniform", "'k' differs"),
    ("doubled", ROWS, [], ".args[0]", "so it must be looked up"),
    ("doubled", ROWS, ["W"], ".args[0]", "must have the same rows"),
    ("doubled", ROWS, ["batch.size"], ".results[0].rows[0]", "not the size of a table"),
    ("doubled", UNIFORM, True, ".results[0].uniform", "a table is not marked as uniform"),
    ("doubled", ["args", 1], use("x", [3], [0]), ".results[0].rows", "'x' differs"),
    ("total", UNIFORM, False, ".results[0].uniform", "must be uniform"),
    ("total", ["op"], None, "", "either an op or a function"),
    ("total", ["op"], "any", "", "any cannot take f32 and give f32"),
    ("total", ["args", 0], use("row"), ".args[0]", "is f32[3], but must be f32"),
    ("total", ["args", 0], use("t", [], []), ".args[0]", "so it must be looked up"),
    ("top", ["results", 0, "dtype"], "i32", "", "argmax cannot take f32 and give i32"),
    ("top", ["args", 0], use("c"), "", "argmax cannot take bool"),
    ("combined", ["op"], "sum", "", "either an op or a function"),
    ("combined", ["function"], "missing", ".function", "not among the functions"),
    ("combined", ["args"], [use("x")], ".function", "must take the earlier values"),
    ("combined", ["args", 0], use("k"), ".args[0]", "is i32, but must be f32"),
    ("combined", ["args", 1], use("x"), ".args", "'x' differs between elements"),
    ("running", UNIFORM, True, ".results[0].uniform", "differ between elements"),
    ("running", ROWS, ["V"], ".results[0].rows", "cannot be a table"),
    ("sorted", ["args", 0], use("row"), ".args[0]", "is f32[3], but must be f32"),
    ("sorted", ["results", 0, "shape"], [2], ".results[0]", "is f32[2], but must be f32"),
    ("sorted", ["op"], "argsort", "", "argsort cannot take f32 and give f32"),
    ("taken", ["args", 0], use("u"), ".args[0]", "each element must have its own"),
    ("taken", ["args", 0], use("row"), ".args[0]", "is f32[3], but must be f32"),
    ("taken", ["args", 1], use("x"), ".args[1]", "must be i32 or i64"),
    ("taken", UNIFORM, True, ".results[0].uniform", "'k' differs"),
    ("kept", ["args", 0], use("k"), ".args[0]", "is i32, but must be bool"),
    ("kept", ["args", 1], use("row"), ".args[1]", "is f32[3], but must be f32"),
    ("spread", ROWS, ["V", "W"], ".results[0].rows", "one axis of rows"),
    ("spread", ["args", 0], use("x"), ".args[0]", "is f32, but must be f32[3]"),
    ("spread", ["args", 1], use("x"), ".args[1]", "must be i32 or i64"),
]
FAULTS = [
    (["draws", "k", "sizes", 1], "Z", "draws.k.sizes[1]", "'Z' is not the size of a table"),
    (["draws", "k", "sizes"], ["V"], "draws.k.sizes", "is 1, but must be 2"),
    (["functions", "combine", "calls", 0], SUM_IN_A_FUNCTION, "functions.combine.calls[0]",
     "only the main graph"),
    (["functions", "combine", "calls", 0, *ROWS], ["V"], "functions.combine.calls[0]",
     "only the main graph makes tables"),
    (["functions", "fetch", "results", 0], use("t"), "functions.fetch.results",
     "only the main graph gives tables"),
    (["functions", "combine", "calls"], [*EXAMPLE["functions"]["combine"]["calls"], INDEX],
     f"main.calls[{NUMBERS['combined']}].function", "has no element's index"),
    (["main", "calls", NUMBERS["spread"], "args", 0], use("kept", [3], [0]),
     f"main.calls[{NUMBERS['kept']}]", "must be output, and not be read"),
    (["main", "results", NUMBERS["kept"]], use("row"), f"main.calls[{NUMBERS['kept']}]",
     "must be output"),
    *(
        (["main", "calls", NUMBERS[name], *steps], new, f"main.calls[{NUMBERS[name]}]{where}", why)
        for name, steps, new, where, why in FAULTS_IN_CALLS
    ),
]
# fmt: on


def test_the_example_is_accepted_and_so_is_a_take_of_one_element():
    verify_dag(as_dag(EXAMPLE))
    taken = ["main", "calls", NUMBERS["taken"]]
    of_one = edited(EXAMPLE, [*taken, "args", 1], constant("i32", -1))
    verify_dag(as_dag(edited(of_one, [*taken, *UNIFORM], True)))


@pytest.mark.parametrize(("steps", "replacement", "where", "reason"), FAULTS)
def test_a_broken_rule_is_refused_with_its_path_and_reason(steps, replacement, where, reason):
    fault = the_fault(as_dag(edited(EXAMPLE, steps, replacement)))
    assert fault.where == where
    assert reason in fault.message


def test_the_status_record_limits_the_filters():
    def with_filters(count):
        names = [f"y{number}" for number in range(count)]
        calls = [call("batch_filter", [use("c"), use("x")], value(name, "f32")) for name in names]
        main = {**EXAMPLE["main"], "calls": calls, "results": [*map(use, names)]}
        return as_dag({**EXAMPLE, "main": main, "outputs": names})

    verify_dag(with_filters(MOST_FILTERS))
    assert "at most 15 filters" in the_fault(with_filters(MOST_FILTERS + 1)).message
