#!/usr/bin/env python3
"""An outside optimizer: greedy fusion under a budget of live bytes.

    make PLANNER="samples/optimizers/live_bytes.py --budget 256" samples/kalman.check

It walks the calls in the DAG's order, and ends a kernel before the call that would make it hold
more than the budget for one element. It states the kernels alone; fus fills in the rest.
"""

import argparse
import json
from math import prod
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SCALAR_BYTES = {"bool": 1, "i32": 4, "i64": 8, "f32": 4, "f64": 8}


def is_uniform(call: Json) -> bool:
    return all(value.get("uniform") for value in call["results"])


def touched(call: Json) -> set[str]:
    reads = {arg["value"] for arg in call["args"] if "value" in arg}
    return reads | {value["id"] for value in call["results"]}


def bytes_per_element(graph: Json) -> dict[str, int]:
    values = graph["parameters"] + [value for call in graph["calls"] for value in call["results"]]
    return {
        value["id"]: SCALAR_BYTES[value["dtype"]] * prod(value.get("shape", ()))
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
    kernels: list[list[Json]] = []
    for call in graph["calls"]:
        if is_uniform(call):
            continue
        if kernels and peak_bytes([*kernels[-1], call], sizes) <= budget_bytes:
            kernels[-1].append(call)
        else:
            kernels.append([call])
    # Uniforms depend on nothing else, so a first kernel can compute them all, once.
    uniform_calls = [call for call in graph["calls"] if is_uniform(call)]
    return [uniform_calls, *kernels] if uniform_calls else kernels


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
