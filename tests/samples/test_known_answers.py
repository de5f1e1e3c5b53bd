"""The gallery against published answers, SciPy and physics, which share nothing with it."""

import numpy as np
import pytest
from scipy import linalg, ndimage, signal, sparse, stats

from gallery import finance
from gallery.catalogue import GALLERY
from gallery.search import levels
from harness import SAMPLES, run_program

# From the known-answer tests of Random123: key, counter, result.
THREEFRY = np.array(
    [
        [[0, 0], [0, 0], [0x6B200159, 0x99BA4EFE]],
        [[0xFFFFFFFF, 0xFFFFFFFF], [0xFFFFFFFF, 0xFFFFFFFF], [0x1CB996FC, 0xBB002BE7]],
        [[0x13198A2E, 0x03707344], [0x243F6A88, 0x85A308D3], [0xC4923A9C, 0x483DF7A0]],
    ],
    np.uint32,
)


def defined(name, n, **changes):
    """The drawn arguments, and the definition's outputs for them."""
    arrays = GALLERY[name].draw(n) | changes
    return arrays, GALLERY[name].expected(arrays, n)


def test_threefry_gives_the_published_answers(target, monkeypatch):
    monkeypatch.chdir(SAMPLES / "gallery")
    source = 'use "random.fus"; input u32[2] k, c; bits = threefry(k, c); output bits;'
    found = run_program(source, {"k": THREEFRY[:, 0], "c": THREEFRY[:, 1]}, target)["bits"]
    np.testing.assert_array_equal(found, THREEFRY[:, 2])


def test_its_definition_gives_them_too():
    for key, counter, result in THREEFRY.view(np.int32):
        assert np.concatenate(finance.threefry(key, *counter[:, None])).tolist() == result.tolist()


def test_monte_carlo_finds_the_price_of_a_call_that_is_always_exercised():
    arrays, (price, error) = defined("monte_carlo", 50_000, strike=np.zeros(()))
    months_left = np.arange(12) / 12
    exact = arrays["spot"] * np.exp(-arrays["rate"] * months_left).mean()
    assert abs(price - exact) < 4 * error < 0.005 * exact


def test_black_scholes_gives_the_textbook_prices():
    market = {"spot": [42], "strike": [40], "years": [0.5], "rate": 0.1, "volatility": 0.2}
    _, prices = defined("black_scholes", 1, **{k: np.array(v, float) for k, v in market.items()})
    np.testing.assert_allclose(prices, [[4.76], [0.81]], atol=0.005)


def test_the_image_filters_are_scipys():
    arrays, (median,) = defined("median", 15 * 67)
    image, weights = arrays["image"].astype(int), np.array([1, 4, 6, 4, 1])
    blurred = ndimage.correlate(image, np.outer(weights, weights), mode="nearest")
    edges = np.hypot(*(ndimage.sobel(image, axis, mode="nearest") for axis in range(2)))
    np.testing.assert_array_equal(median, ndimage.median_filter(image, 3, mode="nearest").ravel())
    np.testing.assert_array_equal(defined("blur", 15 * 67)[1][0], (blurred.ravel() + 128) // 256)
    np.testing.assert_allclose(defined("sobel", 15 * 67)[1][0], edges.ravel(), rtol=1e-6)


def test_the_filter_bank_is_scipys():
    arrays, (split,) = defined("fir_bank", 1)
    bands = [signal.convolve(arrays["audio"][0], taps, "valid") for taps in arrays["filters"]]
    np.testing.assert_allclose(split[0], bands, atol=1e-5)


def test_mixing_solves_its_system():
    arrays, (heat,) = defined("diffusion_column", 1)
    difference = np.diff(np.eye(47), axis=0)
    matrix = np.eye(47) + difference.T * arrays["mixing"][0] @ difference
    np.testing.assert_allclose(heat[0], linalg.solve(matrix, arrays["heat"][0]))


def test_a_product_of_links_in_su3_needs_no_projection():
    links = stats.unitary_group.rvs(3, size=4, random_state=0)
    links /= np.linalg.det(links)[:, None, None] ** (1 / 3)
    _, (line, _) = defined("su3_chain", 1, links=links[None])
    np.testing.assert_allclose(line[0], np.linalg.multi_dot(links))


def test_an_arms_mass_matrix_is_symmetric_and_positive():
    pose = {"angle": np.tile(np.arange(7.0), (8, 1)), "speed": np.zeros((8, 7))}
    _, (torque,) = defined("arm_torques", 8, acceleration=np.eye(8, 7), **pose)
    mass_matrix = torque[:7] - torque[7]
    np.testing.assert_allclose(mass_matrix, mass_matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(mass_matrix).min() > 0


def test_a_hexahedron_that_only_turns_feels_no_force():
    rest = GALLERY["hex_forces"].draw(3)["rest"].astype(float)
    turn = stats.special_ortho_group.rvs(3, random_state=0)
    _, (force,) = defined("hex_forces", 3, displacement=rest @ turn - rest)
    assert abs(force).max() < 1e-12


def test_a_mesh_at_rest_fills_its_grid_and_feels_no_force():
    arrays = GALLERY["mesh_shuffled"].draw(6 * 3**3)
    rest = arrays["position"].round()
    corners = rest[arrays["cell"]]
    assert abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 6 == pytest.approx(3**3)
    assert len(np.unique(corners.mean(1), axis=0)) == 6 * 3**3
    assert abs(defined("mesh_shuffled", 6 * 3**3, position=rest)[1][0]).max() < 1e-12


@pytest.mark.parametrize("name", ["spmv_stencil", "spmv_irregular"])
def test_the_sparse_matrices_are_well_formed(name):
    workload, n = GALLERY[name], 70_001
    a = workload.draw(n)
    matrix = sparse.csr_array((a["entries"], a["columns"], np.r_[0, a["end"]]), (n, n))
    matrix.check_format()
    assert matrix.has_canonical_format and matrix.nnz == len(a["columns"])


def test_the_search_finds_scipys_distances(target):
    neighbours = np.random.default_rng(0).integers(500, size=(500, 2), dtype=np.int32)
    graph = sparse.csr_array((np.ones(1000), neighbours.ravel(), np.arange(0, 1001, 2)))
    graph.resize(500, 500)
    distances = sparse.csgraph.shortest_path(graph, unweighted=True, indices=7)
    assert np.isinf(distances).any()
    np.testing.assert_array_equal(
        levels(neighbours, 7, target), np.nan_to_num(distances, posinf=-1)
    )
