"""Every example of the manual runs as it is written, and prints what its page shows."""

import pytest

from manual.pages import MARKERS, PAGES, examples
from manual.scratch import RUNNERS, Scratch


def is_only_saved(example):
    return example.language in ("c", "cpp") or (example.language == "python" and example.file)


def unrunnable(page):
    """The examples that nothing would run, each with the reason."""
    found = list(examples(page))
    for number, example in enumerate(found):
        is_used = example.file and any(example.file in later.text for later in found[number + 1 :])
        if example.language not in RUNNERS:
            yield f"{example.place}: name one of the languages {', '.join(RUNNERS)}"
        elif unknown := example.words - MARKERS - {"varies"}:
            yield f"{example.place}: unknown words {sorted(unknown)}"
        elif is_only_saved(example) and not is_used:
            yield f"{example.place}: give it a file=NAME that a later example uses"


def runs():
    """One for each page and set of markers. It has the examples that need no more than those."""
    for page in PAGES:
        found = [example for example in examples(page) if example.language != "diagram"]
        for markers in dict.fromkeys(example.markers for example in found):
            last = max(n for n, example in enumerate(found) if example.markers == markers)
            yield pytest.param(
                [example for example in found[: last + 1] if example.markers <= markers],
                marks=[getattr(pytest.mark, marker) for marker in markers],
                id="-".join([page.stem, *sorted(markers)]),
            )


def test_no_example_is_left_out():
    assert [reason for page in PAGES for reason in unrunnable(page)] == []


@pytest.mark.parametrize("in_order", list(runs()))
def test_the_examples_run(in_order, tmp_path):
    scratch = Scratch(tmp_path)
    for example in in_order:
        scratch.run(example)


@pytest.fixture
def page_of(tmp_path):
    def write(text):
        (page := tmp_path / "page.md").write_text(text)
        return page

    return write


@pytest.mark.parametrize(
    "text",
    [
        "```\nfus run\n```\n",
        "Text.\n\n    indented\n",
        "- A list.\n\n  ~~~text\n  nested\n  ~~~\n",
        "<pre>fus run</pre>\n",
        "```sh lnog\ntrue\n```\n",
        "```c\nint x;\n```\n",
        "```python file=unused.py\npass\n```\n",
    ],
)
def test_an_example_that_nothing_would_run_is_noticed(text, page_of):
    assert len(list(unrunnable(page_of(text)))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse\ntrue\n```\n",
        "```console\n$ echo 1\n2\n```\n",
        "```console varies\n$ echo 1 kernel and more\n2 kernel\n```\n",
        "```python\nprint(1)  # 2\n```\n",
        "<!-- sh\ntrue\n...\n-->\n```sh\nfalse\n```\n",
    ],
)
def test_a_wrong_example_fails(text, page_of, tmp_path):
    (example,) = examples(page_of(text))
    with pytest.raises(AssertionError, match=r"page\.md:"):
        Scratch(tmp_path).run(example)
