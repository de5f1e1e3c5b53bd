"""Markers for tests that need tools or a GPU, the `target` fixture, and a cache for the session."""

import os
import shutil
from functools import cache
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "nvcc: compiles with nvcc; in CI it may not be skipped")
    config.addinivalue_line("markers", "gpu: runs on an NVIDIA GPU, with nvcc and PyCUDA")
    config.addinivalue_line("markers", "pocl: runs on PoCL; in CI it may not be skipped")
    config.addinivalue_line("markers", "oclgrind: runs in Oclgrind; in CI it may not be skipped")
    config.addinivalue_line("markers", "long: takes too long for `make test`; see `make test-long`")
    if not hasattr(config, "workerinput"):  # Workers inherit the variable, and so share builds.
        folder = TemporaryDirectory(prefix="fus-cache-")
        config.add_cleanup(folder.cleanup)
        os.environ["FUS_CACHE"] = folder.name
        os.environ["POCL_CACHE_DIR"] = os.path.join(folder.name, "pocl")
    os.environ["FUS_OPENCL_DEVICE"] = "Portable Computing Language"


def lacks(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}, which CI must have", pytrace=False)
    pytest.skip(f"needs {what}")


@cache
def has_pocl():
    from fus import Error
    from fus.opencl_device import open_opencl_device

    try:
        with open_opencl_device():
            return True
    except Error:
        return False


def pytest_runtest_setup(item):
    if item.get_closest_marker("oclgrind") and not shutil.which("oclgrind"):
        lacks("Oclgrind (apt install oclgrind)")
    if (item.get_closest_marker("pocl") or item.get_closest_marker("oclgrind")) and not has_pocl():
        lacks("PoCL and OpenCL's headers (apt install pocl-opencl-icd ocl-icd-opencl-dev)")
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
        lacks("nvcc")


TARGETS = [
    "emu",
    "cpu",
    pytest.param("cuda", marks=pytest.mark.gpu),
    pytest.param("opencl", marks=[pytest.mark.pocl, pytest.mark.long]),
]
ON_OPENCL_TOO = (
    "batch/",
    "control_flow/test_range_errors",
    "planning/",
    "runtime/",
    "types/test_storage",
    "types/test_unsigned",
)
"""The others call CUDA's headers, or have more kernels than PoCL builds in hours."""


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        on_opencl = hasattr(item, "callspec") and item.callspec.params.get("target") == "opencl"
        is_shared = on_opencl and item.get_closest_marker("pocl")
        return not is_shared or item.nodeid.removeprefix("tests/").startswith(ON_OPENCL_TOO)

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session", params=TARGETS)
def target(request):
    return request.param
