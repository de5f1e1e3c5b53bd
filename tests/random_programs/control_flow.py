"""Draws programs that are mostly control flow, nested in any way, with what Python gives for them.

All values are small integers, so results are exact. Some statements work on whole arrays, so that
lanes must exchange data under conditions that differ between elements.
"""

from random import Random

import numpy as np
from hypothesis import strategies as st

from random_programs.expressions import Type
from random_programs.numpy_meaning import Batch
from random_programs.programs import ROLLED_TRIPS, Example, indented, seeds

SIZE, ELEMENTS, DEEPEST, STATEMENTS = 6, 37, 3, 2
SHAPES = {"a": (), "b": (), "v": (SIZE,), "M": (SIZE, SIZE), "us": (), "u": (SIZE,)}
"""The names of uniforms start with `u`."""
NAMES = ", ".join(SHAPES)
OUTPUTS = ("a", "b", "v", "M", "u")


class Statements:
    def __init__(self, seed, in_function):
        self.random, self.in_function = Random(seed), in_function

    def pick(self, *choices):
        return self.random.choice(choices)

    def index(self, counters):
        """From -SIZE on, since a negative one counts from the end."""
        name = self.pick("a", "b", "c", "us", *counters)
        return self.pick(f"{name} % {SIZE}", f"({name} + b) % {2 * SIZE} - {SIZE}")

    def number(self, counters):
        i, j = self.index(counters), self.index(counters)
        entry = self.pick("v[1]", f"v[{i}]", f"u[{i}]", f"M[{i}, {j}]", f"max(M[{i}])", "sum(v)")
        name = self.pick("a", "b", "c", "us", "2", entry, entry, *counters)
        guarded = f"(v[a] if a < {SIZE} else {name})"
        return self.pick(name, name, guarded, f"({name} + {self.pick('a', 'b', '1', *counters)})")

    def condition(self, counters):
        test = f"{self.number(counters)} % {self.pick(2, 3, 5)} == 0"
        guards = f"0 <= b < {SIZE} and u[b] > 3", f"a >= {SIZE} or M[a, 0] > 5"
        return self.pick(
            test, test, f"not {test}", f"{test} or a > b", f"us > 3 and {test}", *guards
        )

    def block(self, counters, depth):
        count = self.pick(1, 1, 2, 3)
        lines = [line for _ in range(count) for line in self.statement(counters, depth + 1)]
        exits = ["break;", "continue;"] * len(counters)
        exits += [f"return v + {self.number(counters)};"] * self.in_function
        if exits and self.random.random() < 0.35:
            lines.append(self.pick(*exits))
        return indented(lines)

    def statement(self, counters=(), depth=0):
        nesting = [self.branch, self.branch, self.loop] * (depth < DEEPEST)
        return self.pick(*nesting, *[self.update] * 2 * depth)(counters, depth)

    def update(self, counters, depth):
        i, j = self.index(counters), self.index(counters)
        scalar = self.pick("a", "b", "c", "us", f"v[{i}]", f"u[{i}]", f"M[{i}, {j}]")
        vector = self.pick("v", "v", "u", f"M[{i}]", f"M[:, {i}]")
        source = self.pick("M @ v", "u @ M", "v[::-1]", f"M[{j}]", f"u[v % {SIZE}]")
        target, value = self.pick(
            *[(scalar, self.number(counters))] * 3,
            *[(vector, source)] * 2,
            ("M", self.pick("M.T", "M @ M", "outer(u, v)")),
        )
        return [f"{target} = ({value} + {self.number(counters)}) % 11;"]

    def branch(self, counters, depth):
        lines = [f"if {self.condition(counters)} {{", *self.block(counters, depth)]
        if self.pick(True, False, False):
            lines += [f"}} elif {self.condition(counters)} {{", *self.block(counters, depth)]
        if self.pick(True, False):
            lines += ["} else {", *self.block(counters, depth)]
        return [*lines, "}"]

    def loop(self, counters, depth):
        long = "2" if counters else ROLLED_TRIPS
        bounds = self.pick("3", "1", "b % 4", "us % 4", "a, 2, -2", "b, a", long)
        body = self.block((*counters, f"i{depth}"), depth)
        return [f"for i{depth} in range({bounds}) {{", *body, "}"]


def make_example(data_seed, function_seeds, main_seeds):
    """A seed of zeros gives no statement."""

    def statements(some_seeds, in_function):
        drawn = (Statements(seed, in_function).statement() for seed in filter(any, some_seeds))
        return ["c = 1;", *(line for lines in drawn for line in lines)]

    body = [*statements(function_seeds, True), "return v + a + 2 * b + 3 * c + u + sum(M, axis=0);"]
    lines = [f"def f({NAMES}) {{", *indented(body), "}", f"v = f({NAMES}) % 11;"]
    lines += statements(main_seeds, False)

    generator, batch = np.random.default_rng(list(data_seed)), Batch(ELEMENTS)
    types = {name: Type("i32", shape) for name, shape in SHAPES.items()}
    arrays, declarations = {}, []
    for name, shape in SHAPES.items():
        keyword, leading = ("uniform", ()) if name[0] == "u" else ("input", (ELEMENTS,))
        arrays[name] = np.asarray(generator.integers(0, 9, (*leading, *shape)), np.int32)
        batch.bind(name, np.broadcast_to(arrays[name], (ELEMENTS, *shape)))
        declarations.append(f"{keyword} {types[name]} {name};")
    batch.run(lines)
    source = "\n".join([*declarations, *lines, f"output {', '.join(OUTPUTS)};\n"])
    return Example(source, arrays, {name: batch[name] for name in OUTPUTS}, types, tolerance=0)


examples = st.builds(make_example, seeds, *[st.tuples(*[seeds] * STATEMENTS)] * 2)
