"""What feature and reward functions are given at each decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph, Indices

type Floats = NDArray[np.float32]

BANDS_M = (15.0, 35.0, 70.0, 120.0, 200.0)
RANGE_M = BANDS_M[-1]
HALT_M_S = 0.1
QUEUE_M_S = 3.0  # a long queue creeps
_LARGEST = float(np.finfo(np.float32).max)
CAR_SPACE_M = 8.0  # of lane, for a car in a queue


def box(*shape: int, low: float = -_LARGEST) -> spaces.Box:
    """The space of an array of floats. Some checkers refuse infinite bounds."""
    return spaces.Box(low, _LARGEST, shape, np.float32)


class Count(IntEnum):
    """The columns of ``counts``, one row per movement. They are the same under every feature set.

    A vehicle counts toward the movement that it will take at its next light, from 200 m before
    the stop line, whatever edges lie between. Under ``sensing="lanes"`` it is shared out among the
    movements that its lane leads to. Persons waiting at a crossing count as halted within 15 m.
    """

    HALTED = 0
    MOVING = 1
    HALTED_15 = 2  # in bands of distance: up to 15 m, 15 to 35 m, and so on
    HALTED_35 = 3
    HALTED_70 = 4
    HALTED_120 = 5
    HALTED_200 = 6
    MOVING_15 = 7
    MOVING_35 = 8
    MOVING_70 = 9
    MOVING_120 = 10
    MOVING_200 = 11
    ARRIVING_5 = 12  # moving, and at the stop line within 5 s at that speed
    ARRIVING_10 = 13  # within 10 s, those within 5 s included
    PENDING = 14  # due, but SUMO has found no room to insert them
    INSIDE = 15  # past the stop line, within the junction
    INSIDE_HALTED = 16
    EXIT = 17  # anywhere on the LaneGroup that the movement enters
    EXIT_HALTED = 18
    EXIT_BLOCKED = 19  # halted on its first 30 m
    PROTECTED = 20  # 1 if the movement has `G`, or is about to get it
    YIELDING = 21  # 1 if it has only `g`
    RED_WAIT = 22  # s for which someone has stood at its red
    STALLED = 23  # s for which its queue has stood at green without moving
    PHASE_AGE = 24  # s since the junction's green began
    PHASE = 25  # the junction's current action
    ARRIVING_2 = 26  # within 2.5 s
    ARRIVING_7 = 27  # within 7.5 s
    ARRIVING_15 = 28
    SPEED_15 = 29  # m/s, summed over the vehicles in each band
    SPEED_35 = 30
    SPEED_70 = 31
    SPEED_120 = 32
    SPEED_200 = 33
    NEAREST = 34  # m from the stop line to the first vehicle; 200 if there is none
    COMING_MOVING_70 = 35  # up to 70 m off, with another stop line to pass first
    COMING_HALTED_70 = 36
    COMING_MOVING_200 = 37  # 70 to 200 m off
    COMING_HALTED_200 = 38
    BUSES_HALTED = 39  # the buses and trams among HALTED, MOVING and ARRIVING_10
    BUSES_MOVING = 40
    BUSES_ARRIVING_10 = 41
    HALTED_BEYOND = 42  # more than 200 m off; they are not among HALTED and MOVING
    MOVING_BEYOND = 43
    MEAN_HALTED = 44  # running means of those counts, over about the last two minutes
    MEAN_MOVING = 45
    MEAN_SPEED_35 = 46
    MEAN_PROTECTED = 47
    MEAN_YIELDING = 48
    UNSERVED = 49  # s for which its queue has stood at red, or at a `g` that lets nobody through
    SPILLED = 50  # slower than 3 m/s, however far off, with another junction still to cross
    BUSES_BEYOND = 51  # buses and trams that are PENDING, or slower than 3 m/s over 200 m off


class Sight(NamedTuple):
    """Which movement each vehicle is taken to head for, as K pairs."""

    vehicle: Indices | slice  # picks [K] out of an array [V]
    movement: Indices  # [K]; M for none
    distance: NDArray[np.float64]  # [K] m
    share: NDArray[np.float64] | None  # [K] of the vehicle; None if each counts whole


@dataclass(slots=True)
class Traffic:
    """The network at one decision. V vehicles, L LaneGroups, M movements."""

    graph: ControlGraph
    sumo: Any  # libsumo, to read whatever else is needed
    memory: dict[Any, Any]  # for what a function keeps between steps; empty after each reset
    elapsed: float  # s since the previous decision; 0 at the first
    counts: Floats  # [M, len(Count)]
    on_groups: Floats  # [2, L]: all vehicles, halted vehicles
    vehicles: tuple[str, ...]  # [V] SUMO ids
    speed: NDArray[np.float64]  # [V] m/s
    speed_limit: NDArray[np.float64]  # [V] m/s
    lane_group: Indices  # [V]; L or more where the vehicle is on none
    position: NDArray[np.float64]  # [V] m along that LaneGroup
    movement: Indices  # [V] at its next light; M where that is not controlled, or there is none
    movement_after: Indices  # [V] the same, at the light after that
    distance: NDArray[np.float64]  # [V] m to its next light
    is_bus: NDArray[np.bool_]  # [V] or a tram
    turns_round: NDArray[np.bool_]  # [V] somewhere ahead, on a short road that can lock
    sight: Sight  # what `counts` takes `movement` and `distance` to be
    time_lost: NDArray[np.float64] = field(init=False)  # [M] s/s, as the default reward counts it

    def has_green(self, movement: int) -> bool:
        """Or is about to get it, protected or yielding."""
        count = self.counts.item
        return bool(count(movement, Count.PROTECTED) or count(movement, Count.YIELDING))

    def once[T](self, build: Callable[[ControlGraph], T]) -> T:
        """``build(graph)``, computed once per episode."""
        try:
            value: T = self.memory[build]
        except KeyError:
            value = self.memory[build] = build(self.graph)
        return value
