"""The paper's features (29 per LaneGroup, 4 per Movement) and its reward."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING
from hetero_tsc.graph import ControlGraph
from hetero_tsc.traffic import CAR_SPACE_M, HALT_M_S, RANGE_M, Count, Floats, Traffic

type Array = NDArray[np.float64]


class _Detectors:
    """The last 200 m of each LaneGroup, and who was on them at the last decisions."""

    def __init__(self, graph: ControlGraph) -> None:
        groups = graph.lane_groups
        self.length, lanes, self.limit = np.array([(g.length, g.lanes, g.speed) for g in groups]).T
        self.window = np.minimum(RANGE_M, self.length)
        self.room = self.window * lanes  # lane-metres
        self.capacity = self.room / CAR_SPACE_M
        self.static = [
            *(self.length, self.window, lanes, self.limit, self.length / self.limit),
            *(self.capacity, self.length <= RANGE_M),
        ]
        self.links = np.array([len(movement.links) for movement in graph.movements])
        self.seen: set[tuple[str, int]] | None = None
        self.rates: deque[Array] = deque(maxlen=4)  # [2, L] entries and exits per s

    def flow(self, seen: set[tuple[str, int]], elapsed: float) -> tuple[Array, Array]:
        """Entries and exits per second, in the last interval and over the last four."""
        rates = np.zeros((2, len(self.length)))
        if self.seen is not None:
            for row, moved in enumerate((seen - self.seen, self.seen - seen)):
                groups = np.array([group for _, group in moved], np.intp)
                rates[row] = np.bincount(groups, minlength=len(self.length)) / elapsed
            self.rates.append(rates)
        self.seen = seen
        return rates, np.mean(self.rates or [rates], axis=0)


def paper_features(traffic: Traffic) -> tuple[Floats, Floats]:
    """[L, 29] and [M, 4], in the units and order of the paper's repository, not normalised."""
    graph, detectors = traffic.graph, traffic.once(_Detectors)
    size = len(graph.lane_groups)
    on_road = np.flatnonzero(traffic.lane_group < size)
    position = traffic.position[on_road]
    inside = position >= (detectors.length - detectors.window)[traffic.lane_group[on_road]]
    chosen, position = on_road[inside], position[inside]
    names = [traffic.vehicles[index] for index in chosen.tolist()]
    group, speed = traffic.lane_group[chosen], traffic.speed[chosen]

    def total(weights: Any = None) -> Array:
        return np.bincount(group, weights, minlength=size).astype(np.float64)

    def least(values: Array, where: NDArray[np.bool_], default: Any) -> Array:
        smallest = np.full(size, np.inf)
        np.minimum.at(smallest, group[where], values[where])
        return np.where(np.isfinite(smallest), smallest, default)

    is_moving = speed > HALT_M_S
    count, moving = total(), total(is_moving)
    back = least(position, ~is_moving, detectors.length)
    queue = detectors.length - back
    tail = np.maximum(detectors.length - detectors.window, back - CAR_SPACE_M)
    tail = np.where(count > moving, tail, detectors.length)[group]
    is_coming = is_moving & (position < tail)
    time = _ratio(tail - position, speed) * is_coming
    coming = total(is_coming)
    fill, queued = _ratio(count, detectors.capacity), _ratio(queue, detectors.window)
    metres = total(np.array(list(map(traffic.sumo.vehicle.getLength, names))))
    latest, recent = detectors.flow(set(zip(names, group.tolist())), traffic.elapsed)
    lane_groups = [
        *detectors.static,
        *(count, moving, queue, np.minimum(100, 100 * _ratio(metres, detectors.room))),
        *(_ratio(total(speed), count), fill, np.maximum(0, 1 - fill), *latest, *recent),
        *((fill >= 0.95) | (queued >= 0.95), fill, _ratio(moving, detectors.capacity), queued),
        *(coming, total(is_coming & (speed >= detectors.limit[group] / 2))),
        *(least(time, is_coming, 0), _ratio(total(time), coming)),
        *(total(is_coming & (time <= horizon)) for horizon in (5, 10, 15)),
    ]
    vehicle, movement, _, share = traffic.sight
    is_next = traffic.lane_group[vehicle] == np.append(graph.source, -1)[movement]
    weights = is_next if share is None else is_next * share
    heading = np.bincount(movement, weights, len(graph.movements) + 1)[:-1]
    served = traffic.counts[:, Count.PROTECTED] + traffic.counts[:, Count.YIELDING]
    movements = [
        detectors.links,
        heading,
        _ratio(heading, detectors.capacity[graph.source]),
        served * (traffic.elapsed > 0),
    ]
    return np.array(lane_groups, np.float32).T, np.array(movements, np.float32).T


@dataclass
class _Approaches:
    """Each junction's incoming lanes, and their state at the last decision."""

    lanes: list[str]
    junction: NDArray[np.intp]  # [lanes]
    limit: Array  # [lanes] m/s
    metres: Array  # [J]
    speed: Array | None = None
    present: set[tuple[str, int]] = field(default_factory=set)


def paper_reward(traffic: Traffic) -> Array:
    """[J]: clip(progress + 10 discharge − 10 braking − 0.02 gridlock, −1, 1), per lane-metre."""
    lane = traffic.sumo.lane
    if (state := traffic.memory.get(_Approaches)) is None:
        state = traffic.memory[_Approaches] = _approaches(traffic.graph, lane)
    vehicles = list(map(lane.getLastStepVehicleIDs, state.lanes))
    count = np.array(list(map(len, vehicles)))
    speed = np.array(list(map(lane.getLastStepMeanSpeed, state.lanes))) * (count > 0)
    present = {(v, j) for names, j in zip(vehicles, state.junction.tolist()) for v in names}
    flowing = np.clip(speed / state.limit, 0, 1)
    per_lane = count * flowing - 0.02 * count * (1 - flowing)
    discharge: Any = 0.0
    if state.speed is not None:
        per_lane -= 10 * count * np.maximum(0, state.speed - speed) / state.limit / traffic.elapsed
        gone = np.array([junction for _, junction in state.present - present], np.intp)
        discharge = np.bincount(gone, minlength=len(state.metres)) / traffic.elapsed
    state.speed, state.present = speed, present
    total = np.bincount(state.junction, per_lane, len(state.metres)) + 10 * discharge
    return np.clip(_ratio(total, state.metres), -1, 1)


def _approaches(graph: ControlGraph, lane: Any) -> _Approaches:
    owners = {
        link.lane: index
        for index, junction in enumerate(graph.junctions)
        for link in junction.light.links
        if link.turn != CROSSING
    }
    junction = np.array(list(owners.values()), np.intp)
    metres = np.bincount(junction, list(map(lane.getLength, owners)), len(graph.junctions))
    limit = np.array(list(map(lane.getMaxSpeed, owners)))
    return _Approaches(list(owners), junction, limit, metres.astype(np.float64))


def _ratio(top: Any, bottom: Any) -> Array:
    """``top / bottom``, and 0 where ``bottom`` is."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=bottom != 0))
