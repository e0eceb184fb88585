"""Keeps two close signals from locking each other.

Between signals a car length or two apart, each direction may have a turn across the other. If a
turner heads the queue in both, and both queues reach back into the junction behind, each stands
in the other's way, and no signal can free them. So while neither side has room for all who are
near, turners are let in from one side at a time. On a tight road, so are those who turn into it
across the other direction's way out, and while one side has a turner, nobody enters the other.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph
from hetero_tsc.room import Room, Shares
from hetero_tsc.short_roads import Coming, Side, Turners, opposed_sides
from hetero_tsc.traffic import Count, Traffic

# A turner beyond both leaves time for a green to begin and end.
_HORIZON_M, _HORIZON_S = 100.0, 13.0
_DRAIN_S = 40.0  # for one side to leave the road
_HALTED, _INSIDE, _RED_WAIT = map(int, (Count.HALTED, Count.INSIDE, Count.RED_WAIT))
_PRESENT = tuple(map(int, (Count.HALTED, Count.MOVING, Count.INSIDE_HALTED)))


class Orders(NamedTuple):
    barred: list[int]  # movements that would let someone in while the other side has the road
    urged: list[int]  # movements to serve now, so that the road changes hands in time


class Interlocks:
    def __init__(self, graph: ControlGraph, pairs: list[tuple[Side, Side]]) -> None:
        self._graph, self._pairs = graph, pairs
        self._room = Room(graph, (side.group for pair in pairs for side in pair))
        self._hand_over = max(graph.max_red - _DRAIN_S, graph.max_red / 2)  # s
        self._turns_in, self._turns_out = np.zeros((2, len(graph.movements) + 1), bool)
        for side in (side for pair in pairs for side in pair):
            self._turns_in[side.turns_in] = self._turns_out[side.turns_out] = True

    @classmethod
    def of(cls, graph: ControlGraph) -> Interlocks | None:
        """None if the graph has no such pair of signals, or the rule is off."""
        pairs = opposed_sides(graph) if graph.interlock else []
        return cls(graph, pairs) if pairs else None

    def orders(self, traffic: Traffic, decision: int) -> Orders:
        is_near = traffic.distance <= np.maximum(_HORIZON_M, traffic.speed * _HORIZON_S)
        taken = self._room.taken(traffic)
        needed = taken + self._room.wanted(traffic, is_near)
        if not (pairs := [p for p in self._pairs if all(side.is_full(needed) for side in p)]):
            return Orders([], [])
        coming = self._coming(traffic, is_near)
        barred: set[int] = set()
        urged: list[int] = []
        halted_inside = traffic.counts[:, Count.INSIDE_HALTED].item
        for pair in pairs:
            orders = self._settle(traffic, pair, coming, taken, decision)
            barred.update(orders.barred)
            urged += orders.urged
            # A queue that reaches back into a junction can stop the other side's straight traffic
            # too, by way of the cross street. Then nobody at all may enter that side.
            overflows = [any(map(halted_inside, side.ways_in)) for side in pair]
            if overflows[0] != overflows[1]:
                barred.update(pair[overflows[0]].ways_in)
        return Orders(sorted(barred), [m for m in urged if m not in barred])

    def ways_out(self, traffic: Traffic) -> list[int]:
        """The turns at which someone waits to leave such a road."""
        return np.flatnonzero(self._turns_out[:-1] * traffic.counts[:, Count.HALTED]).tolist()

    def _coming(self, traffic: Traffic, is_near: NDArray[np.bool_]) -> Coming:
        is_turner = self._turns_out.take(traffic.movement_after)
        is_turner |= self._turns_in.take(traffic.movement)
        near = (is_near & is_turner).nonzero()[0]
        coming = defaultdict(list)
        columns = traffic.movement, traffic.distance, traffic.movement_after
        for way_in, metres, way_out in zip(*(column.take(near).tolist() for column in columns)):
            coming[way_in].append((metres, way_out))
        return coming

    def _settle(
        self,
        traffic: Traffic,
        pair: tuple[Side, Side],
        coming: Coming,
        taken: Shares,
        decision: int,
    ) -> Orders:
        """Which side has the road."""
        turners = [side.turners(coming) for side in pair]
        claims = [_claim(traffic, side, found) for side, found in zip(pair, turners)]
        if max(claims) == 0:  # both came while there was room, so the emptier side must stay so
            emptier, fuller = sorted(pair, key=lambda side: taken.item(side.group))
            return Orders(emptier.ways_in, _leaving(traffic, fuller))
        ways = [[way_in for _, way_in in found] for found in turners]
        count = traffic.counts.item
        waits = [(count(m, _RED_WAIT), side, m) for side in (0, 1) for m in ways[side]]
        wait, side, way_in = max(waits, default=(0, 0, 0))
        urged = []
        if wait >= self._hand_over:
            # The maximum red will soon let that side in, so the other must have left by then.
            # And it must not dawdle, since the other's maximum red may follow.
            loser, urged = 1 - side, [way_in]
            if claims[loser] < np.inf:
                return Orders(ways[0] + ways[1], _leaving(traffic, pair[loser]))
        elif min(claims) == np.inf and not all(turners):
            return Orders([], [])
        else:  # with equal claims they take turns, so that both never start at once
            loser = decision % 2 if claims[0] == claims[1] else int(claims[0] < claims[1])
        is_shut = pair[loser].is_tight and claims[1 - loser] < np.inf
        return Orders(pair[loser].ways_in if is_shut else ways[loser], urged)


def _leaving(traffic: Traffic, side: Side) -> list[int]:
    return [way_out for way_out in side.ways_out if traffic.counts.item(way_out, _HALTED)]


def _claim(traffic: Traffic, side: Side, turners: Turners) -> float:
    """How far (m) the side's first turner with a clear way is from the short road."""
    count = traffic.counts.item
    is_there = any(count(turn, column) for turn in side.turns_out for column in _PRESENT)
    if is_there or any(count(turn, _INSIDE) for turn in side.turns_in):
        return 0.0
    return min((m for m, way_in in turners if traffic.has_green(way_in)), default=np.inf)
