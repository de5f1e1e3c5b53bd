"""Complex, unsigned and storage types, on every kind of array."""

import sys

import numpy as np
import pytest
from array_kinds import compiled, kinds, need

import fus
from fus.conversion import numpy_dtype

TYPES = """input c64 z; input u32 a; input u8 b; input f16 h; uniform c64 s; uniform u64 big;
w = z * s; c = u64(a) + big; d = u8(b + 1); g = f16(h * 2); output w, c, d, g;"""
HALVES = "input bf16[2] x; uniform bf16 s; y = bf16(x * s); output y;"
Z = np.array([1 + 2j, -3j], "c8")
REST = np.array([0, 2**32 - 1], "u4"), np.array([7, 255], "u1"), np.array([1.5, -4], "f2")
TORCH = kinds("torch-cpu-cpu", "torch-cuda-cuda")


def test_each_type_comes_and_goes(kind):
    results = compiled(TYPES, kind.target)(*map(kind.make, (Z, *REST)), 2j, 2**63)
    c = np.array([2**63, 2**63 + 2**32 - 1], "u8")
    kind.assert_equal(results, (Z * 2j, c, np.array([8, 0], "u1"), np.array([3, -8], "f2")))


def test_a_uniform_rises_in_kind_but_must_fit():
    program = compiled(TYPES)
    for s in (2, 2.0, np.float64(2), np.complex128(2)):
        np.testing.assert_array_equal(program(Z, *REST, s, 0).w, Z * 2)
    for s, big, message in [
        (1e300j, 0, "does not fit c64"),
        (np.array(0.1j), 0, "would be rounded"),
        (1, -1, "big holds -1, which does not fit u64"),
    ]:
        with pytest.raises(fus.ArgumentError, match=message):
            program(Z, *REST, s, big)


@pytest.mark.parametrize("kind", TORCH, indirect=True)
def test_a_lazy_conjugate_is_seen(kind):
    torch, program = need("torch"), compiled(TYPES, kind.target)
    z, *rest = map(kind.make, (Z, *REST))
    compiling = torch.compile(program, fullgraph=True, backend="aot_eager")
    for each, s in [(program, torch.tensor(-2j).conj()), (compiling, 2j)]:
        kind.assert_equal([each(z.conj(), *rest, s, 1).w], [Z.conj() * 2j])
    program(z, *rest, 2j, 1, out=(z.conj(), None, None, None))
    kind.assert_equal([z], [(Z * 2j).conj()])


@pytest.mark.parametrize(
    "kind", kinds("numpy-cpu-cpu", "jax-cpu-cpu", "jax-cuda-cuda"), indirect=True
)
def test_bf16_through_ml_dtypes(kind):
    x = np.array([[1, 2.0**100], [3, 4]], need("ml_dtypes").bfloat16)
    y = compiled(HALVES, kind.target)(kind.make(x).T, 0.5)
    kind.assert_equal([y], [(x.T / 2).astype(x.dtype)])


@pytest.mark.parametrize("kind", TORCH, indirect=True)
def test_bf16_tensors_need_ml_dtypes_only_for_numbers(kind, monkeypatch):
    program, x = compiled(HALVES, kind.target), kind.make([[1.0, 3.0]]).bfloat16()
    need("ml_dtypes")
    for s in (0.5, x[0, 0].cpu() / 2):
        assert program(x, s).tolist() == [[0.5, 1.5]]
    numpy_dtype.cache_clear()
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert program(x, x[0, 1]).tolist() == [[3, 9]]
    with pytest.raises(fus.ArgumentError, match="only with the package ml_dtypes"):
        program(x, 0.5)
