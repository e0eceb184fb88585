"""For each edge of each route: the next movement, and how far off it is.

SUMO's ``getNextTLS`` answers the same, but walks the whole route at every call, so its cost grows
with the network. Here a route is walked once, and a step only looks rows up.
"""

from array import array
from collections import defaultdict
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import Net
from hetero_tsc.graph import ControlGraph
from hetero_tsc.traps import trap_turns

_FAR_M = 1e9
_MAX_ROWS = 2_000_000  # beyond this, a reset forgets the routes of earlier episodes
NO_LIGHT = -1
# By edge and next edge: the movement (M if no agent controls it), m of the edge, m to the next.
type Ways = dict[str, dict[str, tuple[int, float, float]]]


class Lookahead(dict[str, int]):
    """Maps a route's id to the row of its first edge. Row 0 leads nowhere."""

    def __init__(self, graph: ControlGraph, net: Net) -> None:
        self._none = len(graph.movements)
        self._traps = trap_turns(net)
        self.ways: Ways = defaultdict(dict)
        rows = {
            (m.links[0].from_edge, m.links[0].to_edge): n for n, m in enumerate(graph.movements)
        }
        for turn in net.turns:
            row = rows.get((turn.from_edge, turn.to_edge), self._none) if turn.light else NO_LIGHT
            way = row, net.edges[turn.from_edge].length, turn.length
            self.ways[turn.from_edge][turn.to_edge] = way
        self._forget()

    def reset(self) -> None:
        self.clear()  # ids mean other routes now
        if len(self._movements) > 2 * _MAX_ROWS:
            self._forget()

    def read(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """[2, rows] each: the next movement and the one after (M for none); m to them."""
        return (
            np.frombuffer(self._movements, np.int64).reshape(-1, 2).take(rows, 0).T,
            np.frombuffer(self._metres).reshape(-1, 2).take(rows, 0).T,
        )

    def turns_round(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each has one of the ``trap_turns`` still before it, or is just making one."""
        return np.frombuffer(self._turns_round, np.bool_).take(rows)

    def add(self, route: str, edges: tuple[str, ...]) -> int:
        if (first := self._firsts.get(edges)) is None:
            first = self._firsts[edges] = len(self._movements) // 2
            self._walk(edges)
            turns = enumerate(pairwise(edges), 2) if self._traps else ()
            # Up to the edge after its last such turn.
            rows = max((n for n, turn in turns if turn in self._traps), default=0)
            self._turns_round += b"\1" * rows + bytes(len(edges) + 1 - rows)
        self[route] = first
        return first

    def _walk(self, edges: tuple[str, ...]) -> None:
        """Backwards, from a spare row for a vehicle that has passed the last edge."""
        ways, unknown = self.ways, (NO_LIGHT, 0.0, 0.0)
        movement = after = self._none
        metres = further = _FAR_M  # from the edge's start
        following = ""
        movements, distances = [after, movement], [further, metres]
        for edge in reversed(edges):
            here, length, across = ways[edge].get(following, unknown)
            if here == NO_LIGHT:
                metres += length + across
                further += length + across
            else:
                movement, after, metres, further = here, movement, length, metres + length + across
            movements += after, movement
            distances += further, metres
            following = edge
        self._movements.fromlist(movements[::-1])
        self._metres.fromlist(distances[::-1])

    def _forget(self) -> None:
        self._firsts: dict[tuple[str, ...], int] = {}
        self._turns_round = bytearray(1)
        self._movements, self._metres = array("q", [self._none] * 2), array("d", [_FAR_M] * 2)
