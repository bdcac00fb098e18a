import pytest
from hypothesis import HealthCheck, settings

from tests.support.releases import RELEASES, unpack
from tests.support.web import serving

# The same examples on every run, and no verdicts about speed.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The source tree of each earlier release."""
    return unpack(request.param, tmp_path_factory.mktemp("release"))
