"""Turns one kernel's calls across the batch into the passes that they need.

A reduction leaves a total for each span, and two small passes fold those. A scan's first pass
does the same and scans the totals, so that its second can start each span from the right base.
A filter scans its flags. A reproducible scatter sorts by row, and scans each row's addends.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import NamedTuple

from fus_compiler.batch import monoids
from fus_compiler.batch.calls import Fold, Prefix, Put, Sorting, Totals
from fus_compiler.batch.drafts import Draft, Term, term_of, value_over
from fus_compiler.batch.monoids import Monoid, Terms
from fus_compiler.batch.reads import BATCH, kernel_extent
from fus_compiler.batch.spans import LEVELS, spans_of
from fus_compiler.library.identities import identity_of
from fus_compiler.library.primitives import COMBINERS
from fus_ir import dag as ir
from fus_ir.types import DType, Extent

_WIDER = {DType.F32: DType.F64, DType.C64: DType.C128}


class Pass(NamedTuple):
    calls: tuple[ir.BaseCall, ...]
    extent: Extent
    is_planned: bool
    """It is the kernel itself, and not one that serves it."""
    values: tuple[ir.Value, ...] = ()
    """Among them are all that it reads and that the graph does not have."""


@dataclass(frozen=True)
class Abilities:
    """What the passes may rely on."""

    has_f64: bool = True
    has_atomics: bool = True
    splits_sums: bool = True
    """A scatter adds in 32 bits, which suits a GPU's cache, and keeps what they lose apart."""
    adds_in_any_order: bool = True
    """A float scatter may, and so round differently from run to run."""


def kept_count(output: ir.Value) -> ir.Value:
    """The table of one row, in the status record, that says how many elements a filter kept."""
    return ir.Value(id=f"{output.id}/%kept", dtype=DType.I64, rows=(1,))


def flags_name(call: ir.BaseCall) -> str:
    """Filters by one condition share their first pass, which is known by this name."""
    match call:
        case ir.BatchFilter(args=[ir.Use(value=keep, view=None), _]):
            return f"{keep}/%filter"
    return call.id


def passes_of(
    calls: Sequence[ir.BaseCall], values: dict[str, ir.Value], dag: ir.Dag, abilities: Abilities
) -> list[Pass]:
    """In the order in which they run. Calls that need the same later pass share it."""
    expansion = _Expansion(values, dag, abilities, kernel_extent(calls))
    for call in calls:
        expansion.add(call)
    stages = sorted(expansion.stages.items(), key=lambda item: item[0].time)
    results = (value for _, made in stages for call in made.values() for value in call.results)
    implied = (*results, *expansion.flags)
    return [Pass(tuple(made.values()), s.extent, s.time == 0, implied) for s, made in stages]


class _Stage(NamedTuple):
    time: int
    """The kernel itself runs at 0."""
    extent: Extent
    alone: str = ""
    """The id of a call that shares its pass with no other."""

    def above(self) -> "_Stage":
        """The pass over the totals of this one's spans."""
        return _Stage(self.time + 1, spans_of(self.extent))


Rule = Callable[[Terms], Monoid]
"""The monoid for items of these types, which widen on the way up."""


