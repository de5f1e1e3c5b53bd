"""The steps by which a kernel combines the elements of a span.

A group scans itself by doubling: each place takes in the value 1, 2, 4, ... places before it. What
the groups so far come to is carried on. Where the order does not matter, each place keeps a total
of its own instead, and the group is scanned only once, at the end.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from fus_compiler.batch.calls import Fact, FactName, Fold, Neighbour, Prefix, Put, Sweeping
from fus_compiler.batch.drafts import Draft, Term, term_of
from fus_compiler.mapping.device import WARP_LANES
from fus_compiler.mapping.flattening import Flattener
from fus_compiler.mapping.steps import Choose, Repeat, Step
from fus_ir import dag as ir
from fus_ir.diagnostics import Position
from fus_ir.types import DType

Part = tuple[Position, Sequence[Step]]
Terms = Sequence[Term]


class Sweeper:
    """Collects what stands around the loop over a span's elements."""

    def __init__(self, flattener: Flattener, wanted: Collection[str]) -> None:
        self.flattener, self.wanted = flattener, wanted
        self.before: list[Part] = []
        self.after: list[Part] = []
        self.carried: set[str] = set()
        self.filled: set[str] = set()
        self.sweeps = False

    def steps(self, call: Sweeping | Put) -> Sequence[Step]:
        """Those for each element."""
        self.sweeps = True
        writer = _Writer(call, self)
        match call:
            case Put():
                writer.put(call)
            case Prefix():
                writer.prefix(call)
            case Fold(identity=None):
                writer.fold_in_order(call)
            case Fold():
                writer.fold(call)
        return writer.steps


