"""Keeps a tram out of a two-way lane while someone is in its way. It cannot dodge or reverse."""

from typing import Any

import numpy as np

from hetero_phasegen import Link
from hetero_tsc.graph import ControlGraph
from hetero_tsc.metrics import MODES
from hetero_tsc.traffic import Traffic

_HORIZON_M = 300.0  # a tram further off leaves time for a whole green to begin and end


class Tracks:
    """``entries`` are the movements that lead into a two-way lane, each with its link."""

    def __init__(self, graph: ControlGraph, entries: dict[int, Link]) -> None:
        self._entries = entries
        self._is_entry = np.zeros(len(graph.movements) + 1, bool)
        self._is_entry[list(entries)] = True

    @classmethod
    def of(cls, graph: ControlGraph) -> Tracks | None:
        """None if no signal guards a two-way lane, or the rule is off."""
        entries = {
            row: link for row, m in enumerate(graph.movements) for link in m.links if link.oncoming
        }
        return cls(graph, entries) if entries and graph.interlock else None

    def barred(self, traffic: Traffic) -> list[int]:
        """Entries that a tram is near, if the lane is taken, or will be from its other end."""
        is_near = self._is_entry.take(traffic.movement) & (traffic.distance <= _HORIZON_M)
        claims: dict[int, tuple[bool, float]] = {}  # by entry: is red, m to its first tram
        for index in (is_near & traffic.is_bus).nonzero()[0].tolist():
            if _is_tram(traffic.sumo, traffic.vehicles[index]):
                row = traffic.movement.item(index)
                claim = not traffic.has_green(row), traffic.distance.item(index)
                claims[row] = min(claim, claims.get(row, claim))
        taken = [row for row in claims if _is_taken(traffic.sumo, self._entries[row].oncoming)]
        free = sorted(claims.keys() - taken, key=claims.__getitem__)
        return taken + [
            row
            for place, row in enumerate(free)
            if any(self._entries[r].to_lane in self._entries[row].oncoming for r in free[:place])
        ]


def _is_taken(sumo: Any, lanes: tuple[str, ...]) -> bool:
    """A moving car gets out of the way. One that stands has found no room to."""
    return any(
        sumo.lane.getLastStepHaltingNumber(lane)
        or any(_is_tram(sumo, name) for name in sumo.lane.getLastStepVehicleIDs(lane))
        for lane in lanes
    )


def _is_tram(sumo: Any, name: str) -> bool:
    return MODES.get(sumo.vehicle.getVehicleClass(name)) == "rail"