class _Expansion:
    def __init__(
        self, values: dict[str, ir.Value], dag: ir.Dag, abilities: Abilities, extent: Extent
    ) -> None:
        self.values, self.dag, self.abilities = values, dag, abilities
        self.kernel = _Stage(0, extent)
        self.flags: list[ir.Value] = []
        self.stages: dict[_Stage, dict[str, ir.BaseCall]] = defaultdict(dict)

    def draft(self, origin: ir.BaseCall, prefix: str, stage: _Stage) -> Draft:
        """What two drafts write under one prefix is the same, and runs once."""

        def emit(call: ir.BaseCall) -> None:
            self.stages[stage][call.id] = call

        return Draft(origin, f"{prefix}/{stage.time}", emit, stage.extent)

    def add(self, call: ir.BaseCall) -> None:
        args = [term_of(arg, self.values) for arg in call.args]
        match call:
            case ir.BatchReduce():
                self._reduce(call, args)
            case Totals(of=ir.BatchScan() as scan):
                rule, items, fixed = self._parts(scan, args)
                self._totals(scan, scan.id, self.kernel, rule, items, fixed)
            case ir.BatchScan():
                rule, items, fixed = self._parts(call, args)
                d = self.draft(call, call.id, self.kernel)
                _scan(d, call.id, rule, items, fixed, call.results)
            case Totals(of=ir.BatchFilter() as chosen):
                self._count(chosen, *args)
            case ir.BatchFilter():
                self._filter(call, args[1])
            case ir.BatchSort():
                self._sort(call, *args)
            case ir.BatchScatter():
                self._scatter(call, *args)
            case _:
                self.stages[self.kernel][call.id] = call

    def _parts(self, call: ir.BatchReduce | ir.BatchScan, args: Terms) -> tuple[Rule, Terms, Terms]:
        def rule(items: Terms) -> Monoid:
            if call.op:
                return monoids.built_in(call.op, items, call)
            return Monoid(self.dag.functions[str(call.function)], None)

        return rule, args[: len(call.results)], args[len(call.results) :]

    def _fold(
        self, d: Draft, rule: Rule, items: Terms, fixed: Terms, results: Sequence[ir.Value] = ()
    ) -> Terms:
        totals = (value_over(d.name("total"), i.dtype, i.shape, spans_of(d.extent)) for i in items)
        return d.call(Fold, [*items, *fixed], results or list(totals), **rule(items)._asdict())

    def _widened(self, d: Draft, items: Terms) -> Terms:
        is_sum = isinstance(d.origin, ir.BatchReduce | ir.BatchScan) and d.origin.op == "sum"
        wider = _WIDER if is_sum and self.abilities.has_f64 else {}
        return [d.cast(item, wider.get(item.dtype, item.dtype)) for item in items]

    def _reduce(self, call: ir.BatchReduce, args: Terms) -> None:
        rule, items, fixed = self._parts(call, args)
        d, results = self.draft(call, call.id, self.kernel), list(call.results)
        if call.op in ("argmin", "argmax"):
            items = [*items, d.index().broadcast(items[0].shape)]
            results.insert(0, value_over(d.name("best"), items[0].dtype, items[0].shape, ()))
        stage = self.kernel
        for _ in range(LEVELS - 1):
            totals = self._fold(d, rule, items, fixed)
            d = self.draft(call, call.id, stage := stage.above())
            items = self._widened(d, totals)
        self._fold(d, rule, items, fixed, results)

    def _totals(
        self, call: ir.BaseCall, name: str, stage: _Stage, rule: Rule, items: Terms, fixed: Terms
    ) -> None:
        """Leaves the bases that `_scan` asks for by the same `name`."""
        totals = self._fold(self.draft(call, f"{name}/up", stage), rule, items, fixed)
        middle = stage.above()
        stages = middle, middle.above(), middle._replace(time=middle.time + 2)
        up, top, down = (self.draft(call, name, each) for each in stages)
        upper = self._fold(up, rule, self._widened(up, totals), fixed)
        ends = _bases(f"{name}/upper", upper, top.extent)
        top.call(Prefix, [*upper, *fixed], ends, combine=rule(upper).combine, bases=())
        scanned = _scan(down, f"{name}/upper", rule, self._widened(down, totals), fixed)
        for base, wide in zip(_bases(name, items, down.extent), scanned, strict=True):
            down.into(base, "cast", wide)

    def _flags(self, call: ir.BatchFilter) -> tuple[ir.Value, Rule]:
        flags = ir.Value(id=f"{flags_name(call)}/%flags", dtype=DType.BOOL)
        self.flags.append(flags)
        return flags, lambda items: monoids.built_in("sum", items, call)

    def _count(self, call: ir.BatchFilter, keep: Term) -> None:
        """The flags are stored, since both passes must see the very same ones."""
        (flags, rule), name = self._flags(call), flags_name(call)
        d = self.draft(call, f"{name}/count", self.kernel)
        ones = d.cast(d.into(flags, "copy", keep), DType.I64)
        self._totals(call, name, self.kernel, rule, [ones], ())

    def _filter(self, call: ir.BatchFilter, item: Term) -> None:
        (flags, rule), name = self._flags(call), flags_name(call)
        shared, d = (self.draft(call, n, self.kernel) for n in (name, f"{call.id}/put"))
        (kept,) = _scan(shared, name, rule, [shared.cast(Term.of(flags), DType.I64)], ())
        d.call(Put, [item, d.op("subtract", kept, 1), Term.of(flags)], call.results, op="set")
        is_last = d.op("equal", d.op("add", d.index(), 1), d.size(BATCH))
        row = Term.number(0, DType.I64)
        d.call(Put, [kept, row, is_last], [kept_count(call.results[0])], op="set")

    def _sort(self, call: ir.BatchSort, key: Term) -> None:
        d = self.draft(call, call.id, self.kernel)
        if key.dtype.is_float:  # A radix sort would put a NaN with its sign set first.
            key = d.op("where", d.op("isnan", key), float("nan"), key)
        self._sorting(call, d.op("copy", key, hint="keys"), call.results[0], call.op == "argsort")

    def _sorting(self, call: ir.BaseCall, keys: Term, result: ir.Value, argsort: bool) -> None:
        d = self.draft(call, call.id, _Stage(1, result.extent, alone=call.id))
        d.call(Sorting, [keys], [result], argsort=argsort, extent=result.extent)

    def _scatter(self, call: ir.BatchScatter, item: Term, index: Term) -> None:
        (result,), able = call.results, self.abilities
        rounds = call.op == "sum" and result.dtype.real.is_float
        in_any_order = able.has_atomics and (able.adds_in_any_order or not rounds)
        before, after = (self.draft(call, call.id, _Stage(t, result.extent)) for t in (-1, 1))
        tables = [result]
        # A row that many blocks add to would drift in 32 bits.
        if in_any_order and rounds and able.has_f64 and result.dtype in _WIDER:
            dtypes = [result.dtype] * able.splits_sums + [_WIDER[result.dtype]]
            tables = [before.value("sums", dtype, result.shape) for dtype in dtypes]
            parts = (after.cast(Term.of(table), dtypes[-1]) for table in tables)
            after.into(result, "cast", reduce(partial(after.op, "add"), parts))
        for table in tables:
            before.into(table, "copy", Term.number(identity_of(call.op, table.dtype), table.dtype))
        if in_any_order:
            args = [item, index, Term.number(True, DType.BOOL)]
            d = self.draft(call, call.id, self.kernel)
            d.call(Put, args, tables, op=COMBINERS[call.op], checked=True)
        else:
            self._scatter_in_order(call, item, index)

    def _scatter_in_order(self, call: ir.BatchScatter, item: Term, index: Term) -> None:
        (table,), each = call.results, prod(index.shape)
        d = self.draft(call, call.id, self.kernel)
        # Looking a row up checks its number while the element is still known.
        first_entries = Term.of(table).seen(index.shape, (0,) * len(index.shape))
        d.look_up(first_entries, index.shape, index, checked=True)
        keys, rows, items = (
            d.op("copy", term, hint=hint)
            for term, hint in ((index, "keys"), (index, "rows"), (item, "items"))
        )
        order = value_over(d.name("order"), DType.I64, (), (*BATCH, each))
        self._sorting(call, keys, order, argsort=True)

        gathering = _Stage(2, order.extent)
        d = self.draft(call, call.id, gathering)
        element, which = (d.op(op, Term.of(order), each) for op in ("floor_divide", "remainder"))
        row_strides = Term.of(table).view.strides
        row = d.look_up(rows.seen((each,), (1,)), (), element, which)
        addends = items.seen((*table.shape, each), (*row_strides, table.size))
        pairs = [row, d.look_up(addends, table.shape, element, which)]

        def rule(items: Terms) -> Monoid:
            return monoids.by_key(call.op, items, call)

        self._totals(call, call.id, gathering, rule, pairs, ())
        d = self.draft(call, call.id, _Stage(gathering.time + LEVELS + 1, order.extent))
        _, total = _scan(d, call.id, rule, pairs, ())
        following = d.op("add", d.index(), 1)
        at = (d.op(op, following, each) for op in ("floor_divide", "remainder"))
        changes = d.op("not_equal", d.look_up(row, (), *at), row)
        is_last = d.op("bitwise_or", changes, d.op("equal", following, d.size(order.extent)))
        d.call(Put, [total, row, is_last], [table], op="set")


def _bases(name: str, like: Terms, extent: Extent) -> tuple[ir.Value, ...]:
    return tuple(
        value_over(f"{name}/{number}/%bases", term.dtype, term.shape, extent)
        for number, term in enumerate(like)
    )


def _scan(
    d: Draft, name: str, rule: Rule, items: Terms, fixed: Terms, results: Sequence[ir.Value] = ()
) -> Terms:
    results = results or [d.value("scanned", item.dtype, item.shape) for item in items]
    bases = _bases(name, items, spans_of(d.extent))
    return d.call(Prefix, [*items, *fixed], results, combine=rule(items).combine, bases=bases)