class _Writer:
    def __init__(self, call: Sweeping | Put, sweeper: Sweeper) -> None:
        self.call, self.sweeper, self.flattener = call, sweeper, sweeper.flattener
        self.steps: list[Step] = []
        self.d = Draft(call, call.id, self._add)
        self.args = [term_of(arg, self.flattener.values) for arg in call.args]
        self.items = self.args[: len(call.results)]

    def put(self, call: Put) -> None:
        item, row, wanted = self.args
        wanted = self.d.op("bitwise_and", wanted, self._is_in_batch())
        self.sweeper.filled.update(table.id for table in call.results)
        self.d.call(Put, [item, row, wanted], call.results, op=call.op, checked=call.checked)

    def fold(self, call: Fold) -> None:
        with self._once(self.sweeper.before):
            starts = [term_of(start, {}) for start in call.identity or ()]
            totals = self._carried("total", starts)
        with self._when(self._is_in_batch()):
            self._combine(totals, totals, self.items)
        with self._once(self.sweeper.after):
            self._scan_group(totals)
            self._leave(totals)

    def fold_in_order(self, call: Fold) -> None:
        scanned, carry = self._scan_span()
        last = self._fact("last_place")
        ends = self._neighbours(scanned, self.d.op("maximum", last, 0))
        with self._when(self.d.op("greater_equal", last, 0)):
            self._assign(carry, ends)
        with self._once(self.sweeper.after):
            self._leave(carry)

    def prefix(self, call: Prefix) -> None:
        scanned, carry = self._scan_span()
        self._assign(carry, self._neighbours(scanned, self._final_place()))
        # The base comes last, so that the span's own terms are not rounded at its scale.
        if call.bases:
            with self._once(self.sweeper.before):
                previous = self.d.op("subtract", self._fact("span_number"), 1)
                self.flattener.values |= {base.id: base for base in call.bases}
                rows = [self.d.look_up(Term.of(v), v.shape, previous) for v in call.bases]
                bases = self._carried("base", rows)
            with self._when(self.d.op("greater", self._fact("span_number"), 0)):
                self._combine(scanned, bases, scanned)
        for result, term in zip(call.results, scanned, strict=True):
            self.d.into(result, "copy", term)

    def _scan_span(self) -> tuple[Terms, Terms]:
        """The scan up to this element, and the variables in which the caller must carry it on."""
        with self._once(self.sweeper.before):
            zeros = [self._zeros(item) for item in self.items]
            carry = self._carried("carry", zeros)
            started = self._carried("started", [Term.number(False, DType.BOOL)])
        scanned = self._variables("scanned", self.items)
        self._scan_group(scanned)
        with self._when(*started):
            self._combine(scanned, carry, scanned)
        self._assign(started, [Term.number(True, DType.BOOL)])
        return scanned, carry

    def _zeros(self, like: Term) -> Term:
        if like.dtype.is_storage:  # No constant has such a type.
            source = DType.I32 if like.dtype is DType.U8 else DType.F32
            return self.d.cast(Term.number(0, source, like.shape), like.dtype)
        return Term.number(0, like.dtype, like.shape)

    def _scan_group(self, variables: Terms) -> None:
        d, trip = self.d, self.d.value("doubling", DType.I32)
        self.flattener.values[trip.id] = trip
        with self._block() as body:
            distance = d.op("left_shift", 1, Term.of(trip), hint="distance")
            earlier = self._neighbours(variables, distance, backwards=True)
            with self._when(d.op("greater_equal", self._fact("place"), distance)):
                self._combine(variables, earlier, variables)
        most, always = (
            self.flattener.access(Term.number(*constant).operand)
            for constant in ((WARP_LANES.bit_length() - 1, DType.I32), (True, DType.BOOL))
        )
        self.steps.append(Repeat(self.call.at, most, trip, tuple(body), always, doubles=True))

    def _leave(self, totals: Terms) -> None:
        """The group's final place has them."""
        d = self.d
        has_them = d.op("equal", self._fact("place"), self._final_place())
        for total, table in zip(totals, self.call.results, strict=True):
            self.sweeper.filled.add(table.id)
            if table.id in self.sweeper.wanted:
                args = [d.cast(total, table.dtype), self._fact("span_number"), has_them]
                d.call(Put, args, [table], op="set")

    def _combine(self, targets: Terms, earlier: Terms, later: Terms) -> None:
        assert isinstance(self.call, Sweeping)
        args = [term.operand for term in (*earlier, *later, *self.args[len(self.items) :])]
        like, name = self._values(targets), self.d.name("combine")
        steps, results = self.flattener.run(self.call.combine, args, like, name, self.call.at)
        self.steps += (*steps, *self.flattener.copies(results, like, self.call.at))

    def _neighbours(self, terms: Terms, place: Term, backwards: bool = False) -> Terms:
        return [
            self.d.call(
                Neighbour,
                [term, place.broadcast(term.shape)],
                [self.d.value("neighbour", term.dtype, term.shape)],
                backwards=backwards,
            )[0]
            for term in terms
        ]

    def _fact(self, name: FactName) -> Term:
        result = self.d.value(name, DType.I64 if name == "span_number" else DType.I32)
        return self.d.call(Fact, [], [result], name=name)[0]

    def _final_place(self) -> Term:
        return self.d.op("subtract", self.d.op("left_shift", 1, self._fact("group_doublings")), 1)

    def _is_in_batch(self) -> Term:
        return self.d.op("less_equal", self._fact("place"), self._fact("last_place"), hint="counts")

    def _variables(self, hint: str, starts: Terms) -> Terms:
        values = [self.d.value(hint, start.dtype, start.shape) for start in starts]
        self.flattener.values |= {value.id: value for value in values}
        self._assign(variables := list(map(Term.of, values)), starts)
        return variables

    def _carried(self, hint: str, starts: Terms) -> Terms:
        variables = self._variables(hint, starts)
        self.sweeper.carried.update(value.id for value in self._values(variables))
        return variables

    def _assign(self, variables: Terms, sources: Terms) -> None:
        operands = [source.operand for source in sources]
        self.steps += self.flattener.copies(operands, self._values(variables), self.call.at)

    def _values(self, terms: Terms) -> list[ir.Value]:
        uses = (term.operand for term in terms if isinstance(term.operand, ir.Use))
        return [self.flattener.values[use.value] for use in uses]

    def _add(self, call: ir.BaseCall) -> None:
        self.steps += self.flattener.steps([call])

    @contextmanager
    def _block(self) -> Iterator[list[Step]]:
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    @contextmanager
    def _once(self, parts: list[Part]) -> Iterator[None]:
        with self._block() as steps:
            yield
        parts.append((self.call.at, steps))

    @contextmanager
    def _when(self, condition: Term) -> Iterator[None]:
        # Control flow reads a scalar that every lane has just put in a register.
        held = self.flattener.access(self.d.op("copy", condition, hint="control").operand)
        with self._block() as then:
            yield
        self.steps.append(Choose(self.call.at, held, tuple(then), ()))
