"""`fus explain`: its figures, its reasons, and a page in which text stays text."""

import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from fus import cli
from fus.explain import as_html, as_text, explain_plan, explain_strategy
from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json
from fus_ir.plan import KernelPlan

KALMAN = Path(__file__).parents[2] / "samples" / "kalman.fus"
CHAIN = "input f32[4] x;\ny = exp(x);\nz = y * y;\noutput z;"


def explained(source, strategy="auto"):
    return explain_strategy(parse_source(source), strategy, "cuda", "sm_90")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def fus_explain(tmp_path, monkeypatch, capsys):
    """Calls the command, with no compiler on the path. Returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["fus", "explain", *map(str, words)])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, *capsys.readouterr()

    return call


def test_the_command_describes_the_plan_that_would_be_built(fus_explain):
    status, text, _ = fus_explain(KALMAN, "--arch", "sm_80", "-o", "report.html")
    (kernel,) = make_plan(parse_file(KALMAN, {}), arch="sm_80").kernels
    assert status == 0
    for shown in (text, Page(Path("report.html").read_text()).text):
        assert "A100" in shown and "P_new = P1 - K @ HP;" in shown
        assert "180 B read, 168 B written" in shown
        assert f"on {kernel.threads_per_block} threads" in shown
        assert f"(an estimate), capped at {kernel.register_cap}" in shown
        assert "It holds all that is left." in shown


def test_a_wrong_plan_is_blamed_and_leaves_no_page(fus_explain):
    Path("other.json").write_text(to_json(make_plan(parse_source(CHAIN))))
    status, _, message = fus_explain(KALMAN, "--plan", "other.json", "-o", "report.html")
    assert (status, "other.json" in message, Path("report.html").exists()) == (1, True, False)


def test_a_boundary_says_what_joining_would_save():
    first, _ = explained(CHAIN, "unfused").kernels
    assert "unfused gives each call a kernel" in first.ending
    assert "save a launch and 32 B per element" in first.ending


def test_a_given_plan_is_its_own_reason():
    dag = parse_source(CHAIN)
    explanation = explain_plan(dag, make_plan(dag, "unfused"))
    assert explanation.kernels[0].ending.startswith("The given plan says so. Joined with the next")


def test_a_kernel_of_uniforms_says_why_it_stands_alone():
    explanation = explained("uniform f32 u; input f32 x; v = exp(u); y = x * v; output v, y;")
    assert "could not give its uniform output" in explanation.kernels[0].ending
    assert "run once" in as_html(explanation)


@pytest.mark.parametrize(
    ("elements", "limit"), [(32, "the device's most blocks"), (2048, "shared memory")]
)
def test_occupancy_names_its_limit(elements, limit):
    dag = parse_source(CHAIN)
    plan = make_plan(dag, "fused")
    choices = {"elements_per_block": elements, "threads_per_block": 32, "register_cap": 32}
    kernel = KernelPlan(calls=plan.kernels[0].calls, lanes=1, **choices)
    explanation = explain_plan(dag, plan.model_copy(update={"kernels": (kernel,)}))
    assert explanation.kernels[0].facts["occupancy"].endswith(f"limited by {limit}")


def test_a_long_schedule_shows_its_slowest_kernels_and_says_so():
    explanation = explained("input f32 x;" + "x = sin(x);\n" * 130 + "output x;", "unfused")
    assert as_text(explanation).endswith("82 faster kernels not shown")
    assert "Only the first 128 of 130 boxes" in as_html(explanation)


def test_a_large_graph_has_a_box_for_each_line_or_loop():
    loop = "for i in range(40) {\na = sin(x);\nx = a * x;\n}\n"
    text = Page(as_html(explained(f"input f32 x;\n{loop}y = -exp(x);\noutput y;", "fused"))).text
    assert "80 calls" in text and "lines 3-4" in text and "y: 2 calls" in text


def test_names_and_source_lines_stay_text():
    markup = '</title></svg><script src="x">${1}</script><img onerror="y">'
    dag = parse_source(f"input f32 x;\ny = -x; # {markup}\x1b[2J\noutput y;")
    (call,) = dag.main.calls
    main = dag.main.model_copy(update={"calls": (call.model_copy(update={"label": markup}),)})
    dag = dag.model_copy(update={"name": markup, "main": main})
    explanation = explain_strategy(dag, "auto", "cuda", "sm_90")
    page = Page(as_html(explanation))
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert page.attributes.isdisjoint({"src", "onerror"})
    assert f"y = -x; # {markup}" in page.text
    assert "\x1b" not in page.text + as_text(explanation)


def test_a_cpu_has_vectors_and_no_gpu_figures():
    explanation = explain_strategy(parse_source(CHAIN), "unfused", "cpu", "sm_90")
    for shown in (as_text(explanation), Page(as_html(explanation)).text):
        assert "a vector holds one scalar of several elements" in shown
        assert "hands the next kernel 16 B" in shown
        assert "H100" not in shown and "occupancy" not in shown


def test_a_call_across_the_batch_says_what_the_next_kernel_waits_for():
    explanation = explained("input f32 x;\ny = exp(x);\nz = y / batch.sum(y);\noutput z;")
    first, second = explanation.kernels
    assert first.ending.endswith("`/` on line 3 needs the whole result of `batch.sum` on line 3.")
    assert first.facts["after it"] == "2 kernels over the totals"
    assert second.facts["repeats"].startswith("1 call that another kernel has too")
    assert first.seconds > first.mapping.seconds(explanation.batch)
    text = Page(as_html(explanation)).text
    assert text.count("y: exp") == 2 and "4 kernels" in text


@pytest.mark.parametrize("target", ["cuda", "cpu", "opencl"])
@pytest.mark.parametrize("strategy", ["auto", "unfused"])
def test_tables_and_sorts_are_explained(strategy, target):
    source = """
        table f32[V, 3] t; input i32 i;
        sums = 2 * batch.scatter_add(V, i, t[i]); order = batch.argsort(i);
        output sums, order;
    """
    explanation = explain_strategy(parse_source(source), strategy, target, "sm_90")
    assert int(explanation.kernels[0].facts["per element"].partition(" B read")[0]) >= 4 + 12
    text = Page(as_html(explanation)).text
    assert "f32[V, 3]" in text and "per row" in text and "a sort, which is not in the" in text
