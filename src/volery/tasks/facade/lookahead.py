"""Where each scenario has its own building, other threads lay out the next while this one is flown."""

from collections.abc import Iterator

from volery.engine.compute import Compute
from volery.simulation.scenarios import Scenarios
from volery.sites.turns import in_turns
from volery.tasks.facade.settings import CleaningJob, FacadeController
from volery.tasks.facade.trials import Trials, prepare


def prepare_ahead(
    job: CleaningJob, controller: FacadeController, scenarios: Scenarios, compute: Compute
) -> Iterator[tuple[slice, Trials]]:
    """What `prepare` yields."""
    if job.site is not None or job.scene != "generated" or min(compute.threads, len(scenarios)) == 1:
        return prepare(job, controller, scenarios)

    def prepared(number: int) -> tuple[slice, Trials]:
        part = slice(number, number + 1)
        ((_, trials),) = prepare(job, controller, scenarios[part])
        trials.time_limits()  # It finds the routes home, which are kept.
        return part, trials

    return in_turns(prepared, len(scenarios), compute.threads)
