"""Keeps what was written for single-link followers working, now that `follow` is a swarm."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import model_validator

from volery.support.settings import Settings
from volery.tasks.follow.swarm.controller import Swarm


def _swarm_in(table: Any) -> Mapping[str, Any]:
    """The table's controller, if that is our swarm."""
    controller = table.get("controller") if isinstance(table, Mapping) else None
    return controller if isinstance(controller, Mapping) and controller.get("kind") == "swarm" else {}


class Compatibility(Settings):
    @classmethod
    def from_format_1(cls, tables: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The conditions were `field` by default, unless a subclass chose others."""
        task, *changes = tables
        if cls.model_fields["conditions"].default == "measured":
            task = {"conditions": "field"} | task
        return super().from_format_1([task, *changes])

    @classmethod
    def normalised(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        """A subclass with a follower of its own can extend the preset `follow`, and leaves out its swarm."""
        table, annotation = super().normalised(table), cls.model_fields["controller"].annotation
        kinds = get_args(annotation) or [annotation]
        if _swarm_in(table) and not any(isinstance(kind, type) and issubclass(kind, Swarm) for kind in kinds):
            del table["controller"]
        return table

    @model_validator(mode="before")
    @classmethod
    def _swarm_keeps_its_filter(cls, given: Any) -> Any:
        if isinstance(chosen := _swarm_in(given).get("filter"), Mapping) and "kind" in chosen:
            raise ValueError(
                "controller.filter.kind chooses a single-link follower's filter, and a swarm has its own; "
                "start from the preset follow-link, or choose another task.controller.kind"
            )
        return given
