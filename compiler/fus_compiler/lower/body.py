"""Lowers a mapped kernel's control flow, and puts its steps' statements in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import FALSE, TRUE, ZERO, literal
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.computing import Computing
from fus_compiler.lower.frame import Frame
from fus_compiler.lower.windows import windowed_loop
from fus_compiler.mapping.steps import Access, Choose, Compute, Repeat, Step, Sweep, computes
from fus_ir.dag import Dag, Value
from fus_ir.diagnostics import Position

_LEAST_NARROWED_SHARE = 0.08


class BodyLowering:
    def __init__(self, frame: Frame, dag: Dag, fault_sites: list[Position]) -> None:
        self.frame, self.values, self.b = frame, frame.values, frame.values.b
        self.placement, self.streams = self.values.placement, frame.storage.streams
        self.computing, self.lines = Computing(self.values, dag, fault_sites), dag.lines
        self.shown: dict[bool, tuple[str, int]] = {}

    def statements(self, for_block: Callable[[k.Statements], k.Statements]) -> k.Statements:
        """The whole kernel. `for_block` puts the staging around what each element does."""
        b, body = self.b, self.placement.body
        sweep = body.sweep or Sweep(frozenset(), frozenset(), frozenset())
        before, after = ([s for s in body.steps if s in part] for part in sweep[:2])
        once = sweep.before | sweep.after
        with b.block() as span:
            span += self.frame.pointers({v.id for s in computes(before + after) for v in s.values})
            self.steps(before)
            carried = [body.values[name] for name in self.values.variables if name in sweep.carried]
            with b.block() as each:
                each += self.frame.pointers()
                self.values.reread(carried)
                self._in_fewest_bits([step for step in body.steps if step not in once])
            block = for_block(tuple(each))
            span += [k.Sweep(block)] if body.sweep else block
            self.values.reread(carried)
            self.steps(after)
        return tuple(span)

    def _in_fewest_bits(self, steps: Sequence[Step]) -> None:
        """Twice, if that lets much of the work on indices be in 32 bits."""
        b, body, tables = self.b, self.placement.body, self.computing.tables
        if body.once or not body.indexed or (are_small := tables.are_small()) is FALSE:
            return self.steps(steps)
        with self._apart() as narrow, b.narrowing(tables.small_ranges()):
            self.steps(steps)
        with self._apart() as wide:
            self.steps(steps)
        work = sum(isinstance(s, k.Let) for s in every_statement(tuple(wide)))
        if b.narrowed < work * _LEAST_NARROWED_SHARE:
            b.extend(wide)
        elif are_small is TRUE:
            b.extend(narrow)
        else:
            b.add(k.If(are_small, tuple(narrow), tuple(wide), is_shortcut=True))

    @contextmanager
    def _apart(self) -> Iterator[list[k.Statement]]:
        """Collects statements, and then forgets what they define."""
        known = dict(self.values.variables), dict(self.values.registers), dict(self.shown)
        with self.b.block() as statements:
            yield statements
        self.values.variables, self.values.registers, self.shown = known
        self.computing.externs.returned.clear()

    def steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if origin := self.placement.body.origins.get(step):
                self._show(origin, nested=False)
            self._show(step.call.at if isinstance(step, Compute) else step.at, nested=True)
            match step:
                case Compute() if step.result.id in self.streams and not step.inner_shape:
                    pass  # The loop overwrites all that the series starts with.
                case Compute():
                    self.computing.compute(step)
                case Choose():
                    self._choose(step)
                case Repeat():
                    self._repeat(step)
            for name in self.placement.leaving.get(step, ()):
                self.computing.export(self.placement.body.values[name])

    def _show(self, at: Position, nested: bool) -> None:
        if self.shown.get(nested) != (line := (at.file, at.line)):
            self.shown[nested] = self.shown[True] = line
            text = self.lines.get(at.file, {}).get(at.line, "").strip()
            self.b.add(k.Comment(f"{at.file}:{at.line}: {text}", nested))

    def _scalar(self, access: Access) -> k.Expression:
        if access.data is not None:
            return literal(access.first_constant, access.value.dtype)
        return self.values.registers[access.value.id][0]

    def _assigned(self, steps: Sequence[Step]) -> list[Value]:
        """The variables in registers that these steps themselves write."""
        results = {step.result.id: step.result for step in steps if isinstance(step, Compute)}
        mutable = self.placement.body.mutable - self.placement.in_memory
        return [value for name, value in results.items() if name in mutable]

    @contextmanager
    def _diverging(self, may_diverge: bool) -> Iterator[bool]:
        outside = self.values.divergent
        self.values.divergent = outside or (may_diverge and self.values.mapping.block.elements > 1)
        yield self.values.divergent
        self.values.divergent = outside

    def _choose(self, step: Choose) -> None:
        assigned = self._assigned(step.then + step.otherwise)
        for value in assigned:
            if value.id not in self.values.variables:
                slots = self.values.slot_names(value)
                self.values.define(value, [literal(0, value.dtype) for _ in slots])
        with self._diverging(True) as divergent:
            with self.b.block() as then:
                self.steps(step.then)
            with self.b.block() as otherwise:
                self.steps(step.otherwise)
        self.b.add(k.If(self._scalar(step.condition), tuple(then), tuple(otherwise), divergent))
        self.values.reread(assigned)

    @contextmanager
    def _trips(self, step: Repeat, count: k.Expression) -> Iterator[k.Expression]:
        series = {n: self.frame.transfers[n] for n, s in self.streams.items() if s.loop is step}
        with self._diverging(step.diverges) as apart:
            if series:
                with windowed_loop(self.values, step, series) as trip:
                    yield trip
                return
            counter = k.Symbol(count.dtype, self.b.identifiers.fresh("i_", "trip"))
            with self.b.block() as body:
                yield counter
            self.b.add(k.For(counter, count, tuple(body), apart, unrolled=step.doubles))

    def _repeat(self, step: Repeat) -> None:
        b = self.b
        count = self.computing.group_doublings() if step.doubles else self._scalar(step.count)
        if step.doubles and count is ZERO:
            return
        assigned = self._assigned(tuple(computes(step.body)))
        carried = [value for value in assigned if value.id in self.values.variables]
        if step.diverges:  # Rubbish past the batch's end could keep a loop going for hours.
            count = b.op("where", k.ACTIVE, count, literal(0, count.dtype))
        reporting_later = self.computing.indexing.deferring(computes(step.body))
        with reporting_later, self._trips(step, count) as trip:
            self.values.registers[step.trip.id] = [trip]
            self.values.reread(carried)
            self.steps(step.body)
            with b.when(b.op("invert", self._scalar(step.go_on))):
                b.add(k.Break())
        self.values.reread(carried)
