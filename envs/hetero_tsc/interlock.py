"""Keeps two close signals from locking each other.

Between signals a car length or two apart, each direction may have a turn across the other. If a
turner heads the queue in both, and both queues reach back into the junction behind, each stands
in the other's way, and no signal can free them. So turners are let in from one side at a time.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph
from hetero_tsc.traffic import Count, Traffic

_SHORT_ROAD_M = 30.0
_HORIZON_M = 100.0  # a turner further off than this leaves time to end its green
_PRESENT = [Count.HALTED, Count.MOVING, Count.INSIDE_HALTED]
_GREEN = [Count.PROTECTED, Count.YIELDING]


@dataclass(frozen=True)
class _Side:
    """One direction of the short road."""

    turns: list[int]  # the movements out of it that cross the way into the other direction
    signals: set[tuple[str, int]]  # theirs
    feeders: list[int]  # the movements into it


class Interlocks:
    def __init__(self, graph: ControlGraph, pairs: list[tuple[_Side, _Side]]) -> None:
        self._graph, self._pairs = graph, pairs
        self._is_feeder = np.zeros(len(graph.movements) + 1, bool)
        self._is_feeder[[m for pair in pairs for side in pair for m in side.feeders]] = True

    @classmethod
    def of(cls, graph: ControlGraph) -> "Interlocks | None":
        """None if the graph has no such pair of signals, or the rule is off."""
        turns = _crossing_turns(graph) if graph.interlock else {}
        pairs = [
            (_side(graph, a, turns[a, b]), _side(graph, b, turns[b, a]))
            for a, b in turns
            if a < b and (b, a) in turns
        ]
        return cls(graph, pairs) if pairs else None

    def restrict(self, mask: NDArray[np.bool_], traffic: Traffic, decision: int) -> list[int]:
        """Take phases out of ``mask``, but never a junction's last. Returns the junctions."""
        graph, changed = self._graph, []
        for movement in sorted(self._barred(traffic, decision)):
            index = graph.movements[movement].junction
            junction, start = graph.junctions[index], graph.phase_starts[index]
            own = mask[start : start + len(junction.phases)]
            allowed = own & (junction.serves[:, movement - junction.movements.start] == 0)
            if allowed.any():
                own[:] = allowed
                changed.append(index)
        return changed

    def _barred(self, traffic: Traffic, decision: int) -> set[int]:
        """The movements that would let a turner in while the other side has the road."""
        coming = defaultdict(list)  # by the signal after next: distance, feeder
        is_near = self._is_feeder[traffic.movement] & (traffic.distance <= _HORIZON_M)
        for index in is_near.nonzero()[0].tolist():
            for light in traffic.sumo.vehicle.getNextTLS(traffic.vehicles[index])[1:2]:
                coming[light[:2]].append((traffic.distance[index], int(traffic.movement[index])))
        barred: set[int] = set()
        for pair in self._pairs:
            turners = [[t for signal in side.signals for t in coming[signal]] for side in pair]
            if any(turners):
                claims = [_claim(traffic, side, found) for side, found in zip(pair, turners)]
                if min(claims) < np.inf or all(turners):
                    # With equal claims they take turns, so that both never start at once.
                    loser = decision % 2 if claims[0] == claims[1] else int(claims[0] < claims[1])
                    barred.update(feeder for _, feeder in turners[loser])
        return barred


def _claim(traffic: Traffic, side: _Side, turners: list[tuple[float, int]]) -> float:
    """How far (m) the side's first turner with a clear way is from the short road."""
    if traffic.counts[side.turns][:, _PRESENT].any():
        return 0.0
    on_green = (metres for metres, feeder in turners if traffic.counts[feeder, _GREEN].any())
    return min(on_green, default=np.inf)


def _crossing_turns(graph: ControlGraph) -> dict[tuple[int, int], set[int]]:
    """By pair of short LaneGroups, the turns out of the first across the way into the second."""
    is_short = [0 < group.length <= _SHORT_ROAD_M for group in graph.lane_groups]
    found = defaultdict(set)
    for junction in graph.junctions:
        own = [(row, graph.movements[row]) for row in junction.movements]
        out = [(row, m) for row, m in own if is_short[m.source] and m.turn != "s"]
        for (row, turn), (_, feeder) in product(out, own):
            if (
                is_short[feeder.target]
                and feeder.source != turn.source
                and feeder.target != turn.target
            ):
                a, b = (list(map(junction.light.links.index, m.links)) for m in (turn, feeder))
                if junction.light.foes[np.ix_(a, b)].any():
                    found[turn.source, feeder.target].add(row)
    return found


def _side(graph: ControlGraph, road: int, turns: set[int]) -> _Side:
    movements = [graph.movements[row] for row in turns]
    signals = {(graph.ids[m.junction], link.signal) for m in movements for link in m.links}
    return _Side(sorted(turns), signals, np.flatnonzero(graph.target == road).tolist())
