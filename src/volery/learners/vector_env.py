"""A task as a Gymnasium `VectorEnv`."""

from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from volery.compiler.machine import Floats
from volery.learners.action_bounds import joint_bounds
from volery.learners.environment import Environment, Flags, as_actions
from volery.support.errors import InputError


class SwarmVectorEnv(VectorEnv):
    """A row for each controlled drone of each episode: first those of episode 0, and so on.

    A drone that ends before its episode stays `terminated`, with no reward, until the step after the episode is
    over. So a learner that skips the step after a done, as next-step autoreset asks, skips all its idle steps.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.num_envs = environment.episodes * environment.drones
        self.roles = environment.roles
        """For each controlled role, what its observations and actions hold."""
        self.row_roles = np.tile(
            [role for role, x in self.roles.items() for _ in x.drones], environment.episodes
        )
        """The role of each row."""
        self.rewards_after_moving = environment.rewards_after_moving
        """False where an action is scored in the state that it was taken in."""

        self.single_action_space = Box(*joint_bounds([(x.low, x.high) for x in self.roles.values()]))
        self.single_observation_space = Box(-np.inf, np.inf, (environment.observation_size,))
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        if options:
            raise InputError(
                f"options: takes none, not {', '.join(map(repr, options))}; episodes reset themselves"
            )
        self._environment.reset(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Floats, Floats, Flags, Flags, dict[str, Any]]:
        environment = self._environment
        rows = as_actions(actions, (self.num_envs, environment.action_size), "actions")
        outcome = environment.step(rows.reshape(environment.episodes, environment.drones, -1))
        rewards, terminated, truncated, acted = (np.ravel(cast(Any, part)) for part in outcome)
        info = {"acted": acted, "_acted": np.ones(self.num_envs, bool)}
        return self._observations(), rewards, terminated, truncated, info

    def _observations(self) -> Floats:
        return self._environment.observations().reshape(self.num_envs, self._environment.observation_size)
