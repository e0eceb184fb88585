"""What each junction may show: the minimum green, the maximum red and the interlock."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import Net
from hetero_tsc.graph import ControlGraph, Indices
from hetero_tsc.interlock import Interlocks
from hetero_tsc.streams import Streams
from hetero_tsc.tracks import Tracks
from hetero_tsc.traffic import Floats, Traffic
from hetero_tsc.traps import Traps
from hetero_tsc.waits import Waits

type Flags = NDArray[np.bool_]


class Mask:
    """``update`` works out a decision's choices, and ``enforce`` holds the actions to them."""

    def __init__(self, graph: ControlGraph, net: Net, streams: Streams) -> None:
        self._graph, self._streams = graph, streams
        self._interlocks = Interlocks.of(graph)
        self._tracks = Tracks.of(graph)
        self._traps = Traps.of(graph, net)
        self._junction_of_phase = np.repeat(np.arange(len(graph.junctions)), graph.phase_counts)
        self._junction_of_stream = graph.junction_of[streams.movement]

    def reset(self) -> None:
        self._decisions = 0
        self.closed: dict[int, set[int]] = {}  # by junction: signals to keep red in any phase

    def update(self, traffic: Traffic, phase: Indices, free: Flags, waits: Waits) -> Flags:
        """The joined mask. ``free`` [J] have had their minimum green."""
        self._phase, self._free, self._waited = phase, free, waits.at_red
        self._mask: Flags = free.take(self._junction_of_phase)
        self._mask[self._graph.phase_starts + phase] = True
        self._restricted: list[int] = []  # junctions that are free to change, but not to any phase
        self._overdue: list[int] = []  # movements
        if len(streams := (waits.at_red >= self._graph.max_red).nonzero()[0]):
            self._overdue = self._streams.movement[streams].tolist()
            self._serve_longest_waiters(set(self._junction_of_stream[streams].tolist()))
        if self._tracks:
            self._bar(self._tracks.barred(traffic))
        self.closed = {}
        if self._interlocks:
            self._decisions += 1
            barred, urged = self._interlocks.orders(traffic, self._decisions)
            if barred:
                self._close(self._bar(barred, self._interlocks.ways_out(traffic)))
            self._urge(urged)
        for movement in (waits.at_yield >= self._graph.max_red).nonzero()[0].tolist():
            self._relieve(movement)
        if self._traps:  # their phases may be the way out of the same road
            self._close(self._traps.barred(traffic))
        return self._mask

    def enforce(self, actions: Indices) -> Indices:
        """[J]. A masked action gives way to the current phase, or else to the longest waiters'."""
        wanted = np.where(self._free, actions, self._phase)
        for index in self._restricted:
            if not (allowed := self._allowed(index))[wanted[index]]:
                relief = self._streams.served[index] @ self._waited_at(index)
                current = self._phase[index]
                wanted[index] = current if allowed[current] else (allowed * (1 + relief)).argmax()
        return wanted

    def _allowed(self, index: int) -> Flags:
        """A view of one junction's part of the mask."""
        return self._mask[self._graph.phase_slices[self._graph.ids[index]]]

    def _waited_at(self, index: int) -> Floats:
        return self._waited[self._streams.of_junction[index]]

    def _serve_longest_waiters(self, overdue: set[int]) -> None:
        for index in overdue:
            if self._free[index]:
                longest = self._waited_at(index).argmax()
                self._allowed(index)[:] = self._streams.served[index][:, longest]
                self._restricted.append(index)

    def _bar(self, movements: list[int], spared: Sequence[int] = ()) -> list[int]:
        """Take their phases out of the mask, and return the movements for which that fails.

        A junction's last phase stays, and so does the last that serves one of ``spared``.
        """
        still_open = []
        for movement in movements:
            index = self._graph.movements[movement].junction
            junction, own = self._graph.junctions[index], self._allowed(index)
            serves, first = junction.serves > 0, junction.movements.start
            left = own & ~serves[:, movement - first]
            exits = serves[:, [m - first for m in spared if m in junction.movements]]
            if left.any() and (left @ exits == own @ exits).all():
                own[:] = left
                self._restricted.append(index)
            else:
                still_open.append(movement)
        return still_open

    def _urge(self, movements: list[int]) -> None:
        """Prefer the phases that serve them."""
        for movement in movements:
            junction = self._graph.junctions[index := self._graph.movements[movement].junction]
            self._prefer(index, junction.serves[:, movement - junction.movements.start] > 0)

    def _relieve(self, movement: int) -> None:
        """Give it `G`, or else end its `g`, so that whoever stands within the junction gets out."""
        junction = self._graph.junctions[index := self._graph.movements[movement].junction]
        column = movement - junction.movements.start
        protects = junction.protects[:, column]
        self._prefer(index, protects if protects.any() else junction.serves[:, column] == 0)

    def _prefer(self, index: int, phases: Flags) -> None:
        """Of the phases left, keep these, if any is among them."""
        if (left := (own := self._allowed(index)) & phases).any():
            own[:] = left
            self._restricted.append(index)

    def _close(self, movements: list[int]) -> None:
        """Keep only their own signals red in any phase, but none that an overdue movement needs."""
        for index, signal in self._signals(movements) - self._signals(self._overdue):
            self.closed.setdefault(index, set()).add(signal)

    def _signals(self, rows: list[int]) -> set[tuple[int, int]]:
        """Of those movements, each with its junction. Movements can share one."""
        movements = map(self._graph.movements.__getitem__, rows)
        return {(m.junction, link.signal) for m in movements for link in m.links}
