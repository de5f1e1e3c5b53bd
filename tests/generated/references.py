"""A program's reference alone, as the judge of results that a test computes."""

from functools import cache

import numpy as np

from fus.arrays import extents_of
from fus.native import STATUS
from fus.reference import Reference, Results
from fus.toolchain import build_reference
from fus_compiler.emit.checker import checker_source
from fus_compiler.emit.files import generate
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan

FAULT_SITE_BITS = 20


@cache
def _folder():
    dag = parse_source("input f32 x; y = -x; output y;", "any", {})
    return generate(dag, make_plan(dag, target="emu"))


class Judge:
    def __init__(self, source, **params):
        self.dag = parse_source(source, "any", {key: str(value) for key, value in params.items()})
        self.ports = ports(self.dag)
        files = _folder() | {"check.cpp": checker_source(self.dag, "any", "any.h")}
        self.reference = Reference(build_reference(files), "any", self.dag)

    def draw(self, n, seed=0, **sizes):
        return self.reference.draw(self.reference.choose_sizes(n, sizes), seed)

    def _case(self, arguments):
        dense = [np.require(arguments[p.name], None, "C") for p in self.ports if not p.is_output]
        return extents_of(self.ports, arguments), dense

    def expected(self, arguments):
        """The outputs in 64 bits, by name."""
        results = self.reference.compute(*self._case(arguments))
        assert results.ran_to_its_end
        _, *kept = STATUS.unpack(results.status)
        outputs = zip((port for port in self.ports if port.is_output), results.outputs, strict=True)
        return {p.name: x if p.kept is None else x[: kept[p.kept]] for p, x in outputs}

    def problems(self, arguments, outputs, failed=None, refused=False):
        """What is wrong with a run that gave `outputs`, in which the element `failed` failed."""
        extents, dense = self._case(arguments)
        arrays, kept = [], [0] * 15
        for port in (port for port in self.ports if port.is_output):
            shape = port.shape({"batch.size": extents.n, **extents.sizes})
            arrays.append(array := np.zeros(shape, port.value.dtype.numpy_name))
            if port.kept is not None:
                kept[port.kept] = len(outputs[port.name])
                array = array[: kept[port.kept]]
            array[...] = outputs[port.name]
        fault = 0 if failed is None else ~(failed << FAULT_SITE_BITS) % 2**64
        got = Results(arrays, STATUS.pack(fault, *kept), refused)
        verdicts = self.reference.compare(
            extents, dense, got, self.reference.compute(extents, dense)
        )
        return [verdict.problem for verdict in verdicts if verdict.problem]
