"""Counts the traffic, with five cheap SUMO calls per vehicle and the rest in numpy."""

from itertools import repeat
from typing import Any

import numpy as np

from hetero_phasegen import CROSSING, Net
from hetero_tsc.graph import ControlGraph
from hetero_tsc.lookahead import Lookahead
from hetero_tsc.tools import fastest
from hetero_tsc.traffic import BANDS_M, HALT_M_S, Count, Floats, Traffic

_BANDS = np.array(BANDS_M)
_ARRIVALS_S = np.array([5.0, 10.0])
_HALTED = 3  # a vehicle's class, after: arrives within 5 s, within 10 s, later
_CELLS = (len(BANDS_M) + 1) * 4  # distance band × class
_GETTERS = "Speed", "LanePosition", "LaneID", "RouteID", "RouteIndex"
_EXIT_M = 30.0
_JUNCTION_SPEED = 8.0  # m/s: stands in for the limits of the lanes within junctions
_AT_LEAST = np.triu(
    np.ones((3, 3), np.float32)
)  # from moving, halted, blocking to all, halted, blocking


def _tally() -> Floats:
    """[counts, cells]: which cells of the histogram add up to each of the first counts."""
    tally = np.zeros((Count.PENDING, len(BANDS_M) + 1, 4), np.float32)
    for band in range(len(BANDS_M)):
        tally[[Count.HALTED, Count.HALTED_15 + band], band, _HALTED] = 1
        tally[[Count.MOVING, Count.MOVING_15 + band], band, :_HALTED] = 1
        tally[Count.ARRIVING_5, band, :1] = tally[Count.ARRIVING_10, band, :2] = 1
    return tally.reshape(Count.PENDING, _CELLS)


_TALLY = _tally()
_ROWS = len(Count)
# Plain ints index arrays several times faster than the enum's members.
_PENDING, _INSIDE, _EXIT, _PROTECTED = map(
    int, (Count.PENDING, Count.INSIDE, Count.EXIT, Count.PROTECTED)
)


