#!/usr/bin/env python3
"""An outside optimizer: greedy fusion under a budget of live bytes.

    make PLANNER="samples/optimizers/live_bytes.py --budget 256" samples/kalman.check

It walks the calls in the DAG's order, and ends a kernel before the call that would make it hold
more than the budget for one element, or that the rules keep out of it. It states the kernels
alone; fus fills in the rest.
"""

import argparse
import json
import re
from math import prod
from pathlib import Path
from typing import Any

Json = dict[str, Any]

NEED_WHOLE_ARGUMENTS = {"take", "batch_scan", "batch_filter"}
MAY_LOOK_UP = {"lookup", "apply", "branch", "loop"}


def reads(call: Json) -> set[str]:
    return {arg["value"] for arg in call["args"] if "value" in arg}


def makes(call: Json) -> set[str]:
    return {value["id"] for value in call["results"]}


def touched(call: Json) -> set[str]:
    return reads(call) | makes(call)


def is_across_batch(call: Json) -> bool:
    return bool(call["kind"].startswith("batch_"))


def runs_for(call: Json) -> str | list[int | str]:
    """Each element, each row of tables with these `rows`, or once."""
    result = call["results"][0]
    if is_across_batch(call):
        return "elements"
    return result.get("rows") or ("once" if result.get("uniform") else "elements")


def must_wait(call: Json, maker: Json) -> bool:
    """Whether the call may need a result of `maker` that is complete only when its kernel ends."""
    looks_up = call["kind"] in MAY_LOOK_UP and "rows" in maker["results"][0]
    needs_all = looks_up or call["kind"] in NEED_WHOLE_ARGUMENTS or is_across_batch(maker)
    return needs_all and bool(reads(call) & makes(maker))


def may_join(kernel: list[Json], call: Json) -> bool:
    return runs_for(call) == runs_for(kernel[0]) and not any(must_wait(call, c) for c in kernel)


def scalar_bytes(dtype: str) -> int:
    """Every type but bool is named after its bits."""
    return int(re.sub(r"\D", "", dtype) or 8) // 8


def bytes_per_element(graph: Json) -> dict[str, int]:
    values = graph["parameters"] + [value for call in graph["calls"] for value in call["results"]]
    return {
        value["id"]: scalar_bytes(value["dtype"]) * prod(value.get("shape", ()))
        for value in values
        if not value.get("uniform")
    }


def peak_bytes(calls: list[Json], sizes: dict[str, int]) -> int:
    """A kernel holds a value from the first of its calls that touches it to the last."""
    last_touch = {value: step for step, call in enumerate(calls) for value in touched(call)}
    live: set[str] = set()
    peak = 0
    for step, call in enumerate(calls):
        live |= touched(call)
        peak = max(peak, sum(sizes.get(value, 0) for value in live))
        live = {value for value in live if last_touch[value] > step}
    return peak


def fuse(graph: Json, budget_bytes: int) -> list[list[Json]]:
    sizes = bytes_per_element(graph)
    # Uniforms that depend on no element are computed once, in a first kernel.
    first: list[Json] = []
    kernels: list[list[Json]] = []
    made_later: set[str] = set()
    for call in graph["calls"]:
        if runs_for(call) == "once" and not reads(call) & made_later:
            first.append(call)
            continue
        made_later |= makes(call)
        last = kernels[-1] if kernels else []
        if last and may_join(last, call) and peak_bytes([*last, call], sizes) <= budget_bytes:
            last.append(call)
        else:
            kernels.append([call])
    return [first, *kernels] if first else kernels


def main() -> None:
    parser = argparse.ArgumentParser(description="Greedy fusion under a budget of live bytes.")
    parser.add_argument("dag", type=Path)
    parser.add_argument("-o", dest="plan", type=Path, required=True)
    parser.add_argument("--budget", type=int, default=512, help="live bytes for one element")
    options = parser.parse_args()

    dag = json.loads(options.dag.read_bytes())
    kernels = fuse(dag["main"], options.budget)
    plan = {
        "format": "fus.plan",
        "version": 1,
        "dag_hash": dag["hash"],
        "kernels": [{"calls": [call["id"] for call in calls]} for calls in kernels],
    }
    options.plan.write_text(json.dumps(plan, indent=2) + "\n")


if __name__ == "__main__":
    main()
