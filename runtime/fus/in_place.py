"""Finds, in a lowered program, the outputs that may be written over an input with no copy.

An element touches only its own part of each array. So an output may stand exactly where an input
of its size stands, if each element's last read of one comes before its first write of the other.

None of that holds for calls across the batch, which read and write other elements' parts.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fus_compiler.emit.interface import ports
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.program import CpuLaunch, Launch, Program
from fus_ir.dag import BatchCall
from fus_ir.types import BATCH_SIZE


class _Moment(NamedTuple):
    launch: int
    variant: int
    step: int

    def may_follow(self, other: "_Moment") -> bool:
        if self.launch != other.launch:
            return self.launch > other.launch
        return self.variant == other.variant and self.step >= other.step


def in_place_pairs(program: Program) -> list[tuple[int, int]]:
    """The numbers of an argument and of an output, for each pair that the kernels make safe."""
    if any(isinstance(call, BatchCall) for call in program.dag.main.calls):
        return []
    moments: dict[str, list[_Moment]] = defaultdict(list)
    for number, launch in enumerate(program.launches):
        for variant, kernel in enumerate(_variants(launch)):
            pairs = zip(kernel.parameters, launch.arguments, strict=True)
            values = {parameter.name: argument.value.id for parameter, argument in pairs}
            # Only the last read and the first write matter.
            written = {parameter.name for parameter in kernel.parameters if parameter.written}
            steps: dict[str, int] = {}
            for step, parameter in _accesses(kernel):
                if parameter not in written or parameter not in steps:
                    steps[parameter] = step
            for parameter, value in values.items():
                unseen = -1 if parameter in written else sys.maxsize  # The worst is assumed.
                moments[value].append(_Moment(number, variant, steps.get(parameter, unseen)))

    arguments = [port.value for port in ports(program.dag) if not port.is_output]
    outputs = [port.value for port in ports(program.dag) if port.is_output]
    return [
        (read, written)
        for read, argument in enumerate(arguments)
        for written, output in enumerate(outputs)
        if argument.extent == output.extent == (BATCH_SIZE,)
        and argument.bytes == output.bytes
        and not any(r.may_follow(w) for r in moments[argument.id] for w in moments[output.id])
    ]


def _variants(launch: Launch | CpuLaunch) -> list[k.Kernel]:
    if isinstance(launch, CpuLaunch):
        return [variant.kernel for variant in launch.variants]
    return [launch.kernel]


def _accesses(kernel: k.Kernel) -> Iterator[tuple[int, str]]:
    """Each use of a parameter's memory, with the number of the step that holds it."""
    parameters = {
        statement.memory: statement.into[0]
        for statement in every_statement(kernel.body)
        if isinstance(statement, k.Point) and isinstance(statement.into, tuple)
    }
    for number, step in enumerate(_steps(kernel.body, kernel.lanes)):
        for statement in every_statement((step,)):
            match statement:
                case k.Transfer(argument=parameter) | k.MoveWindow(k.Transfer(argument=parameter)):
                    yield number, parameter
                case k.Let(k.Load(address=address)) | k.Store(address):
                    if address.memory in parameters:
                        yield number, parameters[address.memory]


def _steps(body: k.Statements, lanes: int) -> Iterator[k.Statement]:
    """Statements that follow one another for an element. Its lanes keep no order among them."""
    for statement in body:
        if isinstance(statement, k.Sweep) or (isinstance(statement, k.EachElement) and lanes == 1):
            yield from _steps(statement.body, lanes)
        else:
            yield statement
