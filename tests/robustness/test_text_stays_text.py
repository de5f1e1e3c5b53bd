"""Whatever a string of a program or of a file holds, the code around it stays the same.

A header's text and an extern function's name are the exception: they are code by intent.
"""

import os
import re
import sysconfig
from contextlib import suppress
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fus
from fus.explain import as_html, explain_plan
from fus_compiler.emit.files import generate, support_files, write_files
from fus_compiler.frontend.parse import parse_file
from fus_compiler.mapping.device import load_device
from fus_compiler.planner.plan import make_plan
from fus_ir.files import read_dag, read_device, read_plan
from harness import SAMPLES, call, make
from robustness.specimens import NAMES, TARGETS, as_data, dag_of, plan_of, rehashed, saved

PIECES = [
    *"\"'`\\\n\r\0\t\f;#:=%&|<>{}()*?$@ \u2028\u202eé",
    *("*/", "/*", "//", "??/", ')"', "\\\n", "$(", "${", "../", "-->", "</", "<b", "&#", "EVIL"),
]
EVERYTHING = "EVIL" + "EVIL ".join(PIECES) + "EVIL\\"
NO_SEPARATORS = re.sub(r"[\s/=%]", "", EVERYTHING)
"""An id may hold all this."""
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map(
    lambda pieces: "".join(pieces) + "EVIL" + pieces[0]
)

