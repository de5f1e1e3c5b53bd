"""The function that `batch.reduce` or `batch.scan` is given, as a body that combines two values."""

from collections.abc import Hashable

from fus_compiler.frontend.arithmetic import convert
from fus_compiler.frontend.builder import Block, Builder, Gate
from fus_compiler.frontend.graph import Body, Tensor, Var
from fus_compiler.frontend.operations import Apply
from fus_compiler.frontend.promotion import kind_of
from fus_compiler.frontend.simplify import simplify
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Function, Value, describe, leaves, outline, with_leaves

_GATE = Gate("in a function that combines elements", "compute it first, and combine that too")


class Combiners:
    """Makes each body once, so that equal calls across the batch are one node."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._made: dict[Hashable, Apply] = {}

    def of(self, f: Value, items: Value) -> Apply:
        if not isinstance(f, Function):
            hint = "define one, such as `def add(a, b) { return a + b; }`"
            raise Fault(f"`{self._b.label}` takes a function first, not {describe(f)}", hint=hint)
        slots = [parameter for parameter in f.parameters if not parameter.is_keyword_only]
        if not sum(slot.is_required for slot in slots) <= 2 <= len(slots):
            message = f"`{self._b.label}` calls `{f.name}` with the earlier and the later value"
            hint = "it needs two parameters; if `x` is a tuple, so is each of them"
            raise Fault(message, hint=hint)
        key = f, outline(items), *(x.dtype for x in leaves(items))
        if key not in self._made:
            self._made[key] = Apply(f.name, self._body(f, items))
        return self._made[key]

    def _body(self, f: Function, items: Value) -> Body:
        earlier, later = (
            [Var(x.dtype, x.shape, name) for x in leaves(items)] for name in ("earlier", "later")
        )
        sides = [with_leaves(items, (var.whole() for var in side)) for side in (earlier, later)]
        with self._b.inside(Block(None, _GATE)) as block:
            results = self._conformed(f, f.call(sides, {}), items)
        body = simplify(block.body([*earlier, *later], results))
        if body.reads_index:
            raise Fault(f"`batch.index` cannot stand {_GATE.where}", hint=_GATE.hint)
        return _unwrapped(body)

    def _conformed(self, f: Function, result: Value, items: Value) -> list[Tensor]:
        if isinstance(result, tuple) and isinstance(items, tuple) and len(result) == len(items):
            pairs = zip(result, items, strict=True)
            return [x for pair in pairs for x in self._conformed(f, *pair)]
        if isinstance(result, Tensor) and isinstance(items, Tensor) and result.shape == items.shape:
            is_fit_constant = result.weak and kind_of(result.dtype) <= kind_of(items.dtype)
            if result.dtype is items.dtype or is_fit_constant:
                return [convert(self._b, result, items.dtype)]
        message = f"`{f.name}` combines {describe(items)}, but gives {describe(result)}"
        raise Fault(message, hint="it must give the type and the shape that it takes")


def _unwrapped(body: Body) -> Body:
    """The function that `body` calls, if passing its parameters on is all that it does."""
    if len(body.nodes) == 1 and isinstance((call := body.nodes[0]).operation, Apply):
        ends = [x.whole_var for x in (*call.args, *body.results)]
        if ends == [*body.parameters, *call.results]:
            return call.operation.body
    return body
