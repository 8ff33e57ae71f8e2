"""The interface of a controller in a continuous task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from volery.compiler.agent import TracedAgent
from volery.compiler.onboard import Onboard
from volery.search.base import Genomes, Space


class Policy(ABC):
    """Turns a drone's inputs into its outputs. It owns its genome, how that is flown, and how it is exported."""

    outputs: Mapping[str, int]
    """The size of each."""

    @abstractmethod
    def space(self) -> Space:
        """The genomes that it accepts."""

    def genes(self, genomes: Genomes) -> NDArray[np.floating]:
        """Each genome as the row of numbers that `act` reads through `me.genome`."""
        return genomes

    def begin(self, me: TracedAgent, briefing: Mapping[str, Any]) -> None:  # noqa: B027
        """Before the first tick, set up any memory. `briefing` is what the task's `brief` returns."""

    @abstractmethod
    def act(self, me: TracedAgent, inputs: Mapping[str, ca.SX]) -> Mapping[str, ca.SX]:
        """The outputs. Of `me` it may use only the genome and its own memory."""

    def memory(self, me: TracedAgent) -> ca.SX:
        """What it keeps from tick to tick. An episode that ends with NaN there is broken."""
        return ca.SX(0, 1)

    @abstractmethod
    def explain(self, genome: NDArray[Any]) -> str:
        """The controller in words."""

    @abstractmethod
    def exported(self, genome: NDArray[Any]) -> tuple[Onboard, NDArray[np.floating]]:
        """This one controller as equations for firmware, and the genes that they read."""
