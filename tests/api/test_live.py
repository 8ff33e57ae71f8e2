import numpy as np
import pytest

import volery

FLIGHT = {"trial": 3, "seed": 5, "settings": {"task.duration": 2}}


def test_left_alone_it_ends_where_simulate_does():
    episode = volery.live("builtin:follow-link", "position", **FLIGHT)
    while not episode.over:
        episode.tick()
    last = volery.simulate("builtin:follow-link", **FLIGHT).positions[-1, :, :2]
    np.testing.assert_array_equal(episode["position"], last)


def test_mistakes_are_named():
    with pytest.raises(volery.InputError, match="Did you mean 'position'"):
        volery.live("builtin:follow-link", ["positon"], **FLIGHT)
    with pytest.raises(volery.InputError, match="'velocity' was not opened"):
        volery.live("builtin:follow-link", ["position"], **FLIGHT)["velocity"]
    with pytest.raises(volery.InputError, match="is a program"):
        volery.live("builtin:greedy", ["position"])
