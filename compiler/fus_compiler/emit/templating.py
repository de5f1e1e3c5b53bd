"""Fills the Mako templates, which lay files out and decide nothing."""

from functools import cache
from pathlib import Path

from mako.template import Template

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, /, **context: object) -> str:
    return str(_load(template).render(**context))


@cache
def _load(template: str) -> Template:
    return Template(filename=str(TEMPLATES / f"{template}.mako"), strict_undefined=True)
