import pytest

from support.adk_apps import Shop


@pytest.fixture(params=["plugin", "callbacks"])
def way(request):
    return request.param


@pytest.fixture
def shop():
    return Shop()
