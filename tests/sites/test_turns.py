import threading
import time

import numpy as np
import pytest

import volery
from volery.sites.turns import in_turns, stepping_aside
from volery.tasks.facade import trials


def test_threads_meet_only_where_they_step_aside():
    together, running, most = threading.Barrier(3, timeout=30), [], []

    def make(number):
        with stepping_aside():
            together.wait()
        running.append(number)
        time.sleep(0.002)
        most.append(len(running))
        running.remove(number)
        return number

    assert list(in_turns(make, 21, threads=3)) == list(range(21))
    assert max(most) == 1


def test_few_are_made_ahead_and_an_error_comes_in_its_place():
    begun = []

    def make(number):
        begun.append(number)
        with stepping_aside():
            return 1 / (5 - number)

    made = in_turns(make, 10_000, threads=4)
    assert [next(made) for _ in range(5)] == [1 / 5, 1 / 4, 1 / 3, 1 / 2, 1]
    with pytest.raises(ZeroDivisionError):
        next(made)
    assert len(begun) < 20


def test_threads_change_no_score_on_generated_buildings():
    def scores(threads):
        trials._generated.cache_clear()
        return volery.evaluate("builtin:facade", trials=14, threads=threads)[0].values

    np.testing.assert_equal(scores(3), scores(1))
