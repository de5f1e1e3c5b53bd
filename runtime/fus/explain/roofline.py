"""Draws each kernel's predicted speed under the device's limits on traffic and arithmetic."""

from math import ceil, dist, floor, log10

from fus.explain.drawing import Figure, Scale, colour
from fus.explain.explanation import Explanation
from fus.explain.kernels import flops
from fus_compiler.mapping.cost import Mapping, traffic_bytes
from fus_compiler.mapping.device import Device
from fus_ir.types import DType

_WIDTH, _HEIGHT = 560, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 544, 24, 298
_LABEL_SPACING = 14


def roofline_figure(explanation: Explanation, device: Device) -> Figure:
    """Both axes are logarithmic, so a kernel with no arithmetic or no traffic has no point."""
    bandwidth = device.copy_gb_per_s
    lanes = {"f32": device.f32_lanes_per_sm}
    if any(value.dtype is DType.F64 for value in explanation.schedule.graph.values().values()):
        lanes["f64"] = device.f64_lanes_per_sm
    peaks = {name: 2 * n * device.multiprocessors * device.clock_ghz for name, n in lanes.items()}
    points = {
        kernel.number: (
            work / moved_bytes,
            work * explanation.batch / kernel.mapping.seconds(explanation.batch) / 1e9,
        )
        for kernel in explanation.shown
        if isinstance(kernel.mapping, Mapping)
        and (work := flops(kernel.mapping.body))
        and (moved_bytes := traffic_bytes(kernel.mapping.body))
    }
    intensities = [peak / bandwidth for peak in peaks.values()] + [i for i, _ in points.values()]
    x = Scale(
        floor(log10(min(1, *intensities) / 2)), ceil(log10(3 * max(intensities))), _LEFT, _RIGHT
    )
    least = 10**x.low
    speeds = [least * bandwidth, *peaks.values()]
    speeds += [speed for _, speed in points.values()]
    y = Scale(floor(log10(min(speeds) / 2)), log10(2.5 * max(speeds)), _BOTTOM, _TOP)

    def at(intensity: float, gflops: float) -> tuple[float, float]:
        return x(log10(intensity)), y(log10(gflops))

    figure = Figure("Predicted speed of each kernel, under the device's limits.", _WIDTH, _HEIGHT)
    _add_axes(figure, x, y)
    for name, peak in peaks.items():
        ridge = at(peak / bandwidth, peak)
        figure.line("roof", at(least, least * bandwidth), ridge, (_RIGHT, ridge[1]))
        figure.label("tick end", _RIGHT - 6, ridge[1] - 9, f"{name} {peak / 1e3:.3g} Tflop/s")
    figure.label("tick", _LEFT + 8, _TOP + 14, f"slope: a copy's {bandwidth:,.0f} GB/s")
    labels: list[tuple[float, float]] = []
    for number, (intensity, gflops) in points.items():
        tip = f"kernel {number}: {intensity:.2f} flops per byte, {gflops:,.0f} Gflop/s"
        across, down = at(intensity, gflops)
        figure.add("circle", f"point {colour(number)}", tip=tip, cx=across, cy=down, r=5)
        # Kernels often coincide, so their numbers line up under the point.
        down += _LABEL_SPACING
        while any(dist((across, down), label) < _LABEL_SPACING for label in labels):
            down += 1
        labels.append((across, down))
        if down < _BOTTOM:
            figure.label(f"name number {colour(number)}", across, down, str(number))
    return figure


def _add_axes(figure: Figure, x: Scale, y: Scale) -> None:
    figure.add("rect", "frame", x=_LEFT, y=_TOP, width=_RIGHT - _LEFT, height=_BOTTOM - _TOP)
    for power in range(int(x.low), int(x.high) + 1):
        figure.line("rule", (x(power), _TOP), (x(power), _BOTTOM))
        figure.label("tick middle", x(power), _BOTTOM + 12, f"{10**power:,}")
    for power in range(int(y.low), int(y.high) + 1):
        figure.line("rule", (_LEFT, y(power)), (_RIGHT, y(power)))
        figure.label("tick end", _LEFT - 6, y(power), f"{10**power:,}")
    figure.label("heading", _LEFT, _TOP - 13, "Gflop/s")
    figure.label("heading middle", (_LEFT + _RIGHT) / 2, _BOTTOM + 31, "flops per byte of traffic")
