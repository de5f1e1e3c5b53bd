"""Draws a program with tables and calls across the batch.

As in `programs.py`, each statement has a seed of its own, and a seed of zeros gives none.
"""

from functools import partial
from random import Random

import numpy as np
from hypothesis import strategies as st

from random_programs.batch.combiners import draw_combiner
from random_programs.batch.meaning import scan, scatter
from random_programs.batch.program import Program
from random_programs.batch.values import COMPLEX, STORAGE, converted, tamed
from random_programs.expressions import FLOATS, INTEGERS, Type
from random_programs.programs import indented, seeds

STATEMENTS = 8
UNORDERED = (*COMPLEX, *STORAGE)
FROM_EITHER_END = "(2 * batch.size()) - batch.size()"
"""After `%`, it makes an element's number."""


class Statements(Program):
    def add_statement(self, seed):
        self.random = Random(seed)
        adders = [self.add_map, self.add_reduction, self.add_combination, self.add_scatter] * 2
        adders += [self.add_uniform, self.add_function, self.add_cumsum, self.add_sort]
        adders += [self.add_take, self.add_filter, *[self.add_work_on_rows] * 2 * bool(self.tables)]
        self.random.choice(adders)()

    def item(self, type_):
        """An argument of a call across the batch, which is at times the same for every element."""
        if type_.dtype in (*FLOATS, *INTEGERS) and self.random.random() < 0.05:
            return f"{type_.dtype}(ones({list(type_.shape)}))", type_
        return self.scope(uniform=self.random.random() < 0.08).value(type_), type_

    def index(self, length):
        """Into rows that all elements share, or that are spread more widely."""
        shape, step = self.random.choice([(), (), (2,)]), self.random.choice([0, 1, 1, 5])
        text = f"({self.scope().index(shape, 7)} + {step} * batch.index()) % {length}"
        return text, Type("i64", shape)

    def add_map(self, prefix="v"):
        type_ = (scope := self.scope(uniform=prefix == "uv")).any_type()
        self.variables[self.compute(prefix, type_, tamed(scope.value(type_), type_.dtype))] = type_

    def add_uniform(self):
        self.add_map("uv")

    def add_function(self):
        """It has control flow, takes the computed tables, and gives a result that goes unused."""
        outer, inner, parameters = self.scope(), self.function_scope(), {}

        def new_parameter(type_):
            name = f"p{len(parameters)}"
            inner.variables[name] = parameters[name] = type_
            return name

        passed = [name for name in self.tables if name not in inner.tables]
        inner.declare, inner.tables = new_parameter, self.tables
        new_parameter(type_ := outer.any_type())
        update = [f"p0 = {tamed(inner.value(type_), type_.dtype)};", *inner.pick([], ["break;"])]
        lines = [
            f"for k in range({inner.pick(2, inner.index((), 4))}) {{",
            *indented([f"if {inner.condition()} {{", *indented(update), "}"]),
            "}",
            f"return p0, {inner.value(type_)};",
        ]
        name = self.define_function([*parameters, *passed], lines)
        args = ", ".join([*map(outer.view, parameters.values()), *passed])
        text = tamed(f"{name}({args})[{outer.pick(0, 0, 1)}]", type_.dtype)
        self.variables[self.compute("v", type_, text)] = type_

    def define_function(self, parameters, lines):
        name = f"f{len(self.lines)}_"
        self.define([f"def {name}({', '.join(parameters)}) {{", *indented(lines), "}"])
        return name

    def add_reduction(self):
        op = self.random.choice(["sum"] * 3 + ["min", "max", "argmin", "argmax", "any", "all"])
        type_ = self.scope().any_type(but=STORAGE if op == "sum" else UNORDERED)
        dtypes = {"sum": _summed(type_.dtype), "any": "bool", "all": "bool"}
        result = Type(dtypes.get(op, "i64" if "arg" in op else type_.dtype), type_.shape)
        self.needs_elements |= op not in dtypes
        function = partial(getattr(np, op), axis=0)
        self.keep(self.across("uv", result, op, [self.item(type_)], function), result)

    def add_cumsum(self):
        type_ = self.scope().any_type(but=STORAGE)
        result, function = Type(_summed(type_.dtype), type_.shape), partial(np.cumsum, axis=0)
        self.keep(self.across("v", result, "cumsum", [self.item(type_)], function), result)

    def add_combination(self):
        lines, types, form = draw_combiner(self.function_scope())
        name, is_scan = self.define_function("ab", lines), self.random.random() < 0.5
        args = [(form.format(tamed(self.item(type_)[0], type_.dtype)), type_) for type_ in types]

        def evaluate(meaning):
            scanned = scan(meaning.once(name), [meaning.column(*arg) for arg in args])
            if is_scan:
                return scanned
            return [x[-1] if len(x) else np.ones(x.shape[1:], x.dtype) for x in scanned]

        items, identity = ", ".join(text for text, _ in args), ", ".join(["True"] * len(args))
        text = f"scan({name}, ({items}))" if is_scan else f"reduce({name}, ({items}), ({identity}))"
        names = self.assign("v" if is_scan else "uv", types, f"batch.{text}", evaluate)
        self.variables |= zip(names, types, strict=True)

    def add_sort(self):
        op, key = self.random.choice(["sort", "argsort"]), self.scope().any_type(but=UNORDERED).of()
        result, function = key if op == "sort" else Type("i64"), getattr(np, op)
        name = self.across("v", result, op, [self.item(key)], partial(function, stable=True))
        if op == "argsort" and self.random.random() < 0.7:
            self.take("v", (name, result), lambda x, i: x[i])
        else:
            self.keep(name, result)

    def add_take(self):
        if self.random.random() < 0.7:
            self.take("v", self.index(FROM_EITHER_END), lambda x, i: x[i])
        else:
            index = f"{self.scope(uniform=True).view(Type('i64'))} % {FROM_EITHER_END}"
            self.take("uv", (index, Type("i64")), lambda x, i: x[i[0]])
            self.needs_elements = True

    def take(self, prefix, index, function):
        type_ = self.scope().any_type()
        result = type_.of(*index[1].shape, *type_.shape)
        self.keep(self.across(prefix, result, "take", [self.item(type_), index], function), result)

    def add_filter(self):
        """Often by a condition that another filter has too."""
        keep = self.item(Type("bool"))
        for _ in range(self.random.choice([1, 1, 2])):
            args = [keep, self.item(type_ := self.scope().any_type())]
            self.across("kept", type_, "filter", args, lambda keeps, x: x[keeps])

    def add_scatter(self):
        op = self.random.choice(["add", "add", "min", "max"])
        # The identity of a u64's minimum is more than the 64 signed bits of a `Meaning` hold.
        unfit = {"add": ("bool", *STORAGE), "min": (*UNORDERED, "u64"), "max": UNORDERED}[op]
        lengths = (length for rows, _ in self.tables.values() for length in rows)
        row, length = self.scope().any_type(but=unfit), self.random.choice([1, 5, 300, *lengths])
        index = self.index(length)
        item = self.item(row.of(*index[1].shape, *row.shape))

        def evaluate(meaning):
            columns = meaning.column(*index), meaning.column(*item)
            return [scatter(op, row.dtype, meaning.once(str(length)), *columns)]

        text = f"batch.scatter_{op}({length}, {index[0]}, {item[0]})"
        (name,) = self.assign("tv", [row], text, evaluate)
        if row.dtype != "bool":
            bounded = name if op == "add" else f"clip({name}, 0, 5)"
            name = self.compute("tv", row, tamed(bounded, row.dtype))
        self.tables[name] = (length,), row

    def add_work_on_rows(self):
        name, scope = self.random.choice(list(self.tables)), self.scope(uniform=True)
        rows, row = self.tables[name]
        if row.dtype in ("bool", *STORAGE):
            name, row = converted(name, row.dtype, "i32"), Type("i32", row.shape)
        peers = [other for other, table in self.tables.items() if table == (rows, row)]
        forms = [(f"{scope.pick(name, *peers)} * {{}} + {name}", row, row)]
        if row.shape and row.dtype not in COMPLEX:
            forms.append((f"sort({name}, axis=-1) + {{}}", row.of(), row))
        if row.shape:
            forms.append((f"{name} @ {{}}", row.of(row.shape[-1], 2), row.of(*row.shape[:-1], 2)))
            forms.append((f"{name}[..., 0] + {{}}", row.of(), row.of(*row.shape[:-1])))
        template, operand, result = scope.pick(*forms)
        text = tamed(f"({template.format(scope.view(operand))})", row.dtype)
        self.tables[self.compute("tv", result, text)] = rows, result


def _summed(dtype):
    return "i64" if dtype in ("bool", *INTEGERS) else "u64" if dtype == "u32" else dtype


def make_example(seed, statement_seeds):
    program = Statements(Random(seed))
    for statement_seed in filter(any, statement_seeds):
        program.add_statement(statement_seed)
    if not program.results:
        program.add_map()
    return program.finish()


examples = st.builds(make_example, seeds, st.tuples(*[seeds] * STATEMENTS))
