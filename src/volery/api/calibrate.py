"""`calibrate`."""

from pathlib import Path

from volery.support.validation import naming
from volery.tasks.follow.calibration import Calibration, calibrated
from volery.tasks.follow.flight_log import read_flight_log


def calibrate(log: str | Path) -> Calibration:
    """Fit a vehicle's lag, its sensors' noise and its radio's faults to a recorded flight.

    The log needs `t` and the `own_` columns. The result says which settings it could not give, and why.
    """
    flight = read_flight_log(Path(log), needs_leader=False)
    with naming(Path(log)):
        return calibrated(flight)
