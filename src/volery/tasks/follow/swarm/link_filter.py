"""The filter of the link to the drone ahead: polar, like the single-link one, and with a drift between the two."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import rotation, wrapped
from volery.models.relative import Motion, first_pose
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.member import AssumedNoise

_SHORTEST_RANGE = 0.3
_TYPED_DOUBT, _RANGE_DOUBT, _TURNING_DOUBT, _DRIFT_DOUBT = 0.04, 0.04, 5e-5, 1e-3
"""Variances at a start: of a typed angle, the range, the gyros' biases and the drift."""


class Pose(NamedTuple):
    """Another drone as this one sees it."""

    range: ca.SX
    bearing: ca.SX
    heading: ca.SX
    bearing_variance: ca.SX

    @classmethod
    def at(cls, position: ca.SX, heading: ca.SX, variance: ca.SX | float) -> "Pose":
        distance = ca.fmax(ca.norm_2(position), _SHORTEST_RANGE)
        return cls(distance, ca.atan2(position[1], position[0]), heading, ca.SX(variance))


class Ranging(NamedTuple):
    """One step of a link."""

    own: Motion
    other: Motion
    range: ca.SX
    has_range: ca.SX
    silence: ca.SX
    noise: ca.SX
    """Of both drones' odometry together."""


class LinkFilter(AssumedNoise):
    """Range, bearing, heading, the gyros' bias and a drift, restarted by a linear filter that needs no first guess."""

    def track(self, board: Board, c: Constants, link: Ranging, restarts: ca.SX, start: Pose) -> Gaussian:
        dt = board.dt
        estimate = _at(Pose.at(*first_pose(board), _TYPED_DOUBT)).recalled(board)
        estimate = _at(start).where(restarts, estimate)

        def change(x: ca.SX, noise: ca.SX) -> ca.SX:
            distance, bearing, heading, turning, drift = x[0], x[1], x[2], x[3], x[4:]
            parting = rotation(bearing).T @ (
                rotation(heading) @ link.other.velocity - link.own.velocity + drift
            )
            return dt * (
                noise
                + ca.vertcat(
                    parting[0],
                    parting[1] / distance - link.own.yaw_rate,
                    link.other.yaw_rate - link.own.yaw_rate + turning,
                    0,
                    -c.drift_rate * drift,
                )
            )

        # The range's rate is not linear in the two angles, by about the square of their errors.
        curvature = c.curvature * (estimate.covariance[1, 1] + estimate.covariance[2, 2]) ** 2
        unheard = ca.fmin(link.silence, 3) ** 2
        drift = c.drift**2 + c.drift_per_speed**2 * ca.sumsqr(link.own.velocity)
        variances = ca.vertcat(
            c.along_variance * link.noise + c.wander_variance + curvature + unheard,
            (c.across_variance * link.noise + unheard) / estimate.mean[0] ** 2,
            c.gyro_variance * self.variance("yaw_rate_noise"),
            1e-6,
            *[2 / dt * c.drift_rate * drift] * 2,
        )
        estimate = estimate.predicted(change, ca.SX.zeros(6), variances)
        estimate = self.ranged(board, c, "link", estimate, link)

        distance, bearing, heading, *rest = estimate.mean.elements()
        mean = ca.vertcat(ca.fmax(distance, _SHORTEST_RANGE), wrapped(bearing), wrapped(heading), *rest)
        estimate = estimate._replace(mean=mean).or_else(_at(Pose.at(ca.SX([1, 0]), ca.SX(0), 1)))
        estimate.keep(board)
        return estimate

    def ranged(self, board: Board, c: Constants, name: str, estimate: Gaussian, link: Ranging) -> Gaussian:
        """Corrected by this step's range, if there is one. The range is the first state.

        One range that is far too long is a reflection, and counts for little. Two in a row that are far off mean that
        the link's error has jumped. The range then takes that up alone, and the bearing stays as it was.
        """
        miss = link.range - estimate.mean[0]
        last = board.recall(f"{name}_miss", 0)
        board.keep(f"{name}_miss", ca.if_else(link.has_range, miss, last))
        jump = (
            link.has_range
            * c.jump_variance
            * ca.fmin(ca.fmax(ca.fmin(miss * last, 2 * ca.fmin(miss**2, last**2)) - c.jump_threshold, 0), 1)
        )
        covariance = ca.SX(estimate.covariance)
        covariance[0, 0] += jump
        of_range = c.range_variance * self.variance("range_noise")
        usual = covariance[0, 0] + of_range
        surprise = miss**2 / usual * ca.if_else(miss > 0, 1 / c.long_gate**2, 0.1)
        return Gaussian(estimate.mean, covariance).corrected(
            lambda x: x[0], link.range, of_range + usual * ca.fmin(surprise, 100) ** 3, link.has_range
        )


def _at(pose: Pose) -> Gaussian:
    doubt = pose.bearing_variance
    variances = ca.vertcat(_RANGE_DOUBT, doubt, 1.5 * doubt, _TURNING_DOUBT, _DRIFT_DOUBT, _DRIFT_DOUBT)
    return Gaussian(ca.vertcat(*pose[:3], 0, 0, 0), ca.diag(variances))
