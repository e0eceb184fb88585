"""The default reward: the time that a junction's traffic loses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING
from hetero_tsc.graph import ControlGraph, Indices
from hetero_tsc.traffic import Count, Traffic

_HALTED, _PENDING, _RED_WAIT = map(int, (Count.HALTED, Count.PENDING, Count.RED_WAIT))
_LOSS_SCALE = 4.0  # vehicles; below this the reward is nearly linear in the time lost
_LEAVING_M = 50.0  # about as far as a car needs to get back up to speed
_BUS, _WALKER = 3.0, 1.5  # as so many cars


class _Places(NamedTuple):
    ahead: Indices  # [M + 1] the junction of a movement; J for none
    behind: Indices  # [L + M + 1] the junction that a vehicle in this place has entered last
    reach: NDArray[np.float64]  # [L + M + 1] m along the place for which that junction answers
    crossings: Indices  # into the movements


def default_reward(traffic: Traffic) -> NDArray[np.float64]:
    """[J]: −log1p(x / 4), where x is the time lost per second by the junction's traffic.

    A vehicle loses 1 − speed / limit, and a bus or tram three times that. It counts at the junction
    that it heads for, and for 50 m at the one that it leaves: much of a stop's cost comes after
    the stop line. One that waits to be inserted loses 1, and a person at a kerb 1.5. Each minute
    that a queue has stood at red counts as one more, or a lone car would be cheap to leave waiting.
    """
    graph, counts, places = traffic.graph, traffic.counts.T, traffic.once(_places)
    size = len(graph.junctions) + 1
    loss = np.maximum(1 - traffic.speed / traffic.speed_limit, 0)
    loss[traffic.is_bus] *= _BUS
    ahead, behind = places.ahead.take(traffic.movement), places.behind.take(traffic.lane_group)
    is_leaving = (traffic.position <= places.reach.take(traffic.lane_group)) & (behind != ahead)
    waiting = counts[_PENDING] + counts[_RED_WAIT] / 60
    if places.crossings.size:
        waiting[places.crossings] += _WALKER * counts[_HALTED, places.crossings]
    lost = np.bincount(graph.junction_of, waiting, size)
    lost += np.bincount(ahead, loss, size)
    lost += np.bincount(behind, loss * is_leaving, size)
    return -np.log1p(lost[:-1] / _LOSS_SCALE)


def _places(graph: ControlGraph) -> _Places:
    none, groups = len(graph.junctions), len(graph.lane_groups)
    ahead = np.append(graph.junction_of, none)
    behind = np.append(np.full(groups, none), ahead)
    behind[graph.target] = graph.junction_of
    reach = np.where(np.arange(len(behind)) < groups, _LEAVING_M, np.inf)
    crossings = np.flatnonzero([movement.turn == CROSSING for movement in graph.movements])
    return _Places(ahead, behind, reach, crossings)
