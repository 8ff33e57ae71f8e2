"""The filter of the link to the drone ahead. It is polar, for the reason given in `models/polar_filter.py`."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.compiler.symbols import column
from volery.models.kalman import Gaussian
from volery.models.planar import rotation, wrapped
from volery.models.relative import Motion, first_pose
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.member import AssumedNoise
from volery.tasks.follow.swarm.odometry import USUAL_NOISE

_SHORTEST_RANGE = 0.3
"""m."""
_TYPED_DOUBT, _RANGE_DOUBT, _TURNING_DOUBT, _DRIFT_DOUBT, _EXCESS_DOUBT = 0.04, 0.04, 5e-5, 1e-3, 5e-3
"""Variances at a start: of a typed angle, and of the states of those names."""
_TURNING_VARIANCE = 1e-6
_LONGEST_SILENCE = 3.0
"""s. After it, the other drone might be flying in any direction, and no more than that."""


class State(NamedTuple):
    """The drone ahead, as this one sees it."""

    range: ca.SX
    bearing: ca.SX
    heading: ca.SX
    turning: ca.SX
    """The difference of the gyros' biases."""
    excess: ca.SX
    """By how much the link's ranges are too long just now."""
    drift: ca.SX
    """The velocity of the one against the other that their odometry misses."""

    @classmethod
    def unpacked(cls, x: ca.SX) -> "State":
        return cls._make([*x[:5].elements(), x[5:]])


class Pose(NamedTuple):
    """What a filter starts from."""

    range: ca.SX
    bearing: ca.SX
    heading: ca.SX
    bearing_variance: ca.SX

    @classmethod
    def at(cls, position: ca.SX, heading: ca.SX, variance: ca.SX | float) -> "Pose":
        distance = ca.fmax(ca.norm_2(position), _SHORTEST_RANGE)
        return cls(distance, ca.atan2(position[1], position[0]), heading, ca.SX(variance))

    @classmethod
    def typed(cls, board: Board) -> "Pose":
        return cls.at(*first_pose(board), _TYPED_DOUBT)


class Ranging(NamedTuple):
    """One step of a link."""

    own: Motion
    other: Motion
    range: ca.SX
    has_range: ca.SX
    silence: ca.SX
    noise: ca.SX
    """Of both drones' odometry together."""

    @property
    def unheard(self) -> ca.SX:
        """The variance that the silence adds to the other's velocity."""
        return ca.fmin(self.silence, _LONGEST_SILENCE) ** 2


class LinkFilter(AssumedNoise):
    """Range, bearing, heading and three errors, started and watched by a linear filter that needs no first guess."""

    def track(
        self, board: Board, c: Constants, link: Ranging, restarts: ca.SX, start: Pose, doubt: ca.SX
    ) -> Gaussian:
        """`doubt`, from 0 to 1, opens it to a new bearing."""
        dt = board.dt
        estimate = _at(start).where(restarts, _at(Pose.typed(board)).recalled(board))

        def change(values: ca.SX, noise: ca.SX) -> ca.SX:
            x = State.unpacked(values)
            parting = rotation(x.heading) @ link.other.velocity - link.own.velocity + x.drift
            along, across = (rotation(x.bearing).T @ parting).elements()
            rates = State(
                along,
                across / x.range - link.own.yaw_rate,
                link.other.yaw_rate - link.own.yaw_rate + x.turning,
                ca.SX(0),
                -c.excess_rate * x.excess,
                -c.drift_rate * x.drift,
            )
            return dt * (column(rates) + noise)

        last, covariance = State.unpacked(estimate.mean), estimate.covariance
        # The range's rate is not linear in the two angles, by about the square of their errors.
        curvature = c.curvature * (covariance[1, 1] + covariance[2, 2]) ** 2
        drift = c.drift**2 + c.drift_per_speed**2 * ca.sumsqr(link.own.velocity)
        drift *= ca.fmin(link.noise / (2 * USUAL_NOISE), 1) ** c.noise_drift
        variances = State(
            c.along_variance * link.noise + curvature + link.unheard,
            (c.across_variance * link.noise + link.unheard) / last.range**2 + c.bearing_doubt * doubt,
            c.gyro_variance * self.variance("yaw_rate_noise") + c.heading_doubt * doubt,
            ca.SX(_TURNING_VARIANCE),
            c.wander_variance + c.excess_variance * last.excess**2,
            2 / dt * c.drift_rate * drift * ca.SX.ones(2),
        )
        estimate = estimate.predicted(change, ca.SX.zeros(7), column(variances))
        estimate = self.ranged(board, c, "link", estimate, link, excess=State._fields.index("excess"))

        x = State.unpacked(estimate.mean)
        # Past what an obstacle can add, the drones really have drawn apart.
        excess = ca.fmin(x.excess, c.largest_excess)
        distance = ca.fmax(x.range + x.excess - excess, _SHORTEST_RANGE)
        x = x._replace(range=distance, bearing=wrapped(x.bearing), heading=wrapped(x.heading), excess=excess)
        estimate = estimate._replace(mean=column(x)).or_else(_at(Pose.at(ca.SX([1, 0]), ca.SX(0), 1)))
        estimate.keep(board)
        return estimate

    def ranged(
        self, board: Board, c: Constants, name: str, estimate: Gaussian, link: Ranging, excess: int = 0
    ) -> Gaussian:
        """Corrected by this step's range, if there is one. That reads the first state, plus the state `excess`.

        One range that is far too long is a reflection, and counts for little. Two in a row that are far off mean that
        the link's error has jumped. The state `excess` then takes that up alone, and the bearing stays as it was.
        """
        states = sorted({0, excess})
        miss = link.range - ca.sum1(estimate.mean[states])
        last = board.recall(f"{name}_miss", 0)
        board.keep(f"{name}_miss", ca.if_else(link.has_range, miss, last))
        both = ca.fmin(miss * last, 2 * ca.fmin(miss**2, last**2))
        covariance = ca.SX(estimate.covariance)
        jump = ca.fmin(ca.fmax(both - c.jump_threshold, 0), 1)
        covariance[excess, excess] += link.has_range * c.jump_variance * jump

        of_range = c.range_variance * self.variance("range_noise")
        usual = ca.sum1(ca.sum2(covariance[states, states])) + of_range
        surprise = ca.fmin(miss**2 / usual / ca.if_else(miss > 0, c.long_gate, c.short_gate) ** 2, 100)
        return Gaussian(estimate.mean, covariance).corrected(
            lambda x: ca.sum1(x[states]), link.range, of_range + usual * surprise**3, link.has_range
        )


def _at(pose: Pose) -> Gaussian:
    doubt = pose.bearing_variance
    variances = [_RANGE_DOUBT, doubt, 1.5 * doubt, _TURNING_DOUBT, _EXCESS_DOUBT, _DRIFT_DOUBT, _DRIFT_DOUBT]
    return Gaussian(ca.vertcat(*pose[:3], 0, 0, 0, 0), ca.diag(column(variances)))
