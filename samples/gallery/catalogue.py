"""Every program in samples/ and here, as a workload."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bench.formulas import Outputs
from bench.workload import Workload
from bench.workloads import HEADLINES, ONE_STYLE
from gallery import algebra, batchwise, finance, geometry, images, mechanics, signals

NO_SOLVERS = ("Library", "eager", "cupy", "numpy")
"""The peers' `eigh` and `svd` fail or take seconds on millions of tiny matrices."""
NEAR_TIES = 0.001

plain = partial(Workload, without=ONE_STYLE)


def image_filter(formula: Callable[..., Outputs]) -> Workload:
    """8,192 pixels square: at 1 GiB, unfused and eager code would run out of memory."""
    return plain(formula, structure=images.noise, elements_per_gib=8192**2)


def _named(*workloads: Workload) -> dict[str, Workload]:
    return {workload.formula.__name__: workload for workload in workloads}


GALLERY = HEADLINES | _named(
    plain(signals.soft_clip),
    plain(signals.fft, without=(*ONE_STYLE, "compile")),
    Workload(signals.fir_bank),
    plain(signals.adpcm),
    Workload(signals.mimo),
    Workload(signals.sensor_modes, without=("Unrolled",)),
    plain(signals.moving_average, passes=20 / 12),
    plain(signals.viterbi, most_miscounted=NEAR_TIES),
    Workload(signals.attention, tolerance=1e-3),
    Workload(signals.kalman_track, flops=256 * 450),
    Workload(signals.joseph_track, flops=256 * 800),
    image_filter(images.blur),
    image_filter(images.sobel),
    image_filter(images.median),
    plain(algebra.axpydot),
    Workload(algebra.atax),
    Workload(algebra.bicgk),
    Workload(algebra.gemver),
    Workload(algebra.su3_chain),
    Workload(algebra.riccati, flops=5 * 2400),
    # The peers hold 45 numbers for each element.
    plain(algebra.flow_field, elements_per_gib=2**23, flops=45 * (45 + 14), tolerance=2e-4),
    plain(algebra.diffusion_column),
    plain(algebra.newton, passes=None, most_miscounted=0.01),
    plain(algebra.fractal, passes=None, most_miscounted=0.01, elements_per_gib=2**24),
    plain(geometry.twist),
    Workload(geometry.skinning),
    plain(geometry.ray_triangle, dtype="float64", tolerance=1e-10),
    plain(geometry.ray_boxes, most_miscounted=NEAR_TIES),
    Workload(geometry.normals, without=NO_SOLVERS),
    plain(geometry.extern_quaternion),
    Workload(geometry.reprojection, dtype="float64"),
    plain(geometry.morton_order, passes=None),
    Workload(mechanics.rigid_body),
    Workload(mechanics.corotated, without=NO_SOLVERS),
    Workload(mechanics.hex_forces, flops=8 * 700),
    Workload(mechanics.boltzmann),
    Workload(mechanics.arm_torques, flops=7 * 270),
    plain(mechanics.bubbles, structure=mechanics.foam, passes=20 / 12),
    plain(finance.black_scholes),
    # It has no traffic. Its integer operations are counted as flops.
    plain(finance.monte_carlo, elements_per_gib=2**24, flops=6 * 72 + 120),
    plain(batchwise.just_map),
    plain(batchwise.just_max),
    plain(batchwise.just_scan),
    plain(batchwise.just_sort, passes=None),
    plain(batchwise.kmeans_step, most_miscounted=NEAR_TIES),
    plain(batchwise.bfs_level, structure=batchwise.half_searched_graph, passes=None),
)
GALLERY["curvature"] = replace(GALLERY["curvature"], without=NO_SOLVERS)
