"""Processor time and peak memory of loading a site, and the cost of asking the way on it.

python benchmarks/site.py [--cells 10000 100000]
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import shapely

from volery.engine.jit import jit
from volery.sites.airspace import is_clear, route
from volery.sites.loading import generated_site, load_site
from volery.sites.model import MAX_WAYPOINTS
from volery.support.errors import InputError
from volery.support.limits import MAX_CELLS
from volery.tasks.facade.settings import CleaningDrone

FIT = CleaningDrone().fit()
DRONES = 64


def write_towers(path, cells):
    """GeoJSON: round towers of 90 m, about 5,000 cells each."""
    angles = np.linspace(0, 2 * np.pi, 29) % (2 * np.pi)
    outline = 20.05 * np.column_stack([np.cos(angles), np.sin(angles)])
    return write_footprints(
        path, [(shapely.Polygon(outline + place), 90) for place in _lots(cells / 5_040, 70)]
    )


def write_town(path, cells):
    """GeoJSON: detached houses of mixed sizes and heights, about 150 cells each."""
    random = np.random.default_rng(0)
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    lots = _lots(cells / 149, 22)
    houses = [
        (shapely.Polygon(square * random.uniform(6, 13, 2) + place), random.uniform(4, 11)) for place in lots
    ]
    return write_footprints(path, houses)


def write_gabled_town(path, cells):
    """CityJSON at LoD 2: houses with pitched roofs, 132 cells each."""
    corners = np.array(
        [(0, 0, 0), (12, 0, 0), (12, 9, 0), (0, 9, 0), (0, 0, 6), (12, 0, 6), (12, 9, 6), (0, 9, 6)]
    )
    corners = np.vstack([corners, [(0, 4.5, 9), (12, 4.5, 9)]])
    faces = [
        (3, 2, 1, 0),
        (0, 1, 5, 4),
        (1, 2, 6, 9, 5),
        (2, 3, 7, 6),
        (3, 0, 4, 8, 7),
        (4, 5, 9, 8),
        (6, 7, 8, 9),
    ]
    lots = _lots(cells / 132, 22)
    objects = {}
    for number in range(len(lots)):
        shell = [[[10 * number + corner for corner in face]] for face in faces]
        objects[f"house {number}"] = {
            "type": "Building",
            "geometry": [{"type": "Solid", "lod": "2", "boundaries": [shell]}],
        }
    vertices = [vertex for x, y in lots for vertex in (corners + np.array([x, y, 0])).tolist()]
    path.write_text(
        json.dumps({"type": "CityJSON", "version": "1.0", "CityObjects": objects, "vertices": vertices})
    )
    return path


def _lots(count, pitch):
    count = max(round(count), 1)
    return pitch * np.column_stack(np.divmod(np.arange(count), int(np.ceil(np.sqrt(count)))))


def write_footprints(path, buildings):
    utm = np.array([500_000, 5_400_000])
    features = [
        {
            "type": "Feature",
            "properties": {"height": height},
            "geometry": shapely.transform(plan, lambda points: points + utm).__geo_interface__,
        }
        for plan, height in buildings
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


@jit(allocates=False)
def _ask(obstacles, starts, ends, radius, corners, routes):
    total = 0
    for n in range(len(starts)):
        a, b = (starts[n, 0], starts[n, 1], starts[n, 2]), (ends[n, 0], ends[n, 1], ends[n, 2])
        total += route(obstacles, a, b, corners) if routes else is_clear(obstacles, a, b, radius)
    return total


def _nanoseconds(group, starts, ends, routes):
    arguments = group.obstacles, starts, ends, FIT.clearance, np.empty((MAX_WAYPOINTS, 3)), routes
    _ask(*arguments)
    began = time.process_time()
    _ask(*arguments)
    return (time.process_time() - began) / len(starts) * 1e9


def measure(write, cells):
    """One row of the table. It runs in a process of its own, so that the peak memory is this site's."""
    with tempfile.TemporaryDirectory() as folder:
        load_site(write(Path(folder, "warm.json"), 1), FIT, drones=DRONES).groups[0].homeward()
        path = write(Path(folder, "site.json"), cells)
        began = time.process_time()
        try:
            site = load_site(path, FIT, drones=DRONES)
        except InputError:
            return f"{cells:>9,} refused in {time.process_time() - began:.2f} s"
        loaded = time.process_time()
    # A flight needs these for its time limit; `volery site` does not.
    for group in site.groups:
        group.homeward()
    loading, homing = loaded - began, time.process_time() - loaded
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    group = site.groups[0]
    seen = group.vantages.view.max(axis=1)
    clear = _nanoseconds(group, group.vantages.position, group.cells.position[seen], False)
    starts, ends = group.cells.gate[
        np.random.default_rng(0).integers(len(group.cells.gate), size=(2, 20_000))
    ]
    routed = _nanoseconds(group, starts, ends, True)
    count = sum(len(group.cells.share) for group in site.groups)
    return f"{count:>9,} {loading:8.3f} {homing:12.3f} {megabytes:8.0f} {clear:12.0f} {routed / 1000:10.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[10_000, 100_000, int(1.3 * MAX_CELLS)])
    sizes = parser.parse_args().cells
    generated_site(0, FIT, drones=8).groups[0].homeward()
    began = time.process_time()
    for number in range(100):
        generated_site(number, FIT, drones=8).groups[0].homeward()
    print(f"a generated site, with its ways home: {10 * (time.process_time() - began):.1f} ms\n")
    print("site             cells  load, s ways home, s peak, MB is_clear, ns  route, us")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for write in (write_towers, write_town, write_gabled_town):
            for cells in sizes:
                print(
                    f"{write.__name__.removeprefix('write_'):12} {pool.submit(measure, write, cells).result()}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
