"""A workload: a program, its data at any size, and its right answer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from inspect import signature
from math import prod
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bench.formulas import Outputs
from bench.structures import Arrays, repeated
from bench.styles import Array, Library, T
from fus_compiler.chunking.reach import is_batch_wide
from fus_compiler.emit.interface import Port, ports
from fus_compiler.frontend.parse import parse_file
from fus_compiler.library.primitives import constant_array
from fus_ir.dag import Dag, Draw, Value
from fus_ir.types import BATCH_SIZE

SAMPLES = Path(__file__).parent.parent
GIB = 1 << 30
MOST_DRAWN_ELEMENTS = 4096
MOST_DRAWN_BYTES = 4 << 20
MOST_RANDOM_SCALARS = 4_000_037
"""A longer argument repeats itself."""
MOST_ERROR = {"float32": 1e-5, "float64": 1e-12}

Shape = tuple[int, ...]
Argument = tuple[Shape, Callable[[Generator, Shape], Array]]


def normal(*shape: int) -> Argument:
    return shape, lambda rng, size: rng.standard_normal(size)


def spd(n: int) -> Argument:
    def draw(rng: Generator, size: Shape) -> Array:
        a = rng.standard_normal(size)
        return a @ T(a) / n + np.eye(n)

    return (n, n), draw


@dataclass(frozen=True)
class Workload:
    """Its program says what the arguments are, and how to draw them."""

    formula: Callable[..., Outputs]
    """It is given N if it has a parameter `n`."""
    draws: dict[str, Argument] = field(default_factory=dict)
    """These replace the program's."""
    dtype: str = "float32"
    params: dict[str, str] = field(default_factory=dict)
    structure: Callable[[Generator, int], Arrays] | None = None
    """Makes some of the arguments. A table size that they leave open is N."""
    operands: Callable[..., Outputs] | None = None
    """Turns the arguments into the formula's, outside the time."""
    elements_per_gib: int | None = None
    """Where N does not follow from the traffic."""
    flops: int = 0
    """For one element; 0 where memory is plainly the limit."""
    passes: float | None = 1
    """The traffic that it cannot avoid, over that of its arguments and outputs. A sort or an
    iteration has no such limit."""
    without: tuple[str, ...] = ()
    """Peers' spellings that hold one of these words fail on it, or repeat another."""
    tolerance: float | None = None
    most_miscounted: float = 0
    """The share of an integer output that rounding may decide."""

    @property
    def source(self) -> Path:
        name = f"{self.formula.__name__}.fus"
        return SAMPLES / name if (SAMPLES / name).exists() else SAMPLES / "gallery" / name

    @cached_property
    def dag(self) -> Dag:
        return parse_file(self.source, self.params)

    @property
    def arguments(self) -> list[Port]:
        return [port for port in ports(self.dag) if not port.is_output]

    @property
    def input_names(self) -> list[str]:
        return [port.name for port in self.arguments if port.value.extent == (BATCH_SIZE,)]

    @property
    def most_error(self) -> float:
        return self.tolerance or MOST_ERROR[self.dtype]

    def suits(self, spelling: str) -> bool:
        return not any(word in spelling for word in self.without)

    # ---- Data

    def draw(self, n: int) -> Arrays:
        rng = np.random.default_rng(0)
        made = self.structure(rng, n) if self.structure else {}
        sizes = self.sizes(n, made)
        return {
            port.name: np.asarray(
                made[port.name] if port.name in made else self._drawn(port, rng, sizes),
                port.value.dtype.numpy_name,
                order="C",
            )
            for port in self.arguments
        }

    def sizes(self, n: int, arrays: Arrays) -> dict[str, int]:
        sizes = dict.fromkeys((BATCH_SIZE, *self.dag.sizes), n)
        for port in (port for port in self.arguments if port.name in arrays):
            lengths = zip(port.value.rows, arrays[port.name].shape, strict=False)
            sizes |= {name: length for name, length in lengths if isinstance(name, str)}
        return sizes

    def _drawn(self, port: Port, rng: Generator, sizes: Mapping[str, int]) -> Array:
        shape = port.shape(sizes)
        if port.name in self.draws:
            return self.draws[port.name][1](rng, shape)
        draw = partial(_as_asked, port.value, self.dag.draws.get(port.name), rng, sizes)
        if prod(shape) <= MOST_RANDOM_SCALARS:
            return draw(shape)
        some = draw((MOST_RANDOM_SCALARS // prod(shape[1:]), *shape[1:]))
        return repeated(some.astype(port.value.dtype.numpy_name), shape[0])

    def traffic_bytes(self, n: int, arrays: Arrays) -> int:
        """Each argument that grows with the batch read once, and each such output written once."""
        sizes = self.sizes(n, arrays)
        growing = (port for port in ports(self.dag) if sizes.keys() & port.value.extent)
        return sum(port.bytes(sizes) for port in growing)

    @cached_property
    def bytes_per_element(self) -> int:
        n = MOST_DRAWN_ELEMENTS
        return self.traffic_bytes(n, self.draw(n) if self.structure else {}) // n

    def batch(self, traffic_bytes: int) -> tuple[int, int]:
        """How many elements to draw, and how often to repeat them, for about that traffic."""
        per_gib = self.elements_per_gib or GIB // self.bytes_per_element
        n = max(1, per_gib * traffic_bytes // GIB)
        if self.structure or self.dag.sizes or is_batch_wide(self.dag):
            return n, 1
        drawn = max(1, min(n, MOST_DRAWN_ELEMENTS, MOST_DRAWN_BYTES // self.bytes_per_element))
        return drawn, n // drawn

    # ---- The right answer

    def spelt(
        self, style: Library, args: Iterable[Array], n: int | None
    ) -> tuple[Callable[..., Outputs], list[Array]]:
        """The formula as a function of arrays alone, and those arrays."""
        formula = self.formula
        keywords = {"n": n} if "n" in signature(formula).parameters else {}

        def function(*operands: Array) -> Outputs:
            return formula(style, *operands, **keywords)

        return function, list(self.operands(style, *args) if self.operands else args)

    def expected(self, arrays: Arrays, n: int | None = None) -> Outputs:
        function, operands = self.spelt(Library(np), map(widened, arrays.values()), n)
        return tuple(map(np.asarray, function(*operands)))

    def distance(self, found: Iterable[Array], expected: Iterable[Array]) -> float:
        """Of the worst output: its relative error, or for integers the share that differ."""
        errors = [0.0]
        for output, right in zip(found, expected, strict=True):
            if output.shape != right.shape:
                raise ValueError(f"an output has the shape {output.shape}, not {right.shape}")
            if right.dtype.kind in "fc":
                errors.append(relative_error([output], (right,)))
            elif (wrong := np.count_nonzero(output != right)) > self.most_miscounted * right.size:
                errors.append(wrong / right.size)
        return float(np.max(errors))


def _as_asked(
    value: Value, draw: Draw | None, rng: Generator, sizes: Mapping[str, int], shape: Shape
) -> Array:
    """Like the program's own checker, but with nothing to compile."""
    if draw and draw.kind == "spd":
        return spd(shape[-1])[1](rng, shape)
    if not draw or draw.kind == "normal":
        real = rng.standard_normal(shape)
        return real + 1j * rng.standard_normal(shape) if value.dtype.is_complex else real
    added = (sizes[name] if name else 0 for name in draw.sizes or (None, None))
    a, b = (constant_array(limit) + size for limit, size in zip(draw.arguments, added, strict=True))
    low, high = (a, b) if draw.kind == "between" else (a - b, a + b)
    real = np.asarray(rng.uniform(low, high, shape))
    if value.dtype.is_complex:
        return real + 0.5j * (high - low) * rng.uniform(-1, 1, shape)
    return np.floor(real) if "int" in value.dtype.numpy_name else real


def widened(array: Array) -> Array:
    return array.astype({"f": np.float64, "c": np.complex128}.get(array.dtype.kind, array.dtype))


def relative_error(found: Iterable[Array], expected: Outputs) -> float:
    """Of the worst output, in the Frobenius norm; NaN if any entry is."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(f - e) / np.linalg.norm(e) for f, e in pairs]))
