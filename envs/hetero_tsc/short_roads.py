"""Short roads between signals, and the movements by which one direction blocks the other."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

from hetero_tsc.graph import ControlGraph
from hetero_tsc.room import Shares

SHORT_ROAD_M = 30.0
_TIGHT_ROAD_M = 10.0  # a second car, or a lorry, reaches back into the junction

type Coming = dict[int, list[tuple[float, int]]]  # by next movement: m to it, and the one after
type Turners = list[tuple[float, int]]  # m to the light before the road, and the movement there
_Crossings = dict[tuple[int, int], list[tuple[int, int]]]


@dataclass(frozen=True)
class Side:
    """One direction of a short road, by its movements."""

    group: int  # its LaneGroup
    is_tight: bool
    ways_in: list[int]
    ways_out: list[int]
    turns_in: list[int]  # across the other direction's straight way out; none unless it is tight
    turns_out: list[int]  # across a way into the other direction

    def is_full(self, needed: Shares) -> bool:
        """A tight road has none to spare, in case a second vehicle turns up too late to be held."""
        return needed.item(self.group) > (0 if self.is_tight else 1)

    def turners(self, coming: Coming) -> Turners:
        return [
            (metres, way_in)
            for way_in in self.ways_in
            for metres, way_out in coming.get(way_in, ())
            if way_in in self.turns_in or way_out in self.turns_out
        ]


def opposed_sides(graph: ControlGraph) -> list[tuple[Side, Side]]:
    """The roads that can lock."""
    crossings = _crossings(graph)
    pairs = [
        (_side(graph, crossings, a, b), _side(graph, crossings, b, a))
        for a, b in crossings
        if a < b and (b, a) in crossings
    ]
    return [pair for pair in pairs if all(side.turns_in or side.turns_out for side in pair)]


def _crossings(graph: ControlGraph) -> _Crossings:
    """By pair of short LaneGroups: ways out of the first and into the second that cross."""
    is_short = [0 < group.length <= SHORT_ROAD_M for group in graph.lane_groups]
    found = defaultdict(list)
    for junction in graph.junctions:
        own = [(row, graph.movements[row]) for row in junction.movements]
        outs = [(row, m) for row, m in own if is_short[m.source]]
        ins = [(row, m) for row, m in own if is_short[m.target]]
        for (way_out, out), (way_in, into) in product(outs, ins):
            if into.source != out.source and into.target != out.target:
                a, b = (list(map(junction.light.links.index, m.links)) for m in (out, into))
                if junction.light.foes[np.ix_(a, b)].any():
                    found[out.source, into.target].append((way_out, way_in))
    return found


def _side(graph: ControlGraph, crossings: _Crossings, group: int, opposite: int) -> Side:
    def is_straight(movement: int) -> bool:
        return graph.movements[movement].turn == "s"

    is_tight = graph.lane_groups[group].length <= _TIGHT_ROAD_M
    return Side(
        group,
        is_tight,
        np.flatnonzero(graph.target == group).tolist(),
        np.flatnonzero(graph.source == group).tolist(),
        sorted({into for out, into in crossings[opposite, group] if is_tight and is_straight(out)}),
        sorted({out for out, _ in crossings[group, opposite] if not is_straight(out)}),
    )
