"""How long each queue has stood, at red or at a green that does it no good."""

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import ControlGraph
from hetero_tsc.streams import Streams
from hetero_tsc.traffic import Count, Floats

_HALTED, _PENDING, _MOVING_15 = map(int, (Count.HALTED, Count.PENDING, Count.MOVING_15))
_PROTECTED, _YIELDING, _RED_WAIT = map(int, (Count.PROTECTED, Count.YIELDING, Count.RED_WAIT))
_STALLED, _UNSERVED, _INSIDE_HALTED = map(int, (Count.STALLED, Count.UNSERVED, Count.INSIDE_HALTED))


class Waits:
    """The clocks, in s."""

    def __init__(self, graph: ControlGraph, streams: Streams) -> None:
        self._streams = streams
        self._can_be_protected = np.concatenate([j.protects.any(axis=0) for j in graph.junctions])

    def reset(self) -> None:
        self.waiting, self.at_red = np.zeros((2, len(self._streams)), np.float32)  # [K] vehicles; s
        clocks = np.zeros((4, len(self._can_be_protected)), np.float32)
        self._stalled, self._unserved, self._no_gap, self.at_yield = clocks

    def update(self, counts: Floats, elapsed: float, is_red: NDArray[np.bool_]) -> None:
        """Fill in the rows of ``counts`` [len(Count), M] that are waits. ``is_red`` is [K]."""
        self.waiting = (counts[_HALTED] + counts[_PENDING]).take(self._streams.movement)
        self.at_red = (self.at_red + elapsed) * np.logical_and(self.waiting, is_red)
        counts[_RED_WAIT] = np.maximum.reduceat(self.at_red, self._streams.starts)
        protected, yielding = counts[_PROTECTED], counts[_YIELDING]
        is_queued = counts[_HALTED] > 0
        is_stalled = np.logical_and(protected + yielding, is_queued & (counts[_MOVING_15] == 0))
        counts[_STALLED] = self._stalled = (self._stalled + elapsed) * is_stalled
        is_unserved = is_queued & (protected + yielding * ~is_stalled == 0)
        counts[_UNSERVED] = self._unserved = (self._unserved + elapsed) * is_unserved
        # A turner within the junction gets out when its green ends. One at the line needs a `G`.
        is_stuck = np.logical_and(counts[_INSIDE_HALTED], yielding)
        is_stuck |= is_unserved & self._can_be_protected
        self._no_gap = (self._no_gap + elapsed) * is_stuck
        self.at_yield = self._no_gap * yielding  # [M], with any reds in between
