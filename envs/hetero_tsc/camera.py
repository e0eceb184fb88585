"""``sensing="lanes"``: which movements a vehicle may take, judged by its lane alone.

A vehicle is shared out among the ways on from its lane, and again at each fork before the light.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import Net
from hetero_tsc.graph import Indices
from hetero_tsc.lookahead import NO_LIGHT, Ways
from hetero_tsc.traffic import RANGE_M, Sight

_ODDS = {"s": 3.0, "t": 0.2, "T": 0.2}  # by SUMO's direction; any other turn has 1
_LEAST_SHARE = 0.01
_WIDTH = 8  # movements per lane and light, the likeliest first


class Camera:
    """A table with a row for each of ``lanes``, filled when the first vehicle is seen there."""

    def __init__(self, net: Net, ways: Ways, lanes: Sequence[str], movements: int) -> None:
        self._net, self._ways, self._lanes, self._none = net, ways, lanes, movements
        self._is_filled = np.array([not lane for lane in lanes])
        shape = 2, len(lanes), _WIDTH  # the next light and the one after
        self._movement = np.full(shape, movements, np.intp)
        self._metres, self._share = np.zeros((2, *shape))
        self._links: dict[str, list[tuple[str, float]]] = {}

    def look(self, sumo: Any, lanes: Indices, position: NDArray[np.float64]) -> list[Sight]:
        """For vehicles ``position`` m along ``lanes``: their next light, and the one after."""
        self._sumo = sumo
        for row in set(lanes[~self._is_filled[lanes]].tolist()):
            self._fill(row)
        sights = []
        for movement, metres, share in zip(self._movement, self._metres, self._share):
            vehicle, column = share.take(lanes, 0).nonzero()
            at = lanes[vehicle], column
            sights.append(Sight(vehicle, movement[at], metres[at] - position[vehicle], share[at]))
        return sights

    def _fill(self, row: int) -> None:
        lane = self._lanes[row]
        shares: list[Counter[int]] = [Counter(), Counter()]
        nearest: dict[tuple[int, int], float] = {}
        reach = self._sumo.lane.getLength(lane) + RANGE_M
        for light, movement, metres, share in self._walk(lane, 0, 0.0, 1.0, reach):
            shares[light][movement] += share  # type: ignore[assignment]
            nearest[light, movement] = min(metres, nearest.get((light, movement), metres))
        for light, found in enumerate(shares):
            for column, (movement, share) in enumerate(found.most_common(_WIDTH)):
                at = light, row, column
                self._movement[at], self._share[at] = movement, share
                self._metres[at] = nearest[light, movement]
        self._is_filled[row] = True

    def _walk(
        self, lane: str, light: int, metres: float, share: float, reach: float
    ) -> Iterator[tuple[int, int, float, float]]:
        """From a lane's start: 0 or 1 lights passed, the movement, m to it, and the share."""
        if metres > reach or share < _LEAST_SHARE or light > 1:
            return
        for target, part in self._onward(lane):
            if lane in self._net.inner_lanes:
                movement, line, across = NO_LIGHT, 0.0, self._net.inner_lanes[lane]
            else:
                movement, line, across = self._ways[_edge(lane)][_edge(target)]
            if movement not in (NO_LIGHT, self._none):
                yield light, movement, metres + line, share * part
            passed = light + (movement != NO_LIGHT)
            yield from self._walk(target, passed, metres + line + across, share * part, reach)

    def _onward(self, lane: str) -> list[tuple[str, float]]:
        """The lanes that it leads to, with their shares. One that ends takes its neighbours'."""
        if lane not in self._links:
            road = self._net.edges.get(_edge(lane))
            links = self._road_links([lane]) or self._road_links(road.lanes if road else ())
            parallel = Counter(map(_edge, links))
            odds = {to: _ODDS.get(turn, 1.0) / parallel[_edge(to)] for to, turn in links.items()}
            self._links[lane] = [(to, odd / sum(odds.values())) for to, odd in odds.items()]
        return self._links[lane]

    def _road_links(self, lanes: Sequence[str]) -> dict[str, str]:
        links = (link for lane in lanes for link in self._sumo.lane.getLinks(lane))
        return {link[0]: link[6] for link in links if _edge(link[0]) in self._net.edges}


def _edge(lane: str) -> str:
    return lane.rpartition("_")[0]
