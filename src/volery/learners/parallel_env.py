"""A task as a PettingZoo `ParallelEnv`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from volery.compiler.machine import Floats
from volery.learners.environment import Environment, as_actions
from volery.support.errors import InputError, suggestion

_Infos = dict[str, dict[str, Any]]


class SwarmParallelEnv(ParallelEnv):
    """One episode. Its agents are the controlled drones, named ROLE_0, ROLE_1 and so on."""

    def __init__(self, environment: Environment, name: str) -> None:
        self._environment = environment
        self.metadata = {"name": name, "render_modes": []}
        self.render_mode = None
        self.roles = environment.roles
        """For each controlled role, what its observations and actions hold."""
        self.rewards_after_moving = environment.rewards_after_moving
        """False where an action is scored in the state that it was taken in."""

        self._layouts = {f"{role}_{n}": x for role, x in self.roles.items() for n in range(len(x.drones))}
        self._rows = {agent: row for row, agent in enumerate(self._layouts)}
        self.possible_agents = list(self._layouts)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: Box(-np.inf, np.inf, (layout.observation_size,)) for agent, layout in self._layouts.items()
        }
        self.action_spaces = {agent: Box(layout.low, layout.high) for agent, layout in self._layouts.items()}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Floats], _Infos]:
        self._environment.reset(seed)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Floats], dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Takes an action for each of `agents`. One for an agent that has ended is ignored."""
        if not self.agents:
            raise InputError("no episode is in progress; call reset")
        outcome = self._environment.step(self._joined(actions)[None])
        rewards, terminated, truncated = (
            {agent: values[self._rows[agent]] for agent in self.agents}
            for values in (part[0].tolist() for part in outcome[:3])
        )
        observations = self._observations()
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return observations, rewards, terminated, truncated, {agent: {} for agent in rewards}

    def render(self) -> None:
        """Draws nothing. `volery simulate` makes a replay of an imported policy."""

    def _joined(self, actions: Mapping[str, Any]) -> Floats:
        if not isinstance(actions, Mapping):
            raise InputError("actions: should be a dict with an action for each agent")
        for agent in actions.keys() - self._rows.keys():
            raise InputError(f"actions: {agent!r} is no agent. {suggestion(str(agent), self._rows)}")
        rows = np.zeros((len(self._rows), self._environment.action_size), np.float32)
        for agent in self.agents:
            if agent not in actions:
                raise InputError(f"actions: has none for {agent!r}")
            size = self._layouts[agent].action_size
            rows[self._rows[agent], :size] = as_actions(actions[agent], (size,), f"actions[{agent!r}]")
        return rows

    def _observations(self) -> dict[str, Floats]:
        (rows,) = self._environment.observations()
        return {
            agent: rows[self._rows[agent], : self._layouts[agent].observation_size] for agent in self.agents
        }
