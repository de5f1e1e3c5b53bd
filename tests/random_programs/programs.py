"""Draws a whole well-typed program, its data, and the outputs that NumPy gives for them.

Each statement comes from a seed of its own, and a seed of zeros gives none. So Hypothesis
shrinks a failing program by dropping statements, which takes few builds.
"""

import re
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, log2
from random import Random

import numpy as np
from hypothesis import strategies as st

from fus_ir.types import DType
from random_programs.expressions import FLOATS, HELPERS, INTEGERS, Expressions, Type
from random_programs.numpy_meaning import Batch

STATEMENTS = 12
ROLLED_TRIPS = "65"
"""Just too many to unroll."""
TOLERANCE = {"f32": 2e-5, "f64": 1e-13}
"""Absolute: after each statement, no float is above `LARGEST_FLOAT`."""
LARGEST_FLOAT, LARGEST_INTEGER = 4, 12

seeds = st.binary(min_size=4, max_size=4)


@dataclass(frozen=True, repr=False)
class Example:
    source: str
    arrays: dict
    expected: dict
    """For each output, its values in every element."""
    types: dict
    tolerance: float

    def __repr__(self):
        return f"\n# N = {len(next(iter(self.expected.values())))}\n{self.source}"

    def element(self, number):
        return {name: a if name[0] == "u" else a[number] for name, a in self.arrays.items()}

    def assert_matches(self, outputs, elements=slice(None)):
        assert list(outputs) == list(self.expected)
        for name, found in outputs.items():
            type_, expected = self.types[name], self.expected[name][elements]
            assert found.dtype == DType(type_.dtype).numpy_name, name
            assert found.shape in (expected.shape, type_.shape), name  # A uniform has no N axis.
            np.testing.assert_allclose(
                np.broadcast_to(found, expected.shape).astype(expected.dtype),
                expected,
                rtol=0,
                atol=0 if type_.exact else self.tolerance,
                equal_nan=False,
                err_msg=name,
            )


def indented(lines):
    return [f"    {line}" for line in lines]


class Statements(Expressions):
    """Draws statements that change the variables in scope, and leave their types as they are."""

    def statement(self, nesting=0, in_loop=False):
        rules = [self.update] * (1 + nesting) + [self.branch, self.loop] * (nesting < 2)
        return self.pick(*rules)(nesting, in_loop)

    def block(self, nesting, in_loop):
        count = self.pick(1, 1, 2)
        lines = [line for _ in range(count) for line in self.statement(nesting + 1, in_loop)]
        return indented(lines)

    def update(self, nesting, in_loop):
        target = self.pick(*(name for name in self.variables if name[0] in "vp"))
        part = self.variables[target]
        if part.shape and self.chance(0.2):
            axis, count = self.random.randrange(len(part.shape)), self.pick((), (), (2,))
            target += f"[{':, ' * axis}{self.run_time_index(count, part.shape[axis])}]"
            part = part.of(*part.shape[:axis], *count, *part.shape[axis + 1 :])
        elif part.shape and self.chance(0.6):
            kept = [axis for axis in range(len(part.shape)) if self.chance(0.7)]
            lengths = {axis: self.random.randint(1, part.shape[axis]) for axis in kept}
            target += self.subscript(part.shape, lengths)
            part = part.of(*lengths.values())
        if "[" in target and self.chance(0.2):
            part = part.of()
        value = self.draw(part, self.pick(0, 1, 1, 2))
        if nesting and part.dtype != "bool":  # Repeated, it must neither grow nor turn chaotic.
            exact_form = "{} % 7" if part.dtype in INTEGERS else "clip({}, -2, 2)"
            value = (exact_form if part.exact else "tanh({}) / 4").format(value)
        operator = "=" if part.dtype == "bool" else self.pick("=", "=", "+=", "-=")
        return [f"{target} {operator} {value};"]

    def branch(self, nesting, in_loop):
        lines = [f"if {self.condition()} {{", *self.block(nesting, in_loop)]
        if in_loop and self.chance(0.5):
            lines += indented([self.pick("break;", "continue;")])
        if self.chance(0.2):
            lines += [f"}} elif {self.condition()} {{", *self.block(nesting, in_loop)]
        if self.chance(0.5):
            lines += ["} else {", *self.block(nesting, in_loop)]
        return [*lines, "}"]

    def loop(self, nesting, in_loop):
        bounds = self.pick(
            "2", "1, 3", "3, 0, -2", *[ROLLED_TRIPS] * (not nesting), "{}", "{} % 3, 4"
        )
        if "{}" in bounds:
            bounds = bounds.format(self.view(Type(self.pick(*INTEGERS))))
        self.counters.append(counter := f"k{nesting}")
        body = self.block(nesting, in_loop=True)
        self.counters.pop()
        return [f"for {counter} in range({bounds}) {{", *body, "}"]


