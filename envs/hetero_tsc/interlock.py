"""Keeps two close signals from locking each other.

Between signals a car length or two apart, each direction may have a turn across the other. If a
turner heads the queue in both, and both queues reach back into the junction behind, each stands
in the other's way, and no signal can free them. So turners are let in from one side at a time.
"""

from collections import defaultdict
from itertools import product

import numpy as np

from hetero_tsc.graph import ControlGraph
from hetero_tsc.traffic import Count, Traffic

SHORT_ROAD_M = 30.0
# A turner beyond both leaves time for a green to begin and end.
_HORIZON_M, _HORIZON_S = 100.0, 13.0
_DRAIN_S = 40.0  # for one side to leave the road
_RED_WAIT = int(Count.RED_WAIT)
_PRESENT = tuple(map(int, (Count.HALTED, Count.MOVING, Count.INSIDE_HALTED)))


_Side = list[int]  # one direction: its movements that cross the way into the other direction
_Turners = list[tuple[float, int]]  # m to the light before the road, and the movement there


class Interlocks:
    def __init__(self, graph: ControlGraph, pairs: list[tuple[_Side, _Side]]) -> None:
        self._graph, self._pairs = graph, pairs
        self._hand_over = max(graph.max_red - _DRAIN_S, graph.max_red / 2)  # s
        self._feeders = [
            [np.flatnonzero(graph.target == graph.source[side[0]]).tolist() for side in pair]
            for pair in pairs
        ]
        self._is_turn = np.zeros(len(graph.movements) + 1, bool)
        self._is_turn[[turn for pair in pairs for side in pair for turn in side]] = True

    @classmethod
    def of(cls, graph: ControlGraph) -> "Interlocks | None":
        """None if the graph has no such pair of signals, or the rule is off."""
        turns = _crossing_turns(graph) if graph.interlock else {}
        pairs = [
            (sorted(turns[a, b]), sorted(turns[b, a]))
            for a, b in turns
            if a < b and (b, a) in turns
        ]
        return cls(graph, pairs) if pairs else None

    def barred(self, traffic: Traffic, decision: int) -> list[int]:
        """The movements that would let someone in while the other side has the road."""
        is_near = traffic.distance <= np.maximum(_HORIZON_M, traffic.speed * _HORIZON_S)
        near = (is_near & self._is_turn.take(traffic.movement_after)).nonzero()[0]
        coming = defaultdict(list)  # by turn: distance, feeder
        columns = traffic.movement_after, traffic.distance, traffic.movement
        for turn, metres, feeder in zip(*(column.take(near).tolist() for column in columns)):
            if feeder < len(self._graph.movements):
                coming[turn].append((metres, feeder))
        barred: set[int] = set()
        for pair in self._pairs if coming else ():
            turners = [[t for turn in side for t in coming[turn]] for side in pair]
            if any(turners):
                for loser in self._losers(traffic, pair, turners, decision):
                    barred.update(feeder for _, feeder in turners[loser])
        halted_inside = traffic.counts[:, Count.INSIDE_HALTED].item
        for feeders in self._feeders:
            # A queue that reaches back into a junction can stop the other side's straight traffic
            # too, by way of the cross street. Then nobody at all may enter that side.
            overflows = [any(map(halted_inside, side)) for side in feeders]
            if overflows[0] != overflows[1]:
                barred.update(feeders[overflows[0]])
        return sorted(barred)

    def ways_out(self, traffic: Traffic) -> list[int]:
        """The turns at which someone waits to leave such a road."""
        return np.flatnonzero(self._is_turn[:-1] * traffic.counts[:, Count.HALTED]).tolist()

    def _losers(
        self, traffic: Traffic, pair: tuple[_Side, _Side], turners: list[_Turners], decision: int
    ) -> tuple[int, ...]:
        """The sides whose turners must wait."""
        claims = [_claim(traffic, side, found) for side, found in zip(pair, turners)]
        count = traffic.counts.item
        waits = [max((count(m, _RED_WAIT) for _, m in found), default=0) for found in turners]
        if max(waits) >= self._hand_over:
            # The maximum red will soon let that side in, so the other must have left by then.
            other = int(waits[0] >= waits[1])
            return (0, 1) if claims[other] < np.inf else (other,)
        if min(claims) == np.inf and not all(turners):
            return ()
        # With equal claims they take turns, so that both never start at once.
        return (decision % 2 if claims[0] == claims[1] else int(claims[0] < claims[1]),)


def _claim(traffic: Traffic, side: _Side, turners: _Turners) -> float:
    """How far (m) the side's first turner with a clear way is from the short road."""
    count = traffic.counts.item
    if any(count(turn, column) for turn in side for column in _PRESENT):
        return 0.0
    return min((m for m, feeder in turners if traffic.has_green(feeder)), default=np.inf)


def _crossing_turns(graph: ControlGraph) -> dict[tuple[int, int], set[int]]:
    """By pair of short LaneGroups, the turns out of the first across the way into the second."""
    is_short = [0 < group.length <= SHORT_ROAD_M for group in graph.lane_groups]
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
