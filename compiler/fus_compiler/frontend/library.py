"""The names that every program starts with: types, constants, builtins and library routines.

A routine is written in the language, in `fus_compiler/library/*.fus`, for one matrix or vector.
Programs reach it through a builtin of the same name, which checks and prepares the arguments.
"""

import math
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files

from fus_compiler.frontend import rowwise, syntax
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins import elementwise, products, reductions, routines, shapes
from fus_compiler.frontend.builtins.batch import batch_namespace
from fus_compiler.frontend.builtins.signatures import builtin
from fus_compiler.frontend.complex_numbers import apply_to_complex
from fus_compiler.frontend.expressions import Scope
from fus_compiler.frontend.functions import define
from fus_compiler.frontend.graph import known
from fus_compiler.frontend.loading import load, new_source
from fus_compiler.frontend.values import Type, Value
from fus_ir.types import DType

_BUILTINS = elementwise.BUILTINS | shapes.BUILTINS | reductions.BUILTINS | products.BUILTINS


_ROW_RULES: dict[str, rowwise.Rule] = {
    **dict.fromkeys((*routines.FRONTS, "tril", "triu"), rowwise.on_matrices),
    **dict.fromkeys((*elementwise.BUILTINS, "zeros_like"), rowwise.entry_by_entry),
    **dict.fromkeys((*reductions.BUILTINS, "norm", "cumsum", "flip", "roll"), rowwise.along_axes),
    **dict.fromkeys(("sort", "argsort", "cross"), partial(rowwise.along_axes, default=-1)),
    "stack": partial(rowwise.joining, new_axes=1),
    "concatenate": partial(rowwise.joining, new_axes=0),
    "matmul": rowwise.as_matmul,
    "dot": rowwise.by_vectors,
}
"""How the builtins that take whole tables work on their rows."""


def library_names(b: Builder) -> dict[str, Value]:
    names: dict[str, Value] = {str(dtype): Type(dtype) for dtype in DType}
    names |= {"pi": known(math.pi), "inf": known(math.inf), "nan": known(math.nan)}
    names["batch"] = batch_namespace(b)
    public = {name: builtin(name, b, run) for name, run in _BUILTINS.items()}
    public["len"] = replace(public["len"], sets_origins=True)  # It reads only a shape.

    private: dict[str, Value] = {
        name: builtin(name, b, run) for name, run in elementwise.PRIVATE_BUILTINS.items()
    }
    scope = Scope(b, names, private)
    b.apply_to_complex = partial(apply_to_complex, b, private)
    for name, definition in _definitions().items():
        routine = define(scope, definition)
        if name in routines.FRONTS:
            public[name] = builtin(name, b, routines.FRONTS[name], routine)
        else:
            private[name] = routine
    public["norm"] = builtin("norm", b, products.norm, public["svdvals"])
    for name, function in public.items():
        rule = _ROW_RULES.get(name)
        names[name] = rowwise.lifted(b, function, rule) if rule else function
    return names


@cache
def _definitions() -> dict[str, syntax.Def]:
    definitions: dict[str, syntax.Def] = {}
    folder = files("fus_compiler.library")
    for name in sorted(file.name for file in folder.iterdir() if file.name.endswith(".fus")):
        text = folder.joinpath(name).read_text(encoding="utf-8")
        path = f"<fus>/{name}"
        statements = load(new_source(text, path, path, is_library=True)).statements
        definitions |= {s.name.text: s for s in statements if isinstance(s, syntax.Def)}
    return definitions
