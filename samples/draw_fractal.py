"""Draws fractal.fus, one element for each pixel: `python draw_fractal.py fractal.png`."""

from pathlib import Path

import numpy as np
import typer
from matplotlib.image import imsave

import fus


def draw(picture: Path, width: int = 1200) -> None:
    re, im = np.meshgrid(np.linspace(-2.2, 0.8, width), np.linspace(1.2, -1.2, width * 4 // 5))
    escape_time = fus.compile(Path(__file__).with_name("fractal.fus"))
    steps = escape_time(np.stack([re, im], axis=-1, dtype=np.float32))
    inside = steps == steps.max()
    imsave(picture, np.log(np.where(inside, 1, steps)), cmap="magma")


if __name__ == "__main__":
    typer.run(draw)
