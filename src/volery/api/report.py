"""`report`."""

import shlex
import sys
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from volery.api.options import check_range, chosen_simulator
from volery.runs.experiment import EXPERIMENT_FILE
from volery.runs.folder import RunFolder
from volery.runs.plan import MAX_TRIALS
from volery.runs.record import RunRecord
from volery.runs.study import Study
from volery.runs.sweep import SWEEP_FILE
from volery.support.errors import InputError, Interrupted, suggestion


def report(
    folder: str | PathLike[str],
    *,
    on: str | Path | None = None,
    trials: int | None = None,
    formats: Sequence[str] = (),
    threads: int | None = None,
) -> Path:
    """Rewrite report.html and figures/ in the folder of a run or a sweep, finished or not. Returns the page.

    `on` is an experiment whose task the champion flies; a run of your own task needs it. `trials` fixes the
    size of the verdict. Figures are SVG, and also whatever `formats` names: "pdf" or "png".
    """
    from volery.reporting.figures import FORMATS
    from volery.reporting.run_page import write_run_report
    from volery.reporting.sweep_page import write_sweep_report

    path, formats = (
        Path(folder),
        [kind.lower() for kind in ([formats] if isinstance(formats, str) else formats)],
    )
    for kind in set(formats) - set(FORMATS):
        raise InputError(f"--format: {kind!r} is unknown. {suggestion(kind, FORMATS)}")
    if trials is not None:
        check_range("trials", trials, 1, MAX_TRIALS)
    if (path / SWEEP_FILE).exists():
        if trials is not None:
            raise InputError(
                f"--trials: {path} is a sweep, whose report compares the scores that its runs saved"
            )
        study = Study.read(path)
        study.write_tables()
        return write_sweep_report(study, formats)
    if not (path / EXPERIMENT_FILE).exists():
        problem = f"holds no {EXPERIMENT_FILE} or {SWEEP_FILE}" if path.is_dir() else "is no folder"
        raise InputError(f"{path}: {problem}; name the folder of a run or a sweep")
    RunFolder(path).stored_tables()
    record = RunRecord.read(path, on)
    with chosen_simulator([record.champion.task] if record.champion else [], threads=threads) as simulator:
        return write_run_report(record, simulator, on=on, trials=trials, formats=formats)


def closing_report(folder: Path, write: Callable[[], object]) -> None:
    """Write the report of work that is already saved. No fault in it may cost the caller the result."""
    again = shlex.join(["volery", "report", str(folder)])
    try:
        write()
    except KeyboardInterrupt:
        raise Interrupted(f"Finished and saved, but for the report. To write it: {again}") from None
    except Exception as error:
        print(
            f"volery: all is saved but the report ({type(error).__name__}: {error}). To try again: {again}",
            file=sys.stderr,
        )
