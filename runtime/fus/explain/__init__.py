"""`fus explain`: what a plan does and why, from the cost model alone. It builds nothing."""

from fus.explain.explanation import Explanation, explain_plan, explain_strategy
from fus.explain.page import as_html
from fus.explain.text import as_text

__all__ = ["Explanation", "as_html", "as_text", "explain_plan", "explain_strategy"]
