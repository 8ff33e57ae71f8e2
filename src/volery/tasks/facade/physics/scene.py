"""A group of buildings, with the drones on their pads, as a scene."""

import numpy as np

from volery.deploy.physics.scene import Floats, Scene, prisms
from volery.models.quadrotor import ATTITUDE, BODY_SIZE, POSITION, Airframe
from volery.tasks.facade.records import SiteMap
from volery.tasks.facade.replay import SAMPLE_SECONDS
from volery.tasks.facade.settings import CleaningJob

_SURROUNDINGS = 100.0
"""Buildings further than this from the box round a group's places are left out, m."""
_FOUNDATION = 1.0
"""How far solids reach into the ground, m."""
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def facade_scene(job: CleaningJob, site_map: SiteMap, pads: Floats) -> Scene:
    """A pad is where a drone's centre rests. The ground is flat, and pads above it get a plinth."""
    airframe = Airframe(kind=job.vehicle, diameter=job.diameter)
    bodies = np.zeros((len(pads), BODY_SIZE))
    bodies[:, POSITION], bodies[:, ATTITUDE] = pads, (1, 0, 0, 0)
    places, feet = site_map.places["position"], pads[:, 2] - airframe.height / 2
    ground = min(feet.min(), places[:, 2].min() - airframe.height)
    raised = feet > ground
    plinths = prisms(pads[raised, None, :2] + _SQUARE * job.diameter / 2, ground - _FOUNDATION, feet[raised])
    solids = np.vstack([_buildings(site_map, np.vstack([places, pads]), ground - _FOUNDATION), plinths])
    return Scene(airframe, bodies, np.full(len(pads), job.lag), SAMPLE_SECONDS, ground, solids)


def _buildings(site_map: SiteMap, places: Floats, lowest: float) -> Floats:
    leaves = site_map.obstacles.tree[len(site_map.obstacles.tree) // 2 :]
    west, south, _ = places.min(axis=0) - _SURROUNDINGS
    east, north, _ = places.max(axis=0) + _SURROUNDINGS
    leaves = leaves[(leaves["east"] > west) & (leaves["west"] < east)]
    leaves = leaves[(leaves["north"] > south) & (leaves["south"] < north)]
    leaves = leaves[leaves["top"] > np.maximum(leaves["bottom"], lowest)]
    corners = np.stack([leaves["x"], leaves["y"]], axis=-1)
    return prisms(corners, np.maximum(leaves["bottom"], lowest), leaves["top"])
