"""`env` and `parallel_env`: a task for other people's learners."""

from pathlib import Path
from typing import TYPE_CHECKING

from volery.api.options import check_extra, chosen_compute, swarm_task_of
from volery.learners.environment import Environment
from volery.runs.layers import Overrides
from volery.support.errors import InputError
from volery.support.limits import MAX_STEPPED_DRONES

if TYPE_CHECKING:
    from volery.learners.parallel_env import SwarmParallelEnv
    from volery.learners.vector_env import SwarmVectorEnv


def env(
    experiment: str | Path,
    envs: int = 1,
    *,
    settings: Overrides = None,
    reward: str | None = None,
    threads: int | None = None,
) -> "SwarmVectorEnv":
    """A Gymnasium `VectorEnv`, with a row for each controlled drone of each of `envs` episodes.

    An observation is what `sense` returns, joined, and an action what `control` would. The reward is the first
    score of `judge`, or the one that `reward` names, with the sign that makes more of it better.
    """
    check_extra("volery.env", "rl", "gymnasium")
    from volery.learners.vector_env import SwarmVectorEnv

    task = swarm_task_of(experiment, settings)
    most = MAX_STEPPED_DRONES // task.swarm_size()
    if not 1 <= envs <= most:
        raise InputError(f"envs: should be between 1 and {most:,}, not {envs:,}")
    return SwarmVectorEnv(Environment(task, envs, reward, chosen_compute(threads)))


def parallel_env(
    experiment: str | Path, *, settings: Overrides = None, reward: str | None = None
) -> "SwarmParallelEnv":
    """A PettingZoo `ParallelEnv` of one episode, with the observations, actions and rewards of `env`."""
    check_extra("volery.parallel_env", "rl", "pettingzoo")
    from volery.learners.parallel_env import SwarmParallelEnv

    task = swarm_task_of(experiment, settings)
    return SwarmParallelEnv(Environment(task, 1, reward, chosen_compute(1)), Path(experiment).stem)
