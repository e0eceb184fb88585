"""Counts the traffic, with three SUMO calls per vehicle and the rest in numpy."""

from itertools import pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Net
from hetero_tsc.graph import ControlGraph
from hetero_tsc.streams import Streams
from hetero_tsc.traffic import BANDS_M, HALT_M_S, RANGE_M, Count, Floats, Traffic

_BANDS = np.array(BANDS_M)
_ARRIVALS_S = np.array([5.0, 10.0])
_HALTED = 3  # a vehicle's class, after: arrives within 5 s, within 10 s, later
_CELLS = (len(BANDS_M) + 1) * 4  # distance band × class
_EXIT_M = 30.0
_JUNCTION_SPEED = 8.0  # m/s: stands in for the limits of the lanes within junctions
_NOWHERE = ("", 0, 1e9, "")
_SHARED = -1


def _tally() -> Floats:
    """[counts, cells]: which cells of the histogram add up to each of the first counts."""
    tally = np.zeros((Count.PENDING, len(BANDS_M) + 1, 4), np.float32)
    for band in range(len(BANDS_M)):
        tally[[Count.HALTED, Count.HALTED_15 + band], band, _HALTED] = 1
        tally[[Count.MOVING, Count.MOVING_15 + band], band, :_HALTED] = 1
        tally[Count.ARRIVING_5, band, :1] = tally[Count.ARRIVING_10, band, :2] = 1
    return tally.reshape(Count.PENDING, _CELLS)


_TALLY = _tally()
# Plain ints index arrays several times faster than the enum's members.
_PENDING, _INSIDE, _EXIT, _BLOCKED = map(
    int, (Count.PENDING, Count.INSIDE, Count.EXIT, Count.EXIT_BLOCKED)
)


