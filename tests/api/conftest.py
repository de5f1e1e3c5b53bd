from contextlib import nullcontext

import pytest
from array_kinds import ALL, need, open_kind


@pytest.fixture(params=ALL)
def kind(request):
    """With JAX's 64-bit types on, which tests of their own turn off."""
    kind = open_kind(request.param)
    with need("jax").enable_x64(True) if request.param.startswith("jax") else nullcontext():
        yield kind
