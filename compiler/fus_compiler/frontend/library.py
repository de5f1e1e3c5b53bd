"""The names that every program starts with: types, constants, builtins and library routines.

A routine is written in the language, in `fus_compiler/library/*.fus`, for one matrix or vector.
Programs reach it through a builtin of the same name, which checks and prepares the arguments.
"""

import math
from functools import cache, partial
from importlib.resources import files

from fus_compiler.frontend import syntax
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins import elementwise, products, reductions, routines, shapes
from fus_compiler.frontend.builtins.signatures import builtin
from fus_compiler.frontend.complex_numbers import apply_to_complex
from fus_compiler.frontend.expressions import Scope
from fus_compiler.frontend.functions import define
from fus_compiler.frontend.graph import known
from fus_compiler.frontend.loading import load, new_source
from fus_compiler.frontend.values import Function, Type, Value
from fus_ir.types import DType

_BUILTINS = elementwise.BUILTINS | shapes.BUILTINS | reductions.BUILTINS | products.BUILTINS


def library_names(b: Builder) -> dict[str, Value]:
    names: dict[str, Value] = {str(dtype): Type(dtype) for dtype in DType}
    names |= {"pi": known(math.pi), "inf": known(math.inf), "nan": known(math.nan)}
    names |= {name: builtin(name, partial(run, b)) for name, run in _BUILTINS.items()}

    private: dict[str, Value] = {
        name: builtin(name, partial(run, b)) for name, run in elementwise.PRIVATE_BUILTINS.items()
    }
    scope = Scope(b, names, private)
    b.apply_to_complex = partial(apply_to_complex, b, private)
    for name, definition in _definitions().items():
        routine = define(scope, definition)
        if name in routines.FRONTS:
            names[name] = builtin(name, partial(routines.FRONTS[name], b, routine))
        else:
            private[name] = routine
    svdvals = names["svdvals"]
    assert isinstance(svdvals, Function)
    names["norm"] = builtin("norm", partial(products.norm, b, svdvals))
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
