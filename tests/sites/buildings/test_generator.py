import math

import numpy as np

from volery.sites.buildings import generator


def test_a_building_is_the_same_whichever_way_python_sums(monkeypatch):
    """From 3.12 on, `sum` rounds as `math.fsum` nearly does."""

    def corners(total):
        monkeypatch.setattr(generator, "sum", total, raising=False)
        sites = [generator.generate_buildings(seed, 1.5) for seed in range(60)]
        return [wall.origin for site in sites for building in site.buildings for wall in building.walls]

    np.testing.assert_array_equal(corners(math.fsum), corners(lambda terms: np.cumsum(list(terms))[-1]))