class Sensor:
    """Holds the look-up tables of a graph. ``reset`` binds it to an episode."""

    def __init__(self, graph: ControlGraph, net: Net) -> None:
        self._graph, self._lookahead = graph, Lookahead(graph, net)
        self._groups, self._movements = len(graph.lane_groups), len(graph.movements)
        crossings = [
            (row, m.links[0]) for row, m in enumerate(graph.movements) if m.turn == CROSSING
        ]
        self._crossings = {link.lane.rpartition("_")[0]: row for row, link in crossings}
        self._kerbs = sorted({e for _, link in crossings for e in (link.from_edge, link.to_edge)})
        # A lane's place is its LaneGroup, or L + the movement whose way it is within a junction,
        # or else L + M. Lane 0 stands for being off the road, as a parked car is.
        elsewhere = self._groups + self._movements
        ways = {
            lane: self._groups + row
            for row, movement in enumerate(graph.movements)
            for link in movement.links
            for lane in link.inside
        }
        # place, is within a junction, is on the road; m to the next edge, m into the group, m/s
        lanes = {"": (elsewhere, 0, 0, 0.0, np.inf, _JUNCTION_SPEED)}
        for lane, metres in net.inner_lanes.items():
            lanes[lane] = ways.get(lane, elsewhere), 1, 1, metres, np.inf, _JUNCTION_SPEED
        for index, group in enumerate(graph.lane_groups):
            offset = 0.0
            for edge in filter(None, map(net.edges.get, group.edges)):
                lanes.update(dict.fromkeys(edge.lanes, (index, 0, 1, 0.0, offset, edge.speed)))
                offset += edge.length
        self._lane_index = {lane: index for index, lane in enumerate(lanes)}
        table = np.array(list(lanes.values())).T
        self._lane_flags, self._lane_sizes = table[:3].astype(np.intp, "C"), table[3:].copy()

    def reset(self, sumo: Any) -> None:
        self._sumo = sumo
        self._getters = [fastest(sumo, "vehicle", f"get{name}") for name in _GETTERS]
        self._memory: dict[Any, Any] = {}
        self._pending: dict[str, int] = {}
        self._has_stops = bool(sumo.busstop.getIDCount() or sumo.parkingarea.getIDCount())
        self._lookahead.reset(sumo.route.getEdges)

    def read(self, elapsed: float) -> Traffic:
        """The traffic, with the signals' own counts still at 0."""
        vehicle, movements, groups = self._sumo.vehicle, self._movements, self._groups
        names, collect = vehicle.getIDList(), np.fromiter
        size = len(names)
        get_speed, get_position, get_lane, get_route, get_index = self._getters
        speed = collect(map(get_speed, names), np.float64, size)
        position = collect(map(get_position, names), np.float64, size)
        lane = collect(map(self._lane_index.get, map(get_lane, names), repeat(0)), np.intp, size)
        row = collect(map(self._lookahead.__getitem__, map(get_route, names)), np.intp, size)
        row += collect(map(get_index, names), np.intp, size)

        place, is_inside, is_on_road = self._lane_flags.take(lane, 1)
        rest, offset, limit = self._lane_sizes.take(lane, 1)
        halted = speed <= HALT_M_S
        row += is_inside
        row *= is_on_road
        if self._has_stops:  # a bus at its stop waits for no signal
            row[[i for i in halted.nonzero()[0].tolist() if vehicle.isStopped(names[i])]] = 0
        movement, after, distance = self._lookahead.read(row)
        distance += rest
        distance -= position
        position += offset

        kind = _ARRIVALS_S.searchsorted(distance / (speed + 1e-9))
        kind[halted] = _HALTED
        cell = movement * _CELLS + _BANDS.searchsorted(distance) * 4 + kind
        cells = np.bincount(cell, None, (movements + 1) * _CELLS).astype(np.float32)
        counts = np.zeros((_ROWS, movements), np.float32)  # by rows, which are quick to fill
        _TALLY.dot(cells.reshape(-1, _CELLS)[:-1].T, counts[:_PENDING])
        spot = place * 3 + halted + (halted & (position < _EXIT_M))
        spots = np.bincount(spot, None, 3 * (groups + movements + 1)).astype(np.float32)
        present = _AT_LEAST.dot(spots.reshape(-1, 3).T)
        counts[_INSIDE:_EXIT] = present[:2, groups:-1]
        counts[_EXIT:_PROTECTED] = present.take(self._graph.target, 1)
        if pending := self._sumo.simulation.getPendingVehicles():
            self._count_pending(counts, pending)
        if self._kerbs and self._sumo.person.getIDCount():
            self._count_persons(counts)
        return Traffic(
            self._graph,
            self._sumo,
            self._memory,
            elapsed,
            counts.T,
            present[:2, :groups],
            names,
            speed,
            limit,
            place,
            position,
            movement,
            after,
            distance,
        )

    def _count_pending(self, counts: Floats, pending: tuple[str, ...]) -> None:
        """Under overload there are thousands, so each one's route is asked for only once."""
        known = self._pending
        for name in pending:
            if name not in known:
                known[name] = self._lookahead[self._sumo.vehicle.getRouteID(name)]
        rows = np.fromiter(map(known.__getitem__, pending), np.intp, len(pending))
        counts[_PENDING] = np.bincount(self._lookahead.read(rows)[0], None, self._movements + 1)[
            :-1
        ]

    def _count_persons(self, counts: Floats) -> None:
        for kerb in self._kerbs:
            for person in self._sumo.edge.getLastStepPersonIDs(kerb):
                if (row := self._crossings.get(self._sumo.person.getNextEdge(person))) is not None:
                    counts[[Count.HALTED, Count.HALTED_15], row] += 1
