"""Counts the traffic, with five cheap SUMO calls per vehicle and the rest in numpy."""

from collections import Counter
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Net
from hetero_tsc.camera import Camera
from hetero_tsc.graph import ControlGraph, Indices
from hetero_tsc.lookahead import Lookahead
from hetero_tsc.metrics import MODES
from hetero_tsc.tally import tally
from hetero_tsc.tools import fastest
from hetero_tsc.traffic import HALT_M_S, QUEUE_M_S, Count, Floats, Sight, Traffic

_GETTERS = "Speed", "LanePosition", "LaneID", "RouteID", "RouteIndex"
_EXIT_M = 30.0
_JUNCTION_SPEED = 8.0  # m/s: stands in for the limits of the lanes within junctions
_ALL = slice(None)
# Plain ints index arrays several times faster than the enum's members.
_PENDING, _INSIDE, _EXIT, _PROTECTED, _SPILLED = map(
    int, (Count.PENDING, Count.INSIDE, Count.EXIT, Count.PROTECTED, Count.SPILLED)
)


class Sensor:
    """Holds the look-up tables of a graph. ``reset`` binds it to an episode."""

    def __init__(self, graph: ControlGraph, net: Net) -> None:
        self._graph, self._net, self._lookahead = graph, net, Lookahead(graph, net)
        self._groups, self._movements = len(graph.lane_groups), len(graph.movements)
        self._source = np.append(graph.source, -1)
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
        self._camera = None
        if graph.sensing == "lanes":
            self._camera = Camera(net, self._lookahead.ways, list(lanes), self._movements)

    def reset(self, sumo: Any) -> None:
        self._sumo = sumo
        self._getters = [fastest(sumo, "vehicle", f"get{name}") for name in _GETTERS]
        self._memory: dict[Any, Any] = {}
        vehicle = sumo.vehicle
        add, kind = self._lookahead.add, fastest(sumo, "vehicle", "getVehicleClass")
        # SUMO is asked only once for what cannot change about a vehicle.
        self._is_bus = cache(lambda name: MODES.get(kind(name)) in ("bus", "rail"))
        self._first_row = cache(lambda name: add(vehicle.getRouteID(name), vehicle.getRoute(name)))
        self._first_edge = cache(lambda name: vehicle.getRoute(name)[0])
        self._has_stops = bool(sumo.busstop.getIDCount() or sumo.parkingarea.getIDCount())
        self._lookahead.reset()

    def read(self, elapsed: float) -> Traffic:
        """The traffic, with the signals' own counts still at 0."""
        vehicle, movements, groups = self._sumo.vehicle, self._movements, self._groups
        names, collect = vehicle.getIDList(), np.fromiter
        size = len(names)
        get_speed, get_position, get_lane, get_route, get_index = self._getters
        speed = collect(map(get_speed, names), np.float64, size)
        position = collect(map(get_position, names), np.float64, size)
        lane = collect(map(self._lane_index.get, map(get_lane, names), repeat(0)), np.intp, size)
        row = collect(map(self._lookahead.get, map(get_route, names), repeat(0)), np.intp, size)
        for new in (row == 0).nonzero()[0].tolist():
            # Only the vehicle is sure to know: SUMO forgets a route while scaled copies drive it.
            row[new] = self._lookahead.add(get_route(names[new]), vehicle.getRoute(names[new]))
        row += collect(map(get_index, names), np.intp, size)
        is_bus = collect(map(self._is_bus, names), np.bool_, size)

        place, is_inside, is_on_road = self._lane_flags.take(lane, 1)
        rest, offset, limit = self._lane_sizes.take(lane, 1)
        halted = speed <= HALT_M_S
        row += is_inside
        row *= is_on_road
        if self._has_stops:  # a bus at its stop waits for no signal
            stopped = [i for i in halted.nonzero()[0].tolist() if vehicle.isStopped(names[i])]
            row[stopped] = lane[stopped] = 0
        (movement, after), metres = self._lookahead.read(row)
        distance, further = metres + (rest - position)
        if self._camera:
            ahead, beyond = self._camera.look(self._sumo, lane, position)
        else:
            ahead, beyond = Sight(_ALL, movement, distance, None), Sight(_ALL, after, further, None)
        position += offset

        counts = tally(movements, ahead, beyond, speed, halted, is_bus)
        is_spilled = place[ahead.vehicle] != self._source.take(ahead.movement)
        is_spilled &= speed[ahead.vehicle] < QUEUE_M_S
        weights = is_spilled if ahead.share is None else is_spilled * ahead.share
        counts[_SPILLED] = np.bincount(ahead.movement, weights, movements + 1)[:-1]
        present = _present(place, halted, halted & (position < _EXIT_M), groups + movements + 1)
        counts[_INSIDE:_EXIT] = present[:2, groups:-1]
        counts[_EXIT:_PROTECTED] = present.take(self._graph.target, 1)
        if pending := self._sumo.simulation.getPendingVehicles():
            counts[_PENDING] = self._count_pending(pending)
            if buses := tuple(filter(self._is_bus, pending)):
                counts[Count.BUSES_BEYOND] += self._count_pending(buses)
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
            is_bus,
            self._lookahead.turns_round(row),
            ahead,
        )

    def _count_pending(self, pending: tuple[str, ...]) -> NDArray[Any]:
        """[M]. There can be thousands. A camera counts them toward their road's lanes."""
        if self._camera:
            entries = Counter(map(self._first_edge, pending))
            roads = [(road, n) for e, n in entries.items() if (road := self._net.edges.get(e))]
            lanes = [self._lane_index[lane] for road, _ in roads for lane in road.lanes]
            each = np.array([n / len(road.lanes) for road, n in roads for _ in road.lanes])
            sight = self._camera.look(self._sumo, np.array(lanes, np.intp), 0 * each)[0]
            assert sight.share is not None
            movement, weights = sight.movement, sight.share * each[sight.vehicle]
        else:
            rows = np.fromiter(map(self._first_row, pending), np.intp, len(pending))
            movement, weights = self._lookahead.read(rows)[0][0], None
        return np.bincount(movement, weights, self._movements + 1)[:-1]

    def _count_persons(self, counts: Floats) -> None:
        for kerb in self._kerbs:
            for person in self._sumo.edge.getLastStepPersonIDs(kerb):
                if (row := self._crossings.get(self._sumo.person.getNextEdge(person))) is not None:
                    counts[[Count.HALTED, Count.HALTED_15], row] += 1


def _present(
    place: Indices, halted: NDArray[np.bool_], blocking: NDArray[np.bool_], places: int
) -> Floats:
    """[3, places]: all vehicles, the halted, and those of them that block the way in."""
    spots = np.concatenate([place, place[halted] + places, place[blocking] + 2 * places])
    return np.bincount(spots, None, 3 * places).astype(np.float32).reshape(3, -1)
