"""The steps of newton.fus and fractal.fus in plain arithmetic, and a masked loop around them.

They work on tuples of scalars, or of arrays with an entry for each element, so every peer runs the
same closed forms. They have no literal factors, which would widen Numba's floats to 64 bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bench.formulas import Outputs
from bench.styles import Array

Scalars = tuple[Array, ...]
Progress = tuple[Scalars, Array, Array]
"""The state, the steps taken, and whether the element is still running."""

# Exact in 32 bits, so that Numba compares in 32 bits.
NEWTON_TOLERANCE_SQUARED, ESCAPE_RADIUS_SQUARED = float(np.float32(1e-8)), 4.0


def newton_start(A: Array, b: Array) -> tuple[Scalars, Scalars]:
    zero = b[0] - b[0]
    lower_triangle = A[0, 0], A[1, 0], A[1, 1], A[2, 0], A[2, 1], A[2, 2]
    return lower_triangle + (b[0], b[1], b[2]), (zero, zero, zero)  # noqa: RUF005, for Numba


def newton_step(given: Scalars, state: Scalars) -> tuple[Scalars, Array]:
    """Solves by cofactors, the quickest way for three unknowns."""
    xx, xy, yy, xz, yz, zz, bx, by, bz = given
    x, y, z = state
    x2, y2, z2 = x * x, y * y, z * z
    xx, yy, zz = xx + x2, yy + y2, zz + z2
    fx = xx * x + xy * y + xz * z - bx
    fy = xy * x + yy * y + yz * z - by
    fz = xz * x + yz * y + zz * z - bz
    xx, yy, zz = xx + (x2 + x2), yy + (y2 + y2), zz + (z2 + z2)
    cxx, cxy, cxz = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    cyy, cyz, czz = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    det = xx * cxx + xy * cxy + xz * cxz
    dx = (cxx * fx + cxy * fy + cxz * fz) / det
    dy = (cxy * fx + cyy * fy + cyz * fz) / det
    dz = (cxz * fx + cyz * fy + czz * fz) / det
    return (x - dx, y - dy, z - dz), dx * dx + dy * dy + dz * dz < NEWTON_TOLERANCE_SQUARED


def fractal_start(c: Array) -> tuple[Scalars, Scalars]:
    zero = c[0] - c[0]
    return (c[0], c[1]), (zero, zero)


def fractal_step(c: Scalars, z: Scalars) -> tuple[Scalars, Array]:
    re, im = z
    re, im = re * re - im * im + c[0], (re + re) * im + c[1]
    return (re, im), re * re + im * im > ESCAPE_RADIUS_SQUARED


@dataclass(frozen=True)
class Iteration:
    start: Callable[..., tuple[Scalars, Scalars]]
    """From the inputs, with any batch axis last, to what is given and the first state."""
    step: Callable[[Scalars, Scalars], tuple[Scalars, Array]]
    """Gives the next state, and whether it is the last."""
    most_steps: int
    fused_steps: int
    """How many a compiler of array code gets to see at once, and still compiles in seconds."""
    outputs_state: bool

    def begin(self, xp: ModuleType, inputs: Scalars) -> tuple[Scalars, Progress]:
        given, state = self.start(*(xp.moveaxis(array, 0, -1) for array in inputs))
        steps = xp.zeros_like(state[0], dtype=xp.int32)
        return given, (state, steps, steps == 0)

    def masked(self, xp: ModuleType, given: Scalars, progress: Progress) -> Progress:
        state, steps, running = progress
        for _ in range(self.fused_steps):
            stepped, is_last = self.step(given, state)
            state = tuple(xp.where(running, a, b) for a, b in zip(stepped, state, strict=True))
            steps, running = steps + running, running & ~is_last
        return state, steps, running

    def outputs(self, xp: ModuleType, progress: Progress) -> Outputs:
        state, steps, _ = progress
        return (xp.stack(state, -1), steps) if self.outputs_state else (steps,)

    def run(self, xp: ModuleType, masked: Callable[..., Progress], *inputs: Array) -> Outputs:
        """Repeats `masked`, or a compiled form of it, until no element is running."""
        given, progress = self.begin(xp, inputs)
        for _ in range(self.most_steps // self.fused_steps):
            progress = masked(xp, given, progress)
            if not progress[2].any():
                break
        return self.outputs(xp, progress)


ITERATIONS = {
    "newton": Iteration(newton_start, newton_step, 32, fused_steps=2, outputs_state=True),
    "fractal": Iteration(fractal_start, fractal_step, 256, fused_steps=16, outputs_state=False),
}
