"""For each edge of each route: the next movement, and how far off it is.

SUMO's ``getNextTLS`` answers the same, but walks the whole route at every call, so its cost grows
with the network. Here a route is walked once, and a step only looks rows up.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import Net
from hetero_tsc.graph import ControlGraph

_FAR_M = 1e9
_MAX_ROWS = 2_000_000  # beyond this, a reset forgets the routes of earlier episodes
_NO_LIGHT = -1


class Lookahead(dict[str, int]):
    """Maps a route's id to the row of its first edge. Row 0 leads nowhere."""

    def __init__(self, graph: ControlGraph, net: Net) -> None:
        self._none = len(graph.movements)
        # By edge and next edge: the movement, and m on to its light or to that next edge.
        self._ways: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
        rows = {
            (m.links[0].from_edge, m.links[0].to_edge): n for n, m in enumerate(graph.movements)
        }
        for turn in net.turns:
            metres = net.edges[turn.from_edge].length
            row = rows.get((turn.from_edge, turn.to_edge), self._none)
            way = (row, metres) if turn.light else (_NO_LIGHT, metres + turn.length)
            self._ways[turn.from_edge][turn.to_edge] = way
        self._forget()

    def reset(self, edges_of: Callable[[str], tuple[str, ...]]) -> None:
        self.clear()  # ids mean other routes now
        self._edges_of = edges_of
        if len(self._metres) > _MAX_ROWS:
            self._forget()

    def read(
        self, rows: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        """The next movement, the one after (M for none), and m to the next from edge start."""
        return (
            np.frombuffer(self._next, np.int64).take(rows),
            np.frombuffer(self._after, np.int64).take(rows),
            np.frombuffer(self._metres).take(rows),
        )

    def __missing__(self, route: str) -> int:
        edges = self._edges_of(route)
        if (first := self._firsts.get(edges)) is None:
            first = self._firsts[edges] = len(self._metres)
            self._walk(edges)
        self[route] = first
        return first

    def _walk(self, edges: tuple[str, ...]) -> None:
        """Backwards, from a spare row for a vehicle that has passed the last edge."""
        ways, unknown = self._ways, (_NO_LIGHT, 0.0)
        movement = after = self._none
        metres, following = _FAR_M, ""
        rows = [(movement, after, metres)]
        for edge in reversed(edges):
            here, length = ways[edge].get(following, unknown)
            if here == _NO_LIGHT:
                metres += length
            else:
                movement, after, metres = here, movement, length
            rows.append((movement, after, metres))
            following = edge
        nexts, afters, distances = map(list, zip(*reversed(rows)))
        self._next.fromlist(nexts)
        self._after.fromlist(afters)
        self._metres.fromlist(distances)

    def _forget(self) -> None:
        self._firsts: dict[tuple[str, ...], int] = {}
        self._next, self._after = array("q", [self._none]), array("q", [self._none])
        self._metres = array("d", [_FAR_M])