class Sensor:
    """Holds the look-up tables of a graph. ``reset`` binds it to an episode."""

    def __init__(self, graph: ControlGraph, streams: Streams, net: Net) -> None:
        self._graph, self._streams = graph, streams
        self._groups, self._movements = len(graph.lane_groups), len(graph.movements)
        self._none = len(streams)
        self._movement_of = np.append(streams.movement, self._movements)
        self._stream_at = {name: [self._none] * light.signals for name, light in net.lights.items()}
        for (light, signal), found in streams.on_signal.items():
            self._stream_at[light][signal] = found[0] if len(found) == 1 else _SHARED
        self._has_shared = any(len(found) > 1 for found in streams.on_signal.values())
        self._kerbs = sorted(
            {
                edge
                for movement in graph.movements
                if movement.turn == CROSSING
                for edge in (movement.links[0].from_edge, movement.links[0].to_edge)
            }
        )
        # A lane's place is its LaneGroup, or L + the movement whose way it is within a junction.
        self._places = self._groups + self._movements + 1
        lanes = {"": (self._places - 1, _JUNCTION_SPEED, np.inf)}  # place, limit, m into the group
        for index, group in enumerate(graph.lane_groups):
            offset = 0.0
            for edge in filter(None, map(net.edges.get, group.edges)):
                lanes.update(dict.fromkeys(edge.lanes, (index, edge.speed, offset)))
                offset += edge.length
        for row, movement in enumerate(graph.movements):
            inside = (lane for link in movement.links for lane in link.inside)
            lanes.update(dict.fromkeys(inside, (self._groups + row, _JUNCTION_SPEED, np.inf)))
        self._lane_index = {lane: index for index, lane in enumerate(lanes)}
        self._place, self._limit, self._offset = map(np.array, zip(*lanes.values()))
        self._is_exit = np.isin(self._place, graph.target) & (self._offset < _EXIT_M)

    def reset(self, sumo: Any) -> None:
        self._sumo = sumo
        self._memory: dict[Any, Any] = {}
        self._pending: dict[str, int] = {}
        self._has_stops = bool(sumo.busstop.getIDCount() or sumo.parkingarea.getIDCount())
        for light in sumo.trafficlight.getIDList():  # rail signals, and the like
            if light not in self._stream_at:
                signals = len(sumo.trafficlight.getRedYellowGreenState(light))
                self._stream_at[light] = [self._none] * signals
        self._stream_at[""] = [self._none]

    def read(self, elapsed: float) -> tuple[Traffic, NDArray[np.intp]]:
        """The traffic, less the signals' counts, and [K] how many wait at each stream."""
        vehicle, movements, groups = self._sumo.vehicle, self._movements, self._groups
        names = vehicle.getIDList()
        size = len(names)
        speed = np.fromiter(map(vehicle.getSpeed, names), np.float64, size)
        lanes = map(self._lane_index.get, map(vehicle.getLaneID, names), repeat(0))
        lane = np.fromiter(lanes, np.intp, size)
        ahead = [lights[0] if lights else _NOWHERE for lights in map(vehicle.getNextTLS, names)]
        distance = np.array([light[2] for light in ahead], np.float64)
        stream = self._streams_of(names, ahead)
        halted = speed <= HALT_M_S
        standing = halted.nonzero()[0]
        if self._has_stops:  # a bus at its stop, or a parked car, waits for no signal
            stream[[i for i in standing.tolist() if vehicle.isStopped(names[i])]] = self._none

        movement = self._movement_of[stream]
        kind = _ARRIVALS_S.searchsorted(distance / (speed + 1e-9))
        kind[standing] = _HALTED
        cell = movement * _CELLS + _BANDS.searchsorted(distance) * 4 + kind
        cells = np.bincount(cell, minlength=(movements + 1) * _CELLS).reshape(-1, _CELLS)
        counts = np.zeros((len(Count), movements), np.float32)  # by rows, which are quick to fill
        np.matmul(_TALLY, cells[:-1].T.astype(np.float32), out=counts[:_PENDING])
        waiting = np.bincount(stream[halted & (distance <= RANGE_M)], minlength=self._none + 1)

        place = self._place[lane]
        present = np.empty((2, self._places), np.float32)
        present[0] = np.bincount(place, minlength=self._places)
        present[1] = np.bincount(place[standing], minlength=self._places)
        counts[_INSIDE:_EXIT] = present[:, groups:-1]
        counts[_EXIT:_BLOCKED] = present.take(self._graph.target, axis=1)
        near = standing[self._is_exit[lane[standing]]]
        if len(near):
            position = [vehicle.getLanePosition(names[i]) for i in near.tolist()]
            blocking = near[self._offset[lane[near]] + position < _EXIT_M]
            counts[_BLOCKED] = np.bincount(place[blocking], minlength=groups)[self._graph.target]

        if pending := self._sumo.simulation.getPendingVehicles():
            streams = self._pending_streams(pending)
            waiting += np.bincount(streams, minlength=self._none + 1)
            counts[_PENDING] = np.bincount(self._movement_of[streams], minlength=movements + 1)[:-1]
        if self._kerbs and self._sumo.person.getIDCount():
            self._count_persons(counts, waiting)
        traffic = Traffic(
            self._graph,
            self._sumo,
            self._memory,
            elapsed,
            counts.T,
            present[:, :groups],
            names,
            speed,
            self._limit[lane],
            place,
            movement,
            distance,
        )
        return traffic, waiting[:-1]

    def _streams_of(self, names: tuple[str, ...], ahead: list[Any]) -> NDArray[np.intp]:
        stream_at = self._stream_at
        stream = np.array([stream_at[light[0]][light[1]] for light in ahead], np.intp)
        if self._has_shared:
            for index in (stream == _SHARED).nonzero()[0].tolist():
                stream[index] = self._by_route(names[index], ahead[index])
        return stream

    def _by_route(self, name: str, light: Any) -> int:
        """Several movements share this signal, so only the route tells which is the vehicle's."""
        streams = self._streams.on_signal[light[:2]]
        if light[2] <= RANGE_M:
            links = (self._graph.movements[self._movement_of[s]].links[0] for s in streams)
            by_turn = {(link.from_edge, link.to_edge): s for link, s in zip(links, streams)}
            vehicle = self._sumo.vehicle
            for turn in pairwise(vehicle.getRoute(name)[max(0, vehicle.getRouteIndex(name)) :]):
                if turn in by_turn:
                    return by_turn[turn]
        return streams[0]

    def _pending_streams(self, pending: tuple[str, ...]) -> NDArray[np.intp]:
        known = self._pending
        if fresh := tuple(name for name in pending if name not in known):
            ahead = [(*self._sumo.vehicle.getNextTLS(name), _NOWHERE)[0] for name in fresh]
            known.update(zip(fresh, self._streams_of(fresh, ahead).tolist()))
        return np.fromiter(map(known.__getitem__, pending), np.intp, len(pending))

    def _count_persons(self, counts: Floats, waiting: NDArray[np.intp]) -> None:
        for kerb in self._kerbs:
            for person in self._sumo.edge.getLastStepPersonIDs(kerb):
                if streams := self._streams.of_crossing.get(self._sumo.person.getNextEdge(person)):
                    waiting[streams] += 1
                    counts[[Count.HALTED, Count.HALTED_15], self._movement_of[streams[0]]] += 1