C_TOKEN = re.compile(
    r"""(?P<comment> //[^\n\r]* | /\*.*?\*/) | (?P<string> "(?:\\.|[^"\\\n\r])*")
        | (?P<word> [A-Za-z_]\w*) | (?P<sign> \S)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def skeleton(name, text):
    """The code, without what may differ: comments, the insides of strings, and spellings."""
    if name == "Makefile":
        return re.sub(r"(?m)^(KERNELS|HEADERS) = \./(?:[\w+.-]|\\ |[^\0-\x7f])+", r"\1", text)
    spliced = re.sub(r"\\[ \t]*\r?\n", "", text.replace("??/", "\\"))
    tokens = (token for token in C_TOKEN.finditer(spliced) if not token["comment"])
    return [token["sign"] or token.lastgroup for token in tokens]


def markup(page):
    found = set()

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.update([tag, *(name for name, _ in attributes)])

    Parser().feed(page)
    return found


def structure(dag, plan):
    files = {n: text for n, text in generate(dag, plan).items() if n not in support_files()}
    assert all(re.fullmatch(r"(?:[\w +.-]|[^\0-\x7f])+", name) for name in files)
    return [skeleton(*file) for file in files.items()], markup(as_html(explain_plan(dag, plan)))


MAPS = ("params", "draws", "functions", "headers", "lines")
FREE = {
    "name": {"name"},
    "ids": {"id", "value"},
    "labels": {"label"},
    "paths": {"file", "lines key", "header", "headers key"},
    "lines": {"line"},
    "functions": {"function", "functions key"},
    "params": {"params", "params key"},
    "card": {"card"},
}
"""Fields that must agree are changed together. Any other string is one of a few fixed words."""
RESTRICTED = {
    "arguments": {"id", "value", "draws key"},
    "outputs": {"outputs"},
    "sizes": {"rows", "sizes", "name", "params key"},
    "externs": {"function", "functions key"},
    "architecture": {"cuda_arch"},
}
GROUPS = FREE | RESTRICTED


def with_strings(data, change, field=None):
    if isinstance(data, list):
        return [with_strings(item, change, field) for item in data]
    if isinstance(data, dict) and field in MAPS:
        inner = {"lines": "line numbers", "params": "params"}.get(field)
        return {change(f"{field} key", k): with_strings(v, change, inner) for k, v in data.items()}
    if isinstance(data, dict):
        return {k: with_strings(v, change, "line" if k.isdigit() else k) for k, v in data.items()}
    return change(field, data) if isinstance(data, str) else data


def structure_with(text, group, name, target, folder):
    """`text` is added to each string of the group."""
    dag = dag_of(name)
    kept = {*(value.id for value in dag.main.parameters), *dag.sizes, "50", "twice"}

    def change(field, old):
        is_changed = field in GROUPS[group] and (group in RESTRICTED or old not in kept)
        return old.replace("%", "t") + text if is_changed else old

    device = with_strings(load_device("sm_90").model_dump(exclude={"is_opencl"}), change)
    arch = read_device(saved(device, folder / "device.json"))
    dag = read_dag(saved(rehashed(with_strings(as_data(dag), change)), folder / "dag.json"))
    plan = make_plan(dag, target=target, arch=arch)
    return structure(dag, read_plan(saved(as_data(plan), folder / "plan.json")))


def assert_stays_text(text, *case):
    (code, tags), (plain_code, plain_tags) = (structure_with(t, *case) for t in (text, "plain"))
    assert code == plain_code
    assert tags <= plain_tags


@pytest.mark.parametrize(("number", "group"), list(enumerate(FREE)))
def test_a_free_field_stays_text(number, group, tmp_path):
    text = NO_SEPARATORS if group == "ids" else EVERYTHING
    for turn, name in enumerate(["elements", "batches"], number):
        assert_stays_text(text, group, name, TARGETS[turn % len(TARGETS)], tmp_path)


@pytest.mark.parametrize("group", RESTRICTED)
def test_a_field_that_code_spells_is_refused(group, tmp_path):
    name = "batches" if group == "sizes" else "elements"
    with pytest.raises(fus.Error, match=r"not a name that|not a C identifier|should match pattern"):
        structure_with("*/EVIL", group, name, "cuda", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_any_string_is_refused_or_stays_text(name, tmp_path):
    @settings(max_examples=100, database=None, deadline=None, derandomize=True)
    @given(awkward, st.sampled_from(list(GROUPS)), st.sampled_from(TARGETS))
    def test(text, group, target):
        with suppress(fus.Error):
            assert_stays_text(text, group, name, target, tmp_path)

    test()


@pytest.mark.parametrize("size", ["0}, EVIL(), {0", "-1", "1e3", "010", "\u0661", str(2**63)])
def test_a_drawn_tables_size_is_a_plain_number(size, tmp_path):
    data = rehashed(as_data(dag_of("batches")) | {"params": {"V": size}})
    with pytest.raises(fus.Error, match=r"params\.V: error: a table's size is a whole number"):
        read_dag(saved(data, tmp_path / "dag.json"))


def test_an_architecture_that_the_target_ignores_reaches_no_file():
    plan = plan_of("elements", "cpu").model_copy(update={"arch": "$(EVIL)"})
    assert not any("EVIL" in text for text in generate(dag_of("elements"), plan).values())


def test_awkward_paths_and_comments_build_and_run_nothing_else(folder, command):
    name = "$(shell touch ran) `touch ran`;touch ran #'*??-%:=|\\"
    Path(f"{name}.inc").write_text("def f(a, k) { return a[k]; } # */ ??/")
    program = f'use "{name}.inc"; input f32[2] x; input i32 k; draw k as between(0, 2);'
    Path(f'{name}"\n.fus').write_text(f"{program} # \\\ny = f(x, k); # ??/\noutput y;")
    assert command("parse", f'{name}"\n.fus', "-o", "dag", "--depfile", "uses").stderr == ""
    assert call("make", "-f", "uses", "dag").returncode == 0

    dag = parse_file(Path(f'{name}"\n.fus'))
    write_files(generate(dag, make_plan(dag, target="cpu")), Path("gen"))
    assert make("gen", "CXXFLAGS=-trigraphs", "build/cpu/program.so").returncode == 0
    assert not list(folder.rglob("ran"))


def test_the_top_makefile_takes_any_path_as_a_path(folder):
    (checkout := folder / "my fus").mkdir()
    for name in ("Makefile", "compiler", "ir_schema"):
        (checkout / name).symlink_to(SAMPLES.parent / name)
    stem, used = folder / "it's; touch ran `touch ran`", Path("my part.fus")
    Path(f"{stem}.fus").write_text(f'use "{used}"; input f32 x; y = f(x); output y;')
    path = f"PATH={sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    top_make = partial(call, "env", "MAKEFLAGS=", path, "make", "VENV=", "TARGET=cpu")

    for goal, function in ((".gen", "sin"), (".dag.json", "cos")):
        used.write_text(f"def f(x) {{ return {function}(x); }}")
        assert top_make("-C", checkout, f"{stem}{goal}").returncode == 0
        assert f'"op": "{function}"' in Path(f"{stem}.dag.json").read_text()
    assert not list(folder.rglob("ran"))
    assert "use make -C" in top_make("-f", checkout / "Makefile", "x.gen").stderr
