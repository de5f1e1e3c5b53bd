import pytest

from fus import Error
from fus.opencl_device import open_opencl_device


@pytest.fixture(
    params=[
        pytest.param("pocl", marks=pytest.mark.pocl),
        pytest.param("nvidia", marks=pytest.mark.gpu),
    ]
)
def driver(request, monkeypatch):
    """Chooses the device. PoCL's is chosen for every test that does not ask."""
    if request.param == "nvidia":
        monkeypatch.setenv("FUS_OPENCL_DEVICE", "NVIDIA")
        try:
            with open_opencl_device():
                pass
        except Error as error:
            pytest.skip(f"needs NVIDIA's OpenCL driver, and the headers: {error}")
    return request.param
