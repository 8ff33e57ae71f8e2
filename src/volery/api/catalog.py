"""`list` and `init`."""

from dataclasses import dataclass
from pathlib import Path

from volery.runs.controller import Controller
from volery.runs.experiment import Experiment, read_tables
from volery.runs.experiment_text import experiment_text
from volery.runs.layers import BUILTIN
from volery.support.files import read_toml
from volery.tasks import catalog


@dataclass(frozen=True)
class Catalog:
    """What ships with Volery: names, each with a line about it."""

    presets: dict[str, str]
    controllers: dict[str, str]

    def _repr_html_(self) -> str:
        from volery.reporting.notebook import shown
        from volery.reporting.tables import TextTable

        parts = (("Presets", self.presets), ("Built-in controllers", self.controllers))
        return shown(
            TextTable(title, ["name", "about"], [*names.items()], words=(0, 1)) for title, names in parts
        )


def list() -> Catalog:
    """The presets and the built-in controllers."""
    return Catalog(
        {name: read_toml(path).get("about", "") for name, path in catalog.presets().items()},
        {BUILTIN + name: Controller.load(BUILTIN + name).about for name in catalog.builtins()},
    )


def init(preset: str | Path) -> str:
    """A preset as a commented experiment file. Settings that keep their defaults are commented out."""
    return experiment_text(Experiment.load(preset), read_tables(preset))
