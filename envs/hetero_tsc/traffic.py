"""What feature and reward functions are given at each decision."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph, Indices

T = TypeVar("T")
Floats = NDArray[np.float32]

BANDS_M = (15.0, 35.0, 70.0, 120.0, 200.0)
RANGE_M = BANDS_M[-1]
HALT_M_S = 0.1
_LARGEST = float(np.finfo(np.float32).max)
CAR_SPACE_M = 8.0  # of lane, for a car in a queue


def box(*shape: int, low: float = -_LARGEST) -> spaces.Box:
    """The space of an array of floats. Some checkers refuse infinite bounds."""
    return spaces.Box(low, _LARGEST, shape, np.float32)


class Count(IntEnum):
    """The columns of ``counts``, one row per movement. They are the same under every feature set.

    A vehicle counts toward the movement that it will take at its next light, from 200 m before
    the stop line, whatever edges lie between. Persons waiting at a crossing count as halted
    within 15 m.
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
    distance: NDArray[np.float64]  # [V] m to that light

    def once(self, build: Callable[[ControlGraph], T]) -> T:
        """``build(graph)``, computed once per episode."""
        try:
            value: T = self.memory[build]
        except KeyError:
            value = self.memory[build] = build(self.graph)
        return value
