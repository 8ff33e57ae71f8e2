import os
from importlib.util import find_spec

import pytest


@pytest.fixture(params=["mujoco", pytest.param("gazebo", marks=pytest.mark.gazebo)])
def simulator(request):
    if request.param == "mujoco":
        request.getfixturevalue("mujoco")
    return request.param


@pytest.fixture
def mujoco():
    if find_spec("mujoco") is None and not os.environ.get("CI"):
        pytest.skip('needs the extra "mujoco"')
    import mujoco

    return mujoco
