"""A program across the batch while it is drawn: its text, its arguments, and its meaning.

Inputs are named `x`, uniforms `u` and tables `t`. Results are `v` if they have the N axis, and else
`uv`, `tv` or `kept`.
"""

import re
from dataclasses import dataclass
from math import prod

import numpy as np

from fus_ir.types import DType, type_name
from random_programs.batch.meaning import Meaning
from random_programs.batch.values import COMPLEX, DTYPES, EXTERN, HELPERS, Values, tamed
from random_programs.expressions import Type
from random_programs.trying import IS_LONG_RUN

KEYWORDS = {"x": "input", "u": "uniform", "t": "table"}
ROWS = [("V",), ("V",), ("H", "W"), (5,)]
LARGEST_SIZES = [5, 6, 9, 9, 18, 70] if IS_LONG_RUN else [4, 5, 6]
"""Large values take long to compile. The last makes series, whose loops stay rolled."""
MOST_ELEMENTS, MOST_SCALARS = 1100, 40_000
"""Enough elements for more than a warp of spans."""


@dataclass(frozen=True, repr=False)
class Example:
    source: str
    arguments: dict
    """For each, its dtype and all its axes."""
    dtypes: dict
    """Of the results."""
    steps: list
    """Each does to a `Meaning` what a statement does."""
    sizes: list
    """Several at which it runs without a fault."""

    def __repr__(self):
        return f"\n{self.source}"

    def trial(self, sizes):
        """Arguments of these sizes, and NumPy's results for them."""
        generator, meaning = np.random.default_rng(list(sizes.values())), Meaning(sizes)
        arrays = {}
        for name, (dtype, axes) in self.arguments.items():
            arrays[name] = _small_integers(generator, dtype, [sizes.get(a, a) for a in axes])
            meaning.bind(name, arrays[name], per_element=name[0] == "x")
        with np.errstate(all="ignore"):
            for step in self.steps:
                step(meaning)
        return arrays, meaning

    def assert_matches(self, outputs, meaning):
        for name, found in outputs.items():
            expected, where = meaning[name], f"{name} at N = {meaning.n}"
            if name in meaning.columns and found.shape == expected.shape[1:]:
                found = np.broadcast_to(found, expected.shape)  # Its text mentions no element.
            expected = expected.astype(DType(self.dtypes[name]).numpy_name)
            np.testing.assert_array_equal(found, expected, where, strict=True)


def _small_integers(generator, dtype, shape):
    bounds = (0, 2) if dtype == "bool" else (0, 7) if dtype[0] == "u" else (-3, 4)
    real, imag = generator.integers(*bounds, (2, *shape))
    return np.array(real + 1j * imag if dtype in COMPLEX else real, DType(dtype).numpy_name)


class Program:
    def __init__(self, random):
        self.random = random
        largest = random.choice(LARGEST_SIZES)
        self.sizes = [random.choice([1, 2, 3]), random.choice([3, 4]), largest]
        self.dtypes = ["f32", "i32", "i64", "bool", *random.sample(DTYPES, 4)]
        self.variables, self.tables, self.arguments, self.results = {}, {}, {}, {}
        self.declarations, self.lines, self.steps = [EXTERN], [], []
        self.needs_elements = False
        self.define(HELPERS)
        self.new_argument("x", Type("i32"))
        for rows in random.sample(ROWS, random.choice([0, 1, 1, 2])):
            self.new_argument("t", self.scope().any_type(), rows)

    def scope(self, uniform=False):
        variables = {n: type_ for n, type_ in self.variables.items() if n[0] == "u" or not uniform}

        def declare(type_):
            name = self.new_argument("u" if uniform or self.random.random() < 0.2 else "x", type_)
            variables[name] = type_
            return name

        return Values(self.random, self.sizes, self.dtypes, variables, declare, self.tables)

    def function_scope(self):
        """A function sees the uniforms and tables that are arguments."""
        scope = self.scope(uniform=True)
        for name in scope.variables.keys() - self.arguments:
            del scope.variables[name]
        scope.tables = {name: self.tables[name] for name in self.tables if name in self.arguments}
        return scope

    def new_argument(self, prefix, type_, rows=()):
        name, axes = f"{prefix}_{len(self.arguments)}", (*rows, *type_.shape)
        self.declarations.append(f"{KEYWORDS[prefix]} {type_name(type_.dtype, axes)} {name};")
        self.arguments[name] = type_.dtype, ("N", *axes) if prefix == "x" else axes
        if rows:
            self.tables[name] = rows, type_
        else:
            self.variables[name] = type_
        return name

    def define(self, lines):
        self.lines += lines
        self.steps.append(lambda meaning: meaning.define(lines))

    def assign(self, prefix, types, text, evaluate):
        """`evaluate` takes a `Meaning`, and gives a value for each type."""
        names = [f"{prefix}{len(self.results) + number}" for number in range(len(types))]

        def step(meaning):
            for name, values in zip(names, evaluate(meaning), strict=True):
                meaning.bind(name, values, per_element=prefix == "v")

        self.lines.append(f"{', '.join(names)} = {text};")
        self.steps.append(step)
        self.results |= {name: type_.dtype for name, type_ in zip(names, types, strict=True)}
        return names

    def compute(self, prefix, type_, text):
        def evaluate(meaning):
            return [meaning.column(text, type_) if prefix == "v" else meaning.once(text)]

        return self.assign(prefix, [type_], text, evaluate)[0]

    def across(self, prefix, type_, call, args, function):
        """`args` are texts with their types, and `function` takes a column for each."""

        def evaluate(meaning):
            return [function(*(meaning.column(*arg) for arg in args))]

        text = f"batch.{call}({', '.join(text for text, _ in args)})"
        return self.assign(prefix, [type_], text, evaluate)[0]

    def keep(self, name, type_):
        """Makes a result small, for later statements."""
        if (text := tamed(name, type_.dtype)) != name:
            name = self.compute(name.rstrip("0123456789"), type_, text)
        self.variables[name] = type_

    def finish(self):
        """Outputs the results that nothing else reads, and a third of the others."""
        text = "\n".join(self.lines)
        outputs = [
            name
            for number, name in enumerate(self.results)
            if number % 3 == 0 or len(re.findall(rf"\b{name}\b", text)) == 1
        ]
        source = "\n".join([*self.declarations, text, f"output {', '.join(outputs)};\n"])
        largest = max(prod(type_.shape) for type_ in self.variables.values())
        most = min(max(MOST_SCALARS // largest, 40), MOST_ELEMENTS)
        sizes = [{"N": n, "V": 3 + n // 3, "H": 1 + n % 3, "W": 19} for n in (37, 1, most)]
        if not self.needs_elements:
            rows = int(bool(re.search(r"\bt[v_]\d+\[[^.]", text)))  # A lookup may need a row.
            sizes.append({"N": 0, "V": rows, "H": 2, "W": rows})
        return Example(source, self.arguments, self.results, self.steps, sizes)
