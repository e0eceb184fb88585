"""The default features. Counts go through log1p, so no statistics need fitting."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hetero_phasegen import CROSSING, Movement
from hetero_tsc.graph import ControlGraph, Indices
from hetero_tsc.traffic import CAR_SPACE_M, Count, Floats, Traffic

_COUNTED = int(Count.PHASE)  # the counts before the phase's number are features
_HALTED, _ARRIVING = int(Count.HALTED), int(Count.ARRIVING_10)
_CLEARANCE_S = 4.0


@dataclass(frozen=True)
class _Static:
    lane_groups: Floats  # [8, L], with the first four rows still to fill
    movements: Floats  # [44, M], with the first 27 rows still to fill
    per_capacity: Floats  # [L] 1/vehicles
    related: Indices  # [R]: m where it yields to `other`, M + m where it shares a lane with it
    other: Indices  # [R]


def default_features(traffic: Traffic) -> tuple[Floats, Floats]:
    """[L, 8] and [M, 44]; the manual lists the columns."""
    static = traffic.once(_static)
    lane_groups = static.lane_groups.copy()
    np.log1p(traffic.on_groups, out=lane_groups[:2])
    np.log1p(traffic.on_groups * static.per_capacity, out=lane_groups[2:4])
    counts = traffic.counts.T
    movements = static.movements.copy()
    movements[:_COUNTED] = counts[:_COUNTED]
    demand = (counts[_HALTED] + counts[_ARRIVING])[static.other]
    beside = np.bincount(static.related, demand, minlength=2 * counts.shape[1])
    movements[_COUNTED : _COUNTED + 2] = beside.reshape(2, -1)
    changing = movements[: _COUNTED + 2]
    np.log1p(changing, out=changing)
    return lane_groups.T, movements.T


def _static(graph: ControlGraph) -> _Static:
    lane_groups = np.array(
        [
            [
                0,
                0,
                0,
                0,
                np.log1p(group.length / 50),
                group.lanes / 3,
                group.speed / 14,
                not group.lanes,
            ]
            for group in graph.lane_groups
        ],
        np.float32,
    )
    capacity = np.array([group.lane_metres / CAR_SPACE_M for group in graph.lane_groups])
    yielding, sharing = _relations(graph)
    sharers = Counter(row for row, _ in sharing)
    movements = np.array(
        [
            [0] * (_COUNTED + 2) + _describe(graph, row, movement, sharers[row])
            for row, movement in enumerate(graph.movements)
        ],
        np.float32,
    )
    pairs = [*yielding, *((len(graph.movements) + row, other) for row, other in sharing)]
    related, other = np.array(pairs, np.intp).reshape(-1, 2).T.copy()
    per_capacity = (4 / np.maximum(capacity, 1)).astype(np.float32)
    return _Static(lane_groups.T.copy(), movements.T.copy(), per_capacity, related, other)


def _describe(graph: ControlGraph, row: int, movement: Movement, sharers: int) -> list[float]:
    junction = graph.junctions[movement.junction]
    near, far = ("lL", "rR") if graph.left_hand else ("rR", "lL")
    column = 2 * (row - junction.movements.start)
    protected, yielding = junction.incidence[:, column : column + 2].mean(axis=0)
    return [
        *(movement.turn in kind for kind in ("s", near, far, "t", CROSSING)),
        movement.lanes / 2,
        sharers / 2,
        movement.links[0].speed / 14,
        movement.links[0].length / 20,
        protected,
        yielding,
        np.log(len(junction.movements) / 12),
        np.log(len(junction.phases) / 4),
        np.log(graph.interval / 5),
        junction.yellow / _CLEARANCE_S,
        junction.all_red / _CLEARANCE_S,
        np.log(graph.min_green / 5),
    ]


def _relations(graph: ControlGraph) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Pairs of movements: the first yields to the second in some phase; they share a lane."""
    yielding, sharing = set(), set()
    for junction in graph.junctions:
        links, row_of = junction.light.links, junction.movement_of
        green = np.array(
            [[state[link.signal] != "r" for link in links] for state in junction.phases]
        )
        for a, b in zip(*np.nonzero(junction.light.yields & (green.T @ green))):
            yielding.add((row_of[a], row_of[b]))
        rows = [(link.lane, row) for link, row in zip(links, row_of)]
        sharing |= {(a, b) for lane, a in rows for other, b in rows if lane == other and a != b}
    return sorted(yielding), sorted(sharing)
