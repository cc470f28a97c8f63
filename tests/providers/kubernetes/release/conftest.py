import pytest

from tests.support.releases import App


@pytest.fixture
def app(kconsole_ns, kubectl):
    return App(kconsole_ns, kubectl)


@pytest.fixture
def other_app(kconsole_ns, kubectl):
    return App(kconsole_ns, kubectl, "other")
