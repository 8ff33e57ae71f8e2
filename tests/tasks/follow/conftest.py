from functools import cache

import pytest

from tests.tasks.follow.firmware.crazyflies import build


@pytest.fixture(scope="session")
def crazyflie_app(tmp_path_factory):
    """Builds each controller's app once, since that takes seconds."""
    return cache(lambda controller: build(tmp_path_factory.mktemp("crazyflie"), controller))
