"""An explanation as one HTML page, with no script and nothing to fetch.

The template escapes every value, so no name or source line can become markup.
"""

from pathlib import Path

from mako.template import Template

from fus.explain.comparison import COLUMNS, Comparison
from fus.explain.drawing import Figure, colour
from fus.explain.explanation import Explanation, Kernel
from fus.explain.graph_figure import graph_figure
from fus.explain.memory_figures import buffers_figure, chip_figure
from fus.explain.roofline import roofline_figure
from fus.explain.wording import counted, duration, size
from fus_compiler.batch.calls import Sorting
from fus_compiler.batch.spans import level_of
from fus_compiler.mapping.cost import Mapping, traffic_bytes

_TEMPLATE = Path(__file__).with_name("page.html.mako")


def as_html(explanation: Explanation, comparison: Comparison | None = None) -> str:
    schedule = explanation.schedule
    bodies = [step.body for step in schedule.steps if not isinstance(step, Sorting)]
    moved_bytes = sum(traffic_bytes(body) for body in bodies if not level_of(body.extent))
    headlines = {
        explanation.prediction: duration(explanation.seconds),
        "to launch": counted(len(bodies), "kernel"),
        "of traffic per element": size(moved_bytes),
        "between kernels": counted(len(set(schedule.buffers.values())), "buffer"),
    }
    slowest = max(explanation.kernels, key=lambda kernel: kernel.seconds)
    template = Template(filename=str(_TEMPLATE), default_filters=["h"], strict_undefined=True)
    page = template.render(
        explanation=explanation,
        comparison=comparison,
        columns=COLUMNS,
        headlines=headlines,
        graph=graph_figure(schedule),
        roofline=explanation.device and roofline_figure(explanation, explanation.device),
        buffers=buffers_figure(schedule),
        kernels=[(kernel, _memory_map(kernel)) for kernel in explanation.shown],
        slowest=slowest,
        bounds=_bound_shares(slowest),
        colour=colour,
        duration=duration,
    )
    return str(page)


def _memory_map(kernel: Kernel) -> Figure | None:
    return (
        chip_figure(kernel.mapping, kernel.number) if isinstance(kernel.mapping, Mapping) else None
    )


def _bound_shares(kernel: Kernel) -> dict[str, float]:
    if not isinstance(kernel.mapping, Mapping) or kernel.mapping.body.once:
        return {}
    bounds = kernel.mapping.bounds
    return {name.replace("_", " "): cycles / bounds.cycles for name, cycles in vars(bounds).items()}
