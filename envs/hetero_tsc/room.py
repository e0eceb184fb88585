"""How much of each short road its traffic needs."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph, Indices
from hetero_tsc.traffic import Traffic

type Shares = NDArray[np.float64]  # [L] of one lane's length: a whole queue may choose the same


class Room:
    """Watches some LaneGroups. The shares of the others are 0."""

    def __init__(self, graph: ControlGraph, groups: Iterable[int]) -> None:
        self._none = none = len(graph.lane_groups)
        own, self._per_metre = np.full(none, none), np.zeros(none)
        for group in groups:
            own[group], self._per_metre[group] = group, 1 / graph.lane_groups[group].length
        self._entered = np.append(own[graph.target], none)  # by movement
        turned_off = np.where([m.turn == "s" for m in graph.movements], none, own[graph.source])
        # By a vehicle's place. One within a junction can be between two such roads.
        self._reached = np.concatenate([own, self._entered])
        self._left = np.concatenate([np.full(none, none), turned_off, [none]])

    def taken(self, traffic: Traffic) -> Shares:
        """By those on it or just before it, and by turners just past it, who may overhang it."""
        reached, left = self._reached.take(traffic.lane_group), self._left.take(traffic.lane_group)
        return self._shares(traffic, reached) + self._shares(traffic, left)

    def wanted(self, traffic: Traffic, is_near: NDArray[np.bool_]) -> Shares:
        """By those of the ``is_near`` [V] who will enter it at their next light."""
        entered = self._entered.take(traffic.movement)
        return self._shares(traffic, np.where(is_near, entered, self._none))

    def _shares(self, traffic: Traffic, groups: Indices) -> Shares:
        if self not in traffic.memory:
            traffic.memory[self] = _spaces(traffic)
        vehicles = (groups != self._none).nonzero()[0]
        names = map(traffic.vehicles.__getitem__, vehicles.tolist())
        metres = np.fromiter(map(traffic.memory[self], names), np.float64, len(vehicles))
        return np.bincount(groups.take(vehicles), metres, self._none) * self._per_metre


def _spaces(traffic: Traffic) -> Callable[[str], float]:
    """The metres that a vehicle takes in a queue."""
    vehicle = traffic.sumo.vehicle
    return cache(lambda name: vehicle.getLength(name) + vehicle.getMinGap(name))
