"""What `make bench` times."""

from dataclasses import replace

from bench import formulas, structures
from bench.workload import Workload


def kalman(n: int) -> Workload:
    m = n // 2
    flops = 4 * n**3 + 4 * m * n * n + 4 * m * m * n
    return Workload(formulas.kalman, params={"n": str(n), "m": str(m)}, flops=flops)


def sandwich(n: int, bits: int) -> Workload:
    params = {"n": str(n), "real": f"f{bits}"}
    return Workload(formulas.sandwich, dtype=f"float{bits}", params=params, flops=4 * n**3)


SUITE = {
    "norm_chain": Workload(formulas.norm_chain),
    "kalman6": kalman(6),
    "tet_stiffness": Workload(formulas.tet_stiffness),
    "neo_hooke": Workload(formulas.neo_hooke),
    "splat": Workload(formulas.splat),
    "curvature": Workload(formulas.curvature),
    "dct_denoise": Workload(formulas.dct_denoise, flops=8 * 8**3),
    "kalman12": kalman(12),
    "sandwich16": sandwich(16, bits=32),
    "sandwich32": sandwich(32, bits=64),
    "sandwich64": sandwich(64, bits=32),
    "ridge": Workload(formulas.ridge, flops=12_000),
    "ader_volume": Workload(formulas.ader_volume, flops=6 * 35 * 9 * (35 + 9)),
    "sem_laplace": Workload(formulas.sem_laplace, dtype="float64", flops=12 * 8**4 + 15 * 8**3),
}

ONE_STYLE = ("Library", "Unrolled")
"""For a formula with no product or factorisation, which every style spells alike."""
MESH = Workload(formulas.mesh_forces, structure=structures.grid_mesh, elements_per_gib=6 * 119**3)
SPMV = Workload(
    formulas.spmv,
    structure=structures.stencil_matrix,
    operands=formulas.sparse_operands,
    without=(*ONE_STYLE, "compile"),
)
ACROSS = {
    "icp": Workload(formulas.icp, without=("Unrolled",)),
    # The maximum must be known before the first result, so the input is read twice.
    "running_share": Workload(formulas.running_share, passes=1.5, without=ONE_STYLE),
    "sorted_share": Workload(formulas.sorted_share, passes=None, without=ONE_STYLE),
    "mesh_forces": MESH,
    "mesh_shuffled": replace(MESH, structure=structures.shuffled_mesh),
}
SPARSE = {
    "spmv_stencil": SPMV,
    "spmv_irregular": replace(SPMV, structure=structures.irregular_matrix),
}
HEADLINES = SUITE | ACROSS | SPARSE

SWEEPS = {
    "sandwich_f32": {n: sandwich(n, bits=32) for n in range(2, 65)},
    "sandwich_f64": {n: sandwich(n, bits=64) for n in range(2, 65)},
    "kalman_f32": {n: kalman(n) for n in range(2, 33)},
}
SANDWICH_PEER_SIZES = (2, 3, 5, 8, 11, 16, 23, 32, 33, 48, 57, 64)
PEER_SIZES = {
    "sandwich_f32": SANDWICH_PEER_SIZES,
    "sandwich_f64": SANDWICH_PEER_SIZES,
    "kalman_f32": (2, 3, 4, 6, 8, 9, 12, 16, 17, 23, 28, 32),
}
"""Peers are slow to compile, so a sweep times them at a dozen sizes: round ones and awkward."""


def point_name(sweep: str, n: int) -> str:
    return f"{sweep}:{n}"


WORKLOADS = HEADLINES | {
    point_name(sweep, n): workload
    for sweep, points in SWEEPS.items()
    for n, workload in points.items()
}
GROUPS = {
    "small": list(SUITE)[:7],
    "large": list(SUITE)[7:],
    "across": list(ACROSS),
    "sparse": list(SPARSE),
    **{sweep: [point_name(sweep, n) for n in points] for sweep, points in SWEEPS.items()},
}
WITH_PEERS = {*HEADLINES, *(point_name(sweep, n) for sweep in SWEEPS for n in PEER_SIZES[sweep])}
