import pytest


@pytest.fixture(params=["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def cuda_target(request):
    """The targets that have lanes, blocks and shared memory."""
    return request.param
