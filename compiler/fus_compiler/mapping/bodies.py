"""A pass's calls as a kernel's body: flattened, less what nothing needs, and updated in place."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fus_compiler.batch.calls import Put, Sweeping
from fus_compiler.batch.passes import Pass
from fus_compiler.batch.reads import own_reads
from fus_compiler.mapping.flattening import Flattener
from fus_compiler.mapping.in_place import update_in_place
from fus_compiler.mapping.steps import Body, Choose, Compute, Repeat, Step, Sweep, computes
from fus_compiler.mapping.sweeps import Sweeper
from fus_ir import dag as ir
from fus_ir.dag import Value

_ROUND_BY_CONTEXT = {
    *("add", "subtract", "power", "hypot", "cbrt", "erf"),
    *("exp", "expm1", "exp2", "log", "log1p", "log2", "log10"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
}
"""A sum may become an FMA, and a CPU has each function for scalars and, otherwise, for vectors."""


def body_of_pass(
    work: Pass,
    values: dict[str, Value],
    wanted: Collection[str],
    repeated: Collection[str],
    dag: ir.Dag,
) -> Body:
    """`wanted` are the values that are needed after it; other kernels also make the `repeated`."""
    implied = {value.id: value for value in work.values}
    read = (name for call in work.calls for name in call.reads)
    flattener = Flattener(dag, {name: implied.get(name) or values[name] for name in read})
    known = dict(flattener.values)
    sweeper = Sweeper(flattener, wanted)
    made: dict[str, Value] = {}
    each = []
    for call in work.calls:
        if isinstance(call, Sweeping | Put):
            steps = sweeper.steps(call)
        elif any(name in repeated for name in (*call.reads, *(v.id for v in call.results))):
            steps = _rounding_apart(flattener.steps([call]))
        else:
            steps = flattener.steps([call])
        each.append((call.at, steps))
        made |= {v.id: v for v in call.results if v.id not in sweeper.filled}
    reads = (name for call in work.calls for name in own_reads(call, dag))
    imports = {name: known[name] for name in reads if name not in made}
    exports = tuple(value for value in made.values() if value.id in wanted)

    live = {*made, *sweeper.carried}
    parts = [(0, *part) for part in sweeper.before]
    parts += [*((1, *part) for part in each), *((2, *part) for part in sweeper.after)]
    needed = {
        step: (section, at)
        for section, at, steps in reversed(parts)
        for step in reversed(_needed(steps, live))
    }
    outermost = tuple(reversed(needed))
    fixed = {*imports, *sweeper.carried}
    updated = update_in_place(outermost, named={*imports, *made}, read_only=fixed, kept=wanted)
    found = {new: needed[old] for old, new in zip(outermost, updated, strict=True) if new}
    before, after = (frozenset(s for s in found if found[s][0] == section) for section in (0, 2))
    return Body(
        calls=(),
        steps=tuple(found),
        imports=tuple(imports.values()),
        exports=exports,
        values=imports | {value.id: value for s in computes(tuple(found)) for value in s.values},
        mutable=frozenset(flattener.mutable),
        origins={step: at for step, (_, at) in found.items()},
        extent=work.extent,
        sweep=Sweep(before, after, frozenset(sweeper.carried)) if sweeper.sweeps else None,
    )


def _rounding_apart(steps: Sequence[Step]) -> tuple[Step, ...]:
    def marked(step: Step) -> Step:
        match step:
            case Choose():
                then, otherwise = map(_rounding_apart, (step.then, step.otherwise))
                return replace(step, then=then, otherwise=otherwise)
            case Repeat():
                return replace(step, body=_rounding_apart(step.body))
        may_differ = isinstance(step.call, ir.Elementwise) and step.call.op in _ROUND_BY_CONTEXT
        return replace(step, rounds_apart=may_differ and step.result.dtype.real.is_float)

    return tuple(map(marked, steps))


def _needed(steps: Sequence[Step], live: set[str]) -> tuple[Step, ...]:
    """Drops what only a function's unused results need. Adds what the rest reads to `live`."""
    kept: list[Step] = []
    for step in reversed(steps):
        match step:
            case Compute() if step.result.id in live or step.can_fail or step.kind == "put":
                live.update(arg.value.id for arg in step.args)
                kept.append(step)
            case Choose():
                live.add(step.condition.value.id)
                then, otherwise = _needed(step.then, live), _needed(step.otherwise, live)
                kept.append(replace(step, then=then, otherwise=otherwise))
            case Repeat():
                live.update((step.count.value.id, step.go_on.value.id))
                known = 0
                while known < len(live):
                    known, body = len(live), _needed(step.body, live)
                kept.append(replace(step, body=body))
    return tuple(reversed(kept))
