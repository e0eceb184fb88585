"""Keeps a short road without signals from locking, where vehicles turn round at both its ends.

If a turner heads the queue each way, and both directions are full, neither has room to turn. The
signals before the road can hold back the second turner, or those who would fill it.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hetero_phasegen import Net
from hetero_tsc.graph import ControlGraph
from hetero_tsc.short_roads import SHORT_ROAD_M
from hetero_tsc.traffic import Traffic

_RANGE_M = 300.0  # whoever is further off comes after those at the road have left it
_MEMORY_S = 120.0  # for so long after a turner, the next is expected at that end
_HORIZON_M = 200.0  # from its light: time for a green that begins now to last its minimum and end


def trap_turns(net: Net) -> set[tuple[str, str]]:
    """The turns, as pairs of edges, at the two ends of each such road."""
    turns = {
        (turn.from_edge, turn.to_edge)
        for turn in net.turns
        if turn.is_turnaround and not turn.light
        if net.edges[turn.from_edge].length <= SHORT_ROAD_M
    }
    return {turn for turn in turns if turn[::-1] in turns}


class _Visit(NamedTuple):
    edge: str  # one direction of such a road
    turns_round: bool
    can_be_held: bool  # the vehicle has a light to pass first


class Traps:
    def __init__(self, graph: ControlGraph, net: Net, turns: set[tuple[str, str]]) -> None:
        self._edges, self._opposite = net.edges, dict(turns)
        self._lit = {(turn.from_edge, turn.to_edge) for turn in net.turns if turn.light}
        self._movements = len(graph.movements)

    @classmethod
    def of(cls, graph: ControlGraph, net: Net) -> Traps | None:
        """None if the network has no such road, or the rule is off."""
        return cls(graph, net, turns) if graph.interlock and (turns := trap_turns(net)) else None

    def barred(self, traffic: Traffic) -> list[int]:
        """The movements of those who would complete a lock."""
        if not (turners := traffic.turns_round.nonzero()[0].tolist()):
            return []
        visits = cache(lambda index: list(self._visits(traffic, index)))
        claimed = {
            v.edge for i in turners for v in visits(i) if v.turns_round and not v.can_be_held
        }
        # Where turners come to the other end too, the next may set off too late to be seen.
        now, last_claims = traffic.sumo.simulation.getTime(), traffic.memory.setdefault(self, {})
        last_claims.update(dict.fromkeys(claimed, now))
        contested = {
            e for e in claimed if now - last_claims.get(self._opposite[e], -np.inf) < _MEMORY_S
        }
        is_near = (traffic.distance <= _HORIZON_M) & (traffic.movement < self._movements)
        near = (is_near if contested else is_near & traffic.turns_round).nonzero()[0]
        barred = []
        for index in sorted(near.tolist(), key=partial(_precedence, traffic)):
            for edge, turns_round, can_be_held in visits(index):
                is_opposed = edge in contested or (turns_round and self._opposite[edge] in claimed)
                if can_be_held and is_opposed:
                    barred.append(traffic.movement.item(index))
                elif turns_round:
                    claimed.add(edge)
        return barred

    def _visits(self, traffic: Traffic, index: int) -> Iterator[_Visit]:
        """To such roads, from where the vehicle is until its second light."""
        vehicle, name = traffic.sumo.vehicle, traffic.vehicles[index]
        route = vehicle.getRoute(name)[vehicle.getRouteIndex(name) :]
        is_past_line = vehicle.getLaneID(name).startswith(":")
        lights, metres = 0, 0.0 if is_past_line else -vehicle.getLanePosition(name)
        for step, (edge, onward) in enumerate(pairwise(route)):
            if edge in self._opposite:
                yield _Visit(edge, onward == self._opposite[edge], lights > 0)
            if step or not is_past_line:
                lights += (edge, onward) in self._lit
                metres += self._edges[edge].length if edge in self._edges else 0  # a footway
            if lights > 1 or metres > _RANGE_M:
                return


def _precedence(traffic: Traffic, index: int) -> tuple[bool, float]:
    """Those with green first, and then the nearest."""
    return not traffic.has_green(traffic.movement.item(index)), traffic.distance.item(index)
