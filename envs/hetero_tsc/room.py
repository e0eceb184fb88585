"""How much of each short road its traffic needs."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph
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
        reached = np.concatenate([own, self._entered])
        self._by_place = np.array([reached, np.concatenate([[none] * none, turned_off, [none]])])

    def shares(self, traffic: Traffic, is_near: NDArray[np.bool_]) -> tuple[Shares, Shares]:
        """What is taken, and what will be once the ``is_near`` [V] have passed their next light.

        It is taken by those on it or just before it, and by turners who may still overhang it.
        """
        if self not in traffic.memory:
            traffic.memory[self] = _spaces(traffic)
        none = self._none
        entered = np.where(is_near, self._entered.take(traffic.movement), none)
        groups = np.append(self._by_place.take(traffic.lane_group, 1), entered)
        found = (groups != none).nonzero()[0]
        kinds, vehicles = np.divmod(found, len(entered))
        names = map(traffic.vehicles.__getitem__, vehicles.tolist())
        metres = np.fromiter(map(traffic.memory[self], names), np.float64, len(found))
        sums = np.bincount(kinds * none + groups.take(found), metres, 3 * none)
        reached, left, wanted = sums.reshape(3, -1) * self._per_metre
        return (taken := reached + left), taken + wanted


def _spaces(traffic: Traffic) -> Callable[[str], float]:
    """The metres that a vehicle takes in a queue."""
    vehicle = traffic.sumo.vehicle
    return cache(lambda name: vehicle.getLength(name) + vehicle.getMinGap(name))