class Program(Statements):
    """Inputs are named `x`, uniforms `u`, results `v` and a function's parameters `p`."""

    def __init__(self, random):
        sizes = [random.choice(some) for some in ([1, 2, 3], [3, 4, 5, 6], range(5, 13))]
        floats = random.choice([("f32",), ("f32",), ("f64",), FLOATS])
        super().__init__(random, sizes, floats, {}, self.new_argument)
        self.batch = Batch(random.choice([1, 5, 33, 67]))
        self.declarations, self.lines, self.arrays = [], [], {}
        self.run(HELPERS)
        self.new_argument(Type(floats[0], (sizes[-1], sizes[-1])), may_be_uniform=False)
        self.add_assignment()

    def new_argument(self, wanted, may_be_uniform=True):
        uniform = may_be_uniform and self.chance(0.25)
        name = f"{'u' if uniform else 'x'}{len(self.arrays)}"
        n = len(self.batch.elements)
        shape = wanted.shape if uniform else (n, *wanted.shape)
        generator = np.random.default_rng(self.random.getrandbits(32))
        if wanted.dtype in FLOATS:
            data = generator.integers(-16, 17, shape) / 8
        else:
            data = generator.integers(*((0, 2) if wanted.dtype == "bool" else (-5, 6)), shape)
        self.arrays[name] = np.asarray(data, DType(wanted.dtype).numpy_name)
        self.batch.bind(name, np.broadcast_to(self.arrays[name], (n, *wanted.shape)))
        self.variables[name] = replace(wanted, exact=True)
        self.declarations.append(f"{'uniform' if uniform else 'input'} {wanted} {name};")
        return name

    def run(self, lines):
        self.lines += lines
        self.batch.run(lines)

    def add_statement(self, seed):
        self.random = Random(seed)
        adders = [self.add_assignment] * 4 + [self.add_algebra] * 3 + [self.add_function]
        self.pick(*adders, *[lambda: self.run(self.statement())] * 3)()
        self.tame()

    def add_assignment(self):
        type_ = self.any_type()
        self.assign(type_, self.draw(type_))

    def add_algebra(self):
        """Products and factorisations make lanes exchange data, so they get a larger share."""
        shape = self.random.choices(self.sizes[1:], k=self.pick(1, 2, 2))
        type_ = Type(self.pick(*self.floats), tuple(shape), exact=False)
        rule = self.pick(self.product, self.product, self.einsum, self.linear_algebra)
        self.assign(type_, rule(type_, partial(self.operand, depth=1)) or self.draw(type_))

    def assign(self, type_, text):
        name = f"v{len(self.variables)}"
        self.run([f"{name} = {text};"])
        self.variables[name] = type_
        self.tame()

    def add_function(self):
        result, parameters = self.any_type(), []
        scope = {name: type_ for name, type_ in self.variables.items() if name[0] == "u"}

        def new_parameter(type_):
            scope[name := f"p{len(parameters)}"] = type_
            parameters.append(type_)
            return name

        body = Statements(self.random, self.sizes, self.floats, scope, new_parameter)
        body.functions = self.functions
        new_parameter(result)
        lines = body.statement(nesting=self.pick(1, 2))
        if self.chance(0.3):
            lines += [f"if {body.condition()} {{", f"    return {body.draw(result, 1)};", "}"]
        lines.append(f"return {body.draw(result, 1)};")
        name, names = f"f{len(self.functions)}_", (f"p{i}" for i in range(len(parameters)))
        self.run([f"def {name}({', '.join(names)}) {{", *indented(lines), "}"])
        self.functions.insert(0, (name, parameters, result))
        self.assign(result, self.called(result, self.view))

    def tame(self):
        """Brings each result that has grown back to the size of the inputs."""
        for name, type_ in self.variables.items():
            peak = np.abs(self.batch[name]).max()
            if type_.dtype in INTEGERS and peak > LARGEST_INTEGER:
                self.run([f"{name} %= 11;"])
            elif type_.dtype in FLOATS and peak > LARGEST_FLOAT and type_.exact:
                self.run([f"{name} = clip({name}, -3, 3);"])
            elif type_.dtype in FLOATS and peak > LARGEST_FLOAT:
                self.run([f"{name} /= {2 ** ceil(log2(peak) - 1)};"])

    def finish(self):
        """Outputs the results that nothing else reads, and half of the others."""
        text = "\n".join(self.lines)
        outputs = [
            name
            for number, name in enumerate(name for name in self.variables if name[0] == "v")
            if number % 2 == 0 or not re.search(rf"(?m)^ *(?!{name}\b)v\d+.*\b{name}\b", text)
        ]
        source = "\n".join([*self.declarations, text, f"output {', '.join(outputs)};\n"])
        expected = {name: self.batch[name] for name in outputs}
        return Example(source, self.arrays, expected, self.variables, TOLERANCE[self.floats[0]])


def make_example(seed, statement_seeds):
    program = Program(Random(seed))
    for statement_seed in filter(any, statement_seeds):
        program.add_statement(statement_seed)
    return program.finish()


examples = st.builds(make_example, seeds, st.tuples(*[seeds] * STATEMENTS))
