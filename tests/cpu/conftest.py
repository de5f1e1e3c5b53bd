"""The instruction sets that this machine can run, and the two ways to fill a vector."""

import subprocess
from functools import cache

import pytest

NEEDED_MACROS = {"-march=native": "", "-mavx2 -mfma": "__AVX2__", "-march=x86-64": "__x86_64__"}


@cache
def native_macros():
    command = ["g++", "-march=native", "-dM", "-E", "-x", "c++", "/dev/null"]
    return subprocess.check_output(command, text=True)


@pytest.fixture(params=NEEDED_MACROS, ids=["native", "avx2", "sse2"])
def instruction_set(request, monkeypatch):
    if NEEDED_MACROS[request.param] not in native_macros():
        pytest.skip(f"this machine cannot run {request.param}")
    monkeypatch.setenv("CPUFLAGS", request.param)


@pytest.fixture(params=["batch", "element"])
def simd(request):
    return request.param
