"""Drawn data follows its statements, in every type, and drawn tables suit N."""

import numpy as np
import pytest
from references import Judge

import fus


def test_draws_follow_their_statements():
    judge = Judge("""
        input f32[3, 3] S, E; input f64 x; input i32 k; input bool b; uniform f32 u;
        draw S as spd; draw E as near(eye(3), 0.25); draw k, u as between(2, 5);
        y = S + E * x * k * b * u; output y;
    """)
    drawn = judge.draw(2000)
    assert (drawn["S"] == drawn["S"].mT).all()
    assert np.linalg.eigvalsh(drawn["S"]).min() > 0.99
    assert 0.24 < np.abs(drawn["E"] - np.eye(3)).max() <= 0.25
    assert abs(drawn["x"].mean()) < 0.1
    assert abs(drawn["x"].std() - 1) < 0.1
    assert set(drawn["k"]) == {2, 3, 4}
    assert set(drawn["b"]) == {False, True}
    assert 2 <= drawn["u"] < 5
    assert (judge.draw(7)["x"] == drawn["x"][:7]).all()
    assert (judge.draw(7, seed=1)["x"] != drawn["x"][:7]).all()


def test_complex_unsigned_and_storage_types_are_drawn():
    drawn = Judge("""
        input c64[3, 3] H, U; input c128 z, box; input u32 count; input u64 large;
        input u8 pixel; input f16 h, unit; input bf16 brain;
        draw H as spd; draw U as near(eye(3), 0.25); draw box, unit as between(1, 2);
        draw large as between(1e19, 1.5e19);
        y = -z; output y;
    """).draw(20_000)
    assert (drawn["H"] == drawn["H"].conj().mT).all()
    assert drawn["H"].imag.any()
    assert np.linalg.eigvalsh(drawn["H"]).min() > 0.99
    for part in (np.real, np.imag):
        assert 0.24 < np.abs(part(drawn["U"] - np.eye(3))).max() <= 0.25
        assert 1 <= part(drawn["box"]).min() < 1.01 < 1.99 < part(drawn["box"]).max() < 2
    normals = [drawn["z"].real, drawn["z"].imag, *(drawn[n].astype(float) for n in ("h", "brain"))]
    np.testing.assert_allclose(np.cov(normals), np.eye(4), atol=0.05)
    assert (drawn["unit"].min(), drawn["unit"].max()) == (1, 2 - 2**-10)
    assert drawn["count"].min() == 0 < 16 < drawn["count"].max() < 64
    assert 10**19 <= drawn["large"].min() < drawn["large"].max() < 15 * 10**18
    assert len(set(drawn["pixel"])) == 256


TABLES = """
    table f32[V, 3] nodes; table u8[H, W] image; input i32[2] edge;
    draw edge as between(0, V);
    y = nodes[edge] * image[0, 0]; output y;
"""


def test_tables_have_about_n_rows_unless_they_are_sized():
    judge = Judge(TABLES, V=40)
    assert judge.reference.choose_sizes(10_000).sizes == {"V": 40, "H": 102, "W": 103}
    assert judge.reference.choose_sizes(10_000, {"V": 7, "H": 10}).sizes["W"] == 1003
    drawn = judge.draw(1000, V=7)
    assert drawn["nodes"].shape == (7, 3)
    assert set(drawn["edge"].ravel()) == set(range(7))
    assert judge.draw(0)["image"].size > 0
    for sizes, message in (({"U": 3}, "no table has a size called U"), ({"V": -1}, "cannot be -1")):
        with pytest.raises(fus.Error, match=message):
            judge.draw(5, **sizes)

    for sizes in ({}, {"H": 5, "W": 5}):
        extents = judge.reference.choose_sizes(None, sizes)
        traffic = sum(
            port.bytes({"batch.size": extents.n, **extents.sizes}) for port in judge.ports
        )
        assert traffic == pytest.approx(2**30, rel=0.01)
