"""What a plan states is obeyed or refused: an accepted and a refused case of each rule."""

from itertools import pairwise

import pytest
from stated_plans import plan_of

from fus_compiler.frontend.parse import parse_source
from fus_compiler.schedule import make_schedule
from fus_ir.diagnostics import Error

DAG = parse_source("""
input f32[8, 8] A, B;
uniform f32[8, 8] U;
V = U * U;
P = A @ B;
Q = P.T @ V;
R = exp(Q);
total = sum(reshape(B, 64));
S = R + reshape(reshape(A, 64)[::-1], (8, 8)) * total;
output S;
""")
CALLS = [call.id for call in DAG.main.calls]
ROWS = [{"axis": 0, "lane_bits": [0, 1]}]


def fused(**fields):
    return plan_of(DAG, [{"calls": CALLS} | fields])


def values(lanes=4, **stated):
    return fused(lanes=lanes, values=stated)


def split(*ends, **fields):
    """The uniform call, which comes first, is a kernel of its own."""
    bounds = [0, 1, *ends, len(CALLS)]
    kernels = [{"calls": CALLS[a:b]} for a, b in pairwise(bounds)]
    return plan_of(DAG, kernels, **fields)


def kernels(*groups):
    return plan_of(DAG, [{"calls": calls} for calls in groups])


OBEYED = {
    "calls alone": fused(),
    "a block": fused(lanes=8, elements_per_block=12, register_cap=64),
    "rounds": fused(lanes=1, elements_per_block=64, threads_per_block=32),
    "several warps": fused(lanes=64),
    "spread": values(P={"spread": ROWS}, R={"spread": ROWS, "place": "registers"}),
    "lanes that a spread implies": fused(values={"P": {"spread": [{"axis": 1, "lane_bits": [6]}]}}),
    "replicated": values(P={"spread": [], "place": "registers"}),
    "unstaged": values(A={"place": "global"}, Q={"place": "global"}, S={"place": "global"}),
    "padding": values(P={"row_pitch": 11, "element_stride": 101, "offset": 4096}),
    "a padded scalar": values(total={"row_pitch": 3}),
    "reuse": values(P={"offset": 0}, S={"offset": 0}),
    "a buffer used twice": split(2, 3, 4, buffers={"P": 7, "R": 7}),
}


def holds(stated, filled):
    if isinstance(stated, dict):
        return all(holds(part, filled[key]) for key, part in stated.items())
    return stated == filled


@pytest.mark.parametrize("plan", OBEYED.values(), ids=OBEYED)
def test_what_is_stated_is_obeyed(plan):
    filled = make_schedule(DAG, plan).filled(plan)
    assert holds(plan.buffers, filled.buffers)
    for stated, kernel in zip(plan.kernels, filled.kernels, strict=True):
        assert holds(stated.model_dump(exclude_none=True), kernel.model_dump())


def spread(*bits, axis=0):
    return {"spread": [{"axis": axis, "lane_bits": bits}]}


K, P = "kernels[0]", "kernels[0].values.P"
REFUSED = [
    (fused().model_copy(update={"dag_hash": "0"}), "dag_hash", "another DAG"),
    (fused().model_copy(update={"arch": "sm_9"}), "arch", "unknown architecture"),
    (fused().model_copy(update={"opened": ("f",)}), "opened[0]", "no function call 'f'"),
    (kernels(CALLS[:-1]), "kernels", "is in no kernel"),
    (kernels([*CALLS, "nothing"]), f"{K}.calls[{len(CALLS)}]", "no call 'nothing'"),
    (kernels(CALLS, CALLS[1:2]), "kernels[1].calls[0]", "already runs at kernels[0].calls[1]"),
    (kernels(CALLS[:1] + CALLS[2:], CALLS[1:2]), f"{K}.calls[1]", "reads 'P' before"),
    (kernels(CALLS[:2], CALLS[2:]), f"{K}.calls", "cannot hand on the uniform 'V'"),
    (split(2, 3, buffers={"P": 0, "Q": 0}), "buffers.Q", "kernels[2] needs both"),
    (split(buffers={"S": 0}), "buffers.S", "needs no buffer"),
    (fused(lanes=3), f"{K}.lanes", "a power of two"),
    (fused(threads_per_block=48), f"{K}.threads_per_block", "a multiple of 32"),
    (fused(lanes=4, elements_per_block=3), K, "no block has"),
    (fused(lanes=64, elements_per_block=2), K, "no block has"),
    (fused(register_cap=300), f"{K}.register_cap", "from 24 to 255"),
    (fused(threads_per_block=1024, register_cap=128), f"{K}.register_cap", "cannot have 128"),
    (values(Z={}), f"{K}.values.Z", "reads or makes 'Z'"),
    (values(A={"place": "registers"}), f"{K}.values.A.place", "cannot stay in registers"),
    (values(A={"place": "streamed"}), f"{K}.values.A.place", "cannot be streamed"),
    (values(A={"spread": ROWS}), f"{K}.values.A.spread", "not computed in this kernel"),
    (values(B={"row_pitch": 12}), f"{K}.values.B.row_pitch", "read across its rows"),
    (values(U={"element_stride": 64}), f"{K}.values.U.element_stride", "one copy"),
    (values(P={"place": "global", "offset": 0}), f"{P}.offset", "only a value in shared"),
    (values(P={"offset": 8}), f"{P}.offset", "a multiple of 16"),
    (values(P={"row_pitch": 7}), f"{P}.row_pitch", "has 8 scalars"),
    (values(P={"row_pitch": 9, "element_stride": 64}), f"{P}.element_stride", "takes 72"),
    (values(P=spread(0, axis=2)), f"{P}.spread[0].axis", "has 2 axes"),
    (values(P=spread(1, 0)), f"{P}.spread[0].lane_bits", "ascending"),
    (values(P=spread(2)), f"{P}.spread[0].lane_bits", "4 lanes have no bit 2"),
    (values(64, P=spread(5) | {"place": "registers"}), f"{P}.place", "must be in memory"),
    (values(A={"offset": 0}, P={"offset": 16}), f"{P}.offset", "while both are live"),
    (values(P={"offset": 232448}), K, "the limit is 232448"),
]


@pytest.mark.parametrize(("plan", "path", "reason"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_wrong_plan_is_refused_with_its_path_and_reason(plan, path, reason):
    with pytest.raises(Error) as refusal:
        make_schedule(DAG, plan)
    first = refusal.value.diagnostics[0]
    assert first.where == path
    assert reason in first.message
