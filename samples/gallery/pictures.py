"""Draws the gallery's pictures with its programs: `python -m gallery.pictures FOLDER`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import fus
from bench.styles import Array
from fus_compiler.cli.common import run_command
from gallery.catalogue import GALLERY
from gallery.search import levels

PANEL_PIXELS, COLOURS = 200, 64

Panels = Callable[..., list[Axes]]
"""Gives that many, side by side."""


def run(name: str, n: int | None = None, **arguments: Any) -> Any:
    """Converts the arguments to their declared types first."""
    program = fus.compile(GALLERY[name].source)
    typed = [np.asarray(arguments[slot.name], slot.dtype) for slot in program.arguments]
    return program(*typed, **({} if n is None else {"n": n}))


def plane(side: int) -> Array:
    """The points of a grid over [-1, 1] squared."""
    return np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * 2), -1)


def filters(panels: Panels) -> None:
    """Shapes with specks; blurred; through the median; and the edges of that."""
    x, y = plane(PANEL_PIXELS // 2).T
    shapes = 50 + 110 * (np.hypot(x + 0.25, y + 0.25) < 0.55)
    shapes += 80 * (abs(x - 0.25) + abs(y - 0.25) < 0.6)
    luck = np.random.default_rng(0).random(shapes.shape)
    specked = np.select([luck < 0.03, luck > 0.97], [0, 255], shapes)
    blurred, clean = (run(name, x.size, image=specked) for name in ("blur", "median"))
    edges = run("sobel", x.size, image=clean.reshape(x.shape))
    for axes, image in zip(panels(4), (specked, blurred, clean, edges / 2), strict=True):
        axes.imshow(image.reshape(x.shape), cmap="gray", vmin=0, vmax=255)


def spectrogram(panels: Panels) -> None:
    """A warbling tone and a rising one, through the FFT of a sliding window."""
    t = np.linspace(0, 1, 1200)
    signal = np.exp(160j * np.sin(4 * np.pi * t)) + np.exp(3300j * (t - 0.5) ** 2)
    windows = np.lib.stride_tricks.sliding_window_view(signal, 32)[::3] * np.hanning(32)
    power = abs(np.fft.fftshift(run("fft", signal=windows), axes=1))
    panels(1, width=2)[0].imshow(power.T, cmap="magma", aspect="auto", origin="lower")


def twist(panels: Panels) -> None:
    """A sheet, as the screw turns further."""
    sheet = np.pad(plane(33), [(0, 0), (0, 0), (0, 1)])
    screw: dict[str, Any] = {"handle": [0, 0, 0], "axis": [0, 0, 1], "reach": 1.1}
    for axes, angle in zip(panels(3), (0.5, 1.5, 3), strict=True):
        x, y, z = run("twist", vertex=sheet, angle=angle, slide=angle / 3, **screw).T
        across, up = x + 0.25 * y, 0.55 * y + 0.8 * z
        axes.plot(across, up, across.T, up.T, color="tab:blue", linewidth=0.4)
        axes.set(xlim=(-1.3, 1.3), ylim=(-1.1, 1.5))


def flow_field(panels: Panels) -> None:
    """Samples along five trajectories; then the flow that is fitted, dark where it is unsure."""

    def two_eddies(place: Array) -> Array:
        x, y = np.pi * place[:, 0], np.pi / 2 * place[:, 1]
        return np.stack([np.sin(x) * np.sin(y) / 2, np.cos(x) * np.cos(y)], -1)

    path = [np.array([[-0.5, 0.3], [-0.5, -0.6], [0.5, -0.35], [0.5, 0.65], [0.08, -0.7]])]
    for _ in range(160):
        path.append(path[-1] + 0.015 * two_eddies(path[-1]))
    visited, places = np.concatenate(path[::20]), plane(60)
    flow, variance = run("flow_field", place=places, visited=visited, velocity=two_eddies(visited))
    given, fitted = panels(2)
    given.plot(*np.array(path).T.swapaxes(1, 2), color="lightgray", zorder=0)
    given.quiver(*visited.T, *two_eddies(visited).T, color="tab:red", width=0.008, scale=8)
    given.set(xlim=(-1, 1), ylim=(-1, 1))
    fitted.imshow(variance, cmap="Blues", origin="lower", extent=(-1, 1, -1, 1), vmin=0, vmax=1)
    x, y, u, v = np.dstack([places, flow]).transpose(2, 0, 1)
    fitted.streamplot(x, y, u, v, density=0.7, linewidth=0.6, color="black")


def bubbles(panels: Panels) -> None:
    """Bubbles that leak, their first divergence, and their volumes without and with control."""
    rng, side, leak = np.random.default_rng(1), 150, 0.004
    centres = plane(3).reshape(9, 2) * 0.66 + rng.uniform(-0.04, 0.04, (9, 2))
    gaps = np.linalg.norm(plane(side)[:, :, None] - centres, axis=-1) * side / 2
    goal = rng.uniform(500, 1100, 9)
    volume, drift, history, divergences = goal * rng.uniform(0.7, 1.3, 9), np.zeros(9), [], []
    for _ in range(150):
        distances = gaps - np.sqrt(volume / np.pi)
        cells = {"bubble": distances.argmin(-1), "distance": distances.min(-1)}
        divergence, measured, drift = run("bubbles", goal=goal, drift=drift, **cells)
        # In place of a fluid solver, each bubble stays round and swells by its cells' divergence.
        volume += np.bincount(cells["bubble"].ravel(), divergence.ravel()) - leak * volume
        history.append(measured / goal)
        divergences.append(divergence)
    field, curves = panels(2)
    field.imshow(divergences[0], cmap="RdBu_r", vmin=-0.04, vmax=0.04)
    curves.plot(history[0] * (1 - leak) ** np.arange(len(history))[:, None], color="lightgray")
    curves.plot(history, color="tab:blue", linewidth=0.8)


def kmeans(panels: Panels) -> None:
    """Two of the five features, after one step and after twenty."""
    rng = np.random.default_rng(3)
    point = rng.normal(rng.uniform(-10, 10, (11, 5)) * [1, 1, 0, 0, 0], 0.8, (300, 11, 5))
    point = point.reshape(-1, 5)
    centres, history = rng.choice(point, 11), []
    for _ in range(20):
        cluster, centres = run("kmeans_step", point=point, centres=centres)
        history.append((cluster, centres))
    for axes, (cluster, centres) in zip(panels(2), (history[0], history[-1]), strict=True):
        axes.scatter(point[:, 0], point[:, 1], s=1, c=cluster, cmap="tab20", linewidths=0)
        axes.plot(*centres.T[:2], "k+")


def search(panels: Panels) -> None:
    """The distance from the centre of a grid that has a third of its cells blocked."""
    side = PANEL_PIXELS // 2
    cell = np.arange(side * side, dtype=np.int32).reshape(side, side)
    is_open = np.random.default_rng(0).random(cell.size) > 1 / 3
    padded = np.pad(cell, 1, "edge")
    around = np.stack(
        [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]], -1
    )
    neighbours = np.where(is_open[around], around, cell[..., None]).reshape(-1, 4)
    level = levels(neighbours, cell[side // 2, side // 2]).reshape(side, side)
    panels(1)[0].imshow(np.ma.masked_less(level, 0), cmap="turbo")


def fractal(panels: Panels) -> None:
    steps = run("fractal", c=plane(PANEL_PIXELS) * 1.3 - [0.7, 0])
    panels(1)[0].imshow(np.log(np.where(steps == steps.max(), 1, steps)), cmap="magma")


PICTURES = (filters, spectrogram, twist, flow_field, bubbles, kmeans, search, fractal)


def save(picture: Callable[[Panels], None], folder: Path) -> Path:
    figure = Figure(dpi=100)

    def panels(count: int, width: int = 1) -> list[Axes]:
        figure.set_size_inches(count * width * PANEL_PIXELS / 100, PANEL_PIXELS / 100)
        return [
            figure.add_axes((k / count, 0, 1 / count, 1), xticks=[], yticks=[])
            for k in range(count)
        ]

    picture(panels)
    figure.savefig(path := folder / f"{picture.__name__}.png")
    Image.open(path).convert("RGB").quantize(COLOURS).save(path, optimize=True)
    return path


def draw(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for picture in PICTURES:
        print(save(picture, folder))


if __name__ == "__main__":
    run_command(draw)
