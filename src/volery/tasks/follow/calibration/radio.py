"""The errors of the ranges, and the gaps in the messages."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.ndimage import median_filter

from volery.tasks.follow.calibration.result import Calibration
from volery.tasks.follow.calibration.scatter import FEWEST_SAMPLES, OUTLIER, SLOWEST_SAMPLING, scatter
from volery.tasks.follow.calibration.wander import Wander, fitted_wander
from volery.tasks.follow.flight_log import LEADER, TICK, TRUTH, FlightLog, Floats, fresh

_NOISE = ("range_noise", "outlier_rate")
_WANDER = ("range_wander", "range_wander_time")
_NO_TRUTH = "they need the leader's true place; give motion capture of both drones as a second file"
_LEAST_OUTLIER = 0.25
"""m. A smaller excess is noise, however quiet the other ranges are."""
_JITTER = 0.15
"""Ticks by which the spacing of the ranges may pass a whole number before it is rounded up."""
_OUTAGE = 1.0
"""A silence of this many seconds is an outage, and a shorter one a gap."""


def fit_ranges(calibration: Calibration, log: FlightLog, advice: Mapping[str, str]) -> None:
    usable = np.flatnonzero(log["range"] > 0) if "range" in log else np.zeros(0, int)
    if len(usable) < FEWEST_SAMPLES:
        why = f"the log has {len(usable)} ranges, and {FEWEST_SAMPLES} are needed"
        names = (*_NOISE, "range_every", "antenna_bias", *_WANDER)
        calibration.lack(names, why if "range" in log else f"the log has no ranges; {advice['range']}")
        return
    t, ranges = log["t"][usable], log["range"][usable]
    spacing = float(np.median(np.diff(t)))
    errors = ranges - (np.hypot(*(log[name][usable] for name in TRUTH[:2])) if TRUTH[0] in log else np.nan)
    if (known := np.isfinite(errors)).sum() >= FEWEST_SAMPLES:
        t, errors = t[known], errors[known]
        sound = _fit_outliers(calibration, t, errors)
        bias = float(np.mean(errors[sound]))
        usual = Wander(*(calibration.usual[name] for name in _WANDER))
        noise, (wander,) = fitted_wander(t[sound], errors[sound, None] - bias, [usual])
        if spacing <= SLOWEST_SAMPLING:
            calibration.add("range_noise", noise, "m")
        else:
            calibration.add_least("range_noise", noise, "m", "ranges so far apart may be means of several")
        calibration.add("range_wander", wander.size, "m, the most that the log allows")
        calibration.add("range_wander_time", wander.time, "s")
        # A pair's bias is the sum of its two antennas'.
        why = f"this is one pair of a fleet, whose ranges are off by {bias:+.2g} m"
        calibration.add_least("antenna_bias", abs(bias) / math.sqrt(2), "m", why)
    else:
        if spacing <= SLOWEST_SAMPLING:
            sound = _fit_outliers(calibration, t, ranges)
            calibration.add("range_noise", scatter(t[sound], ranges[sound], order=2), "m")
        else:
            calibration.lack(_NOISE, _NO_TRUTH)
        calibration.lack(("antenna_bias", *_WANDER), _NO_TRUTH)
    ticks = max(spacing, _mean_spacing(log, usable)) / TICK
    calibration.add("range_every", max(1, math.ceil(ticks - _JITTER)), "ticks between ranges")


def _mean_spacing(log: FlightLog, ranged: np.ndarray) -> float:
    """Seconds of messages for each range. A range takes three frames, so more ranges are lost than messages."""
    heard = np.isfinite(log.get(LEADER[0], log["t"])[ranged[0] : ranged[-1]])
    return float(heard.sum() * np.median(np.diff(log["t"])) / (len(ranged) - 1))


def _fit_outliers(calibration: Calibration, t: Floats, values: Floats) -> np.ndarray:
    """Returns which values are not too long."""
    excess = values - median_filter(values, 9, mode="mirror")
    too_long = excess > max(OUTLIER * scatter(t, values, order=2), _LEAST_OUTLIER)
    calibration.add(
        "outlier_rate", _likely_at_most(too_long.sum(), len(t)), f"{too_long.sum()} of {len(t)} ranges"
    )
    return ~too_long


def _likely_at_most(count: int, chances: float) -> float:
    """A rate, one standard error above that seen. To have seen none is not to know that there are none."""
    return min(1.0, (count + math.sqrt(count + 1)) / chances)


def fit_gaps(calibration: Calibration, log: FlightLog) -> None:
    messages = np.array([log[name] for name in LEADER if name in log])
    # A logger may repeat the last message while none comes.
    heard = np.flatnonzero(np.isfinite(messages).all(axis=0)) if len(messages) else np.zeros(0, int)
    heard = heard[fresh(*messages[:, heard])] if len(heard) else heard
    if len(heard) < FEWEST_SAMPLES or "relayed" in log:
        why = "the log has too few of the leader's messages; give a follower's log from `volery fly`"
        calibration.lack(("gap_rate",), why)
        return
    # A stretch that the logger itself skipped says nothing about the radio.
    steps = np.diff(log["t"])
    usual_step = float(np.median(steps))
    waits = np.diff(np.concatenate([[0], np.cumsum(np.minimum(steps, 1.5 * usual_step))])[heard])
    ticks = np.round(waits[np.diff(heard) > 1] / TICK) - max(1, round(usual_step / TICK))
    gaps, outages = ticks[(ticks >= 1) & (ticks < _OUTAGE / TICK)], ticks[ticks >= _OUTAGE / TICK]
    rate = _likely_at_most(len(gaps), max(waits.sum() / TICK - gaps.sum() - outages.sum() + len(gaps), 1))
    if usual_step > 1.5 * TICK:
        calibration.add_least("gap_rate", rate, "for each tick", "rows this far apart miss the short gaps")
    else:
        calibration.add("gap_rate", rate, f"for each tick; {len(gaps)} gaps in the messages")
    if len(gaps):
        calibration.add("longest_gap", round(2 * gaps.mean() - 1), "ticks, for the same mean length")
    if len(outages):
        calibration.add("outage", outages.max() * TICK, "s, the longest silence")
