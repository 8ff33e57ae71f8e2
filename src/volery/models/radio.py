"""An ultra-wideband link: a message and a range from one drone to another, late, wrong or missing."""

import math
from typing import Any

import casadi as ca
from pydantic import Field

from volery.simulation.agent import Agent
from volery.support.settings import Settings


class Radio(Settings):
    range_noise: float = Field(default=0.0, ge=0)
    """The standard deviation of a measured range, m."""
    range_bias: float = Field(default=0.0, ge=0)
    """Standard deviation of each link's fixed error, m."""
    outlier_rate: float = Field(default=0.0, ge=0, le=1)
    """The share of ranges that are too long."""
    outlier_excess: tuple[float, float] = (0.5, 1.5)
    """By how much an outlier is too long, at least and at most, m."""
    radio_tick: float | None = Field(default=None, ge=0.001, le=10)
    """The time in which the next four are counted, s. If left out, the task's default `dt`, whatever `dt` is set to."""
    gap_rate: float = Field(default=0.0, ge=0, le=1)
    """The chance, at each radio tick outside a gap in the messages, that one starts."""
    longest_gap: int = Field(default=9, ge=1)
    """A gap lasts from 1 to this many radio ticks."""
    latency: int = Field(default=0, ge=0, le=200)
    """Radio ticks by which messages and ranges are late."""
    range_every: int = Field(default=1, ge=1)
    """Radio ticks from one range to the next. At 1, every message has one."""
    outage: float = Field(default=0.0, ge=0)
    """Seconds for which each link is silent, once in a trial."""

    @classmethod
    def from_format_1(cls, tables: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """It counted in the task's own ticks."""
        tables, usual = super().from_format_1(tables), cls._default_dt()
        if not cls._counts_ticks(tables) or all(table.get("dt", usual) == usual for table in tables):
            return tables
        return [table | {"radio_tick": table["dt"]} if "dt" in table else table for table in tables]

    @classmethod
    def _default_dt(cls) -> float | None:
        return getattr(cls.model_fields.get("dt"), "default", None)

    @classmethod
    def _counts_ticks(cls, tables: list[dict[str, Any]]) -> bool:
        brought = [
            {**options.get(str(table.get(choice)), {}), **table}
            for table in tables
            for choice, options in cls.bundles.items()
        ]
        return any(
            table.get("gap_rate") or table.get("latency") or table.get("range_every", 1) != 1
            for table in brought or tables
        )

    def connect(self, me: Agent, duration: float) -> None:
        me.range_bias = self.range_bias * me.normal("range_bias")
        me.gap_left = 0
        me.outage_start = me.uniform("outage_start", 0, max(duration - self.outage, 0))

    def receive(self, me: Agent, distance: ca.SX, message: ca.SX, dt: float) -> tuple[Any, ca.SX, ca.SX]:
        """Whether anything arrives this tick, the range (NaN if it has none), and the message."""
        measured = distance + me.range_bias + self.range_noise * me.normal("range")
        if self.outlier_rate:
            chance, size = me.uniform("outlier", size=2).elements()
            least, most = self.outlier_excess
            measured += ca.if_else(chance < self.outlier_rate, least + (most - least) * size, 0)
        if self.range_every > 1 and (every := self._ticks(self.range_every, dt)) > 1:
            measured = ca.if_else(ca.fmod(me.tick, every) == 0, measured, math.nan)
        latency = self.latency and self._ticks(self.latency, dt)
        late = me.delayed("radio", [measured, message], latency)

        received: Any = me.tick >= latency if latency else 1
        if self.gap_rate:
            gap_rate, longest_gap = self._gaps(dt)
            chance, size = me.uniform("gap", size=2).elements()
            starts = ca.logic_and(me.gap_left <= 0, chance < gap_rate)
            left = ca.if_else(starts, 1 + ca.floor(size * longest_gap), me.gap_left)
            received, me.gap_left = ca.logic_and(received, left <= 0), left - 1
        if self.outage:
            since = me.tick * dt - me.outage_start
            received = ca.logic_and(received, ca.logic_or(since < 0, since >= self.outage))
        # What does not arrive is zero, so that no controller can read it by mistake.
        arrived = ca.if_else(received, late, 0)
        return received, arrived[0], arrived[1:]

    def _ticks(self, radio_ticks: int, dt: float) -> int:
        return round(radio_ticks * (self.radio_tick or self._default_dt() or dt) / dt)

    def _gaps(self, dt: float) -> tuple[float, int]:
        """`gap_rate` and `longest_gap` in ticks of `dt`: the same share is lost, in gaps about as long."""
        longest = max(self._ticks(self.longest_gap + 1, dt) - 1, 1)
        lost, heard = self.gap_rate * (self.longest_gap + 1), (1 - self.gap_rate) * (longest + 1)
        return lost / (lost + heard), longest
