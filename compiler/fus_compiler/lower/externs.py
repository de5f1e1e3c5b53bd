"""Calls of the user's own C++ functions, which every lane of an element makes alike."""

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder, literal
from fus_compiler.lower.values import Fetch, scalar_name, static_points, stem
from fus_compiler.mapping.steps import Compute
from fus_ir.dag import Extern, Value
from fus_ir.types import DType


class Externs:
    def __init__(self, builder: Builder) -> None:
        self.b = builder
        self.returned: dict[str, tuple[k.Passed[k.Variable], ...]] = {}

    def result(self, step: Compute, call: Extern, args: list[Fetch]) -> list[k.Expression]:
        """Each result has a step, and the first of them makes the call for all."""
        b = self.b
        if call.id not in self.returned:
            inputs = tuple(
                k.Passed(arg.value.dtype, arg.shape, tuple(map(fetch, static_points(arg.shape))))
                for arg, fetch in zip(step.args, args, strict=True)
            )
            outputs = self.returned[call.id] = tuple(map(self._declared, call.results))
            with b.when(k.ACTIVE):  # On rubbish the function might never return.
                b.add(k.Invoke(call, inputs, outputs))
        result = self.returned[call.id][step.which]
        return [b.op("cast", b.read(each), dtype=result.dtype) for each in result.scalars]

    def _declared(self, value: Value) -> k.Passed[k.Variable]:
        # A lane of a CPU's mask cannot be assigned, so a bool comes back as an integer.
        zero = literal(0, DType.I32 if value.dtype is DType.BOOL else value.dtype)
        names = (scalar_name(stem(value)[0], index) for index in np.ndindex(value.shape))
        return k.Passed(value.dtype, value.shape, tuple(self.b.declare(n, zero) for n in names))
