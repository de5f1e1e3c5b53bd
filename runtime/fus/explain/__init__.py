"""`fus explain`: what a plan does and why, from the cost model and, if asked, a simulator."""

from fus.explain.comparison import compare
from fus.explain.explanation import Explanation, explain_plan, explain_strategy
from fus.explain.page import as_html
from fus.explain.text import as_text

__all__ = ["Explanation", "as_html", "as_text", "compare", "explain_plan", "explain_strategy"]
