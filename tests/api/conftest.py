import pytest
from array_kinds import ALL, open_kind


@pytest.fixture(params=ALL)
def kind(request):
    return open_kind(request.param)
