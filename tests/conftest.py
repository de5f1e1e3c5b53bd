"""Markers for tests that need nvcc or a GPU, the `target` fixture, and a cache for the session."""

import os
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "nvcc: compiles with nvcc; in CI it may not be skipped")
    config.addinivalue_line("markers", "gpu: runs on an NVIDIA GPU, with nvcc and PyCUDA")
    config.addinivalue_line("markers", "long: takes too long for `make test`; see `make test-long`")
    if not hasattr(config, "workerinput"):  # Workers inherit the variable, and so share builds.
        folder = TemporaryDirectory(prefix="fus-cache-")
        config.add_cleanup(folder.cleanup)
        os.environ["FUS_CACHE"] = folder.name


def pytest_runtest_setup(item):
    needs_gpu = item.get_closest_marker("gpu")
    if not (needs_gpu or item.get_closest_marker("nvcc")):
        return
    # Imported late, so that the tests of the early stages do not load the whole compiler.
    from fus.machine import find_nvcc, gpu_capability

    if needs_gpu and gpu_capability() is None:
        pytest.skip("needs an NVIDIA GPU")
    if needs_gpu and find_spec("pycuda") is None:
        pytest.skip("needs PyCUDA")
    if find_nvcc() is None:
        if os.environ.get("CI") == "true":
            pytest.fail("needs nvcc, which CI must have", pytrace=False)
        pytest.skip("needs nvcc")


@pytest.fixture(scope="session", params=["emu", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def target(request):
    return request.param
