"""`calibrate`."""

from pathlib import Path

from volery.support.errors import InputError
from volery.support.tables import check_table_output, write_table
from volery.support.validation import naming
from volery.tasks.follow.calibration.fit import calibrated
from volery.tasks.follow.calibration.result import Calibration
from volery.tasks.follow.logs.reading import read_flight

_ERROR_COLUMNS = ("t", "error_vx", "error_vy")


def calibrate(
    log: str | Path,
    motion_capture: str | Path | None = None,
    *,
    drone: str | None = None,
    leader: str | None = None,
    out: str | Path | None = None,
) -> Calibration:
    """Fit a vehicle's lag, its sensors' errors and its radio's faults to a recorded flight.

    The result says which settings the log could not give, and what to record for them. Errors that wander need
    `motion_capture`. `drone` and `leader` are namespaces in a ROS bag. `out` is a CSV file for the velocity's errors,
    as `task.recorded_errors` takes them.
    """
    capture = None if motion_capture is None else Path(motion_capture)
    if out is not None:
        check_table_output(Path(out), _ERROR_COLUMNS, [Path(log), capture])
    flight = read_flight(Path(log), capture, drone, leader)
    with naming(Path(log)):
        calibration = calibrated(flight.log, flight.advice)
    calibration.notes += flight.notes
    if out is not None:
        if calibration.errors is None:
            raise InputError(
                f"--out {out}: the velocity's errors are unknown: {calibration.missing['velocity_wobble']}"
            )
        write_table(Path(out), _ERROR_COLUMNS, [calibration.errors])
    return calibration
