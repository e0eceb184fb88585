"""Generated demand: routable trips, weighted by road class and scaled to the busiest junction."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from hetero_phasegen import InputError, Light, Net
from hetero_phasegen.conflicts import link_ranks
from hetero_phasegen.files import top_elements
from hetero_phasegen.programs import green_states
from hetero_tsc.geometry import read_geometry
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row, run_tool, write_xml, xml_tree

type Trip = tuple[
    int, str, dict[str, str], Row
]  # s after the start, tag, attributes, route or walk

_LINE_BUS: Row = "vType", {"id": "line", "vClass": "bus"}
_LANE_CAPACITY = 0.5  # veh/s
_LOAD = 0.4  # of the busiest junction at scale 1: busy, with room for the time lost in changes
_LONGEST_TRIP_S, _SIGNAL_S = 150.0, 20.0  # at the speed limits, with so much for each signal
_DETOUR, _DETOUR_M = 2.0, 20.0  # a stretch of a trip is at most this times its beeline, plus this
_ENTRY_M = 1500.0  # a road into the network stands for this much road outside
_ROAD_CLASSES = {
    "motorway": 4.0,
    "trunk": 4.0,
    "primary": 3.0,
    "secondary": 2.0,
    "tertiary": 1.5,
    "residential": 0.5,
    "unclassified": 0.5,
    "living_street": 0.1,
    "service": 0.1,
}


@dataclass(frozen=True)
class RandomTrips:
    """Poisson arrivals on fixed routes, each as likely as the next."""

    routes: tuple[str, ...]  # edges, separated by spaces
    rate: float  # veh/s
    fleet: tuple[tuple[float, dict[str, object]], ...] = ()  # shares and attributes of vTypes
    swing: float = 0.0  # how far each origin's rate rises and falls over time, 0 to 1
    walks: tuple[tuple[str, str], ...] = ()  # from edge, to edge
    walk_rate: float = 0.0  # persons/s
    bus_lines: tuple[tuple[str, float], ...] = ()  # routes, and buses/s on each

    @property
    def goals(self) -> tuple[str, ...]:
        return tuple(sorted({route.rpartition(" ")[2] for route in self.routes}))

    def write(
        self, path: Path, rng: np.random.Generator, begin: float, end: float, scale: float
    ) -> None:
        fleet = self.fleet or ((1.0, {}),)
        types = (("vType", {"id": f"type{i}", **values}) for i, (_, values) in enumerate(fleet))
        tree = xml_tree("routes", [*types, *[_LINE_BUS] * bool(self.bus_lines)])
        # Separate streams, so that a longer episode only adds traffic at its end.
        driving, walking = rng.spawn(2)
        trips = [*self._vehicles(driving, end - begin, scale, [share for share, _ in fleet])]
        trips += self._persons(walking, end - begin, scale)
        trips += self._buses(rng, end - begin)
        for number, (time, tag, values, part) in enumerate(sorted(trips, key=lambda t: t[0])):
            tree.append(xml_tree(tag, [part], id=number, depart=f"{begin + time:.0f}", **values))
        tree.addprevious(etree.Comment(f" {GENERATED_DEMAND} "))
        write_xml(path, tree.getroottree())

    def _vehicles(
        self, rng: np.random.Generator, span: float, scale: float, shares: list[float]
    ) -> Iterator[Trip]:
        origins = sorted({route.partition(" ")[0] for route in self.routes})
        waves = dict(zip(origins, rng.uniform((600, 0), (2400, math.tau), (len(origins), 2))))
        limits = np.cumsum(shares) / sum(shares)
        for time in _arrivals(rng, self.rate * scale * (1 + self.swing), span):
            route = self.routes[rng.integers(len(self.routes))]
            period, shift = waves[route.partition(" ")[0]]
            level = 1 + self.swing * math.sin(math.tau * time / period + shift)
            if rng.random() * (1 + self.swing) <= level:
                yield _vehicle(time, f"type{limits.searchsorted(rng.random())}", route)

    def _buses(self, rng: np.random.Generator, span: float) -> Iterator[Trip]:
        """A timetable does not grow with the demand."""
        for (route, rate), stream in zip(self.bus_lines, rng.spawn(len(self.bus_lines))):
            yield from (_vehicle(time, "line", route) for time in _arrivals(stream, rate, span))

    def _persons(self, rng: np.random.Generator, span: float, scale: float) -> Iterator[Trip]:
        for time in _arrivals(rng, self.walk_rate * scale, span):
            start, goal = self.walks[rng.integers(len(self.walks))]
            yield time, "person", {"departPos": "random"}, ("walk", {"from": start, "to": goal})


def _vehicle(time: int, kind: str, route: str) -> Trip:
    values = {"type": kind, "departLane": "best", "departSpeed": "max"}
    return time, "vehicle", values, ("route", {"edges": route})


def _arrivals(rng: np.random.Generator, rate: float, span: float) -> Iterator[int]:
    time = 0.0
    while rate and (time := time + rng.exponential(1 / rate)) < span:
        yield int(time)


def generate_demand(
    net: Net,
    net_file: Path,
    rng: np.random.Generator | None = None,
    spread: float = 0.0,
    whole: bool = False,
) -> RandomTrips:
    """Routes between random edges. ``spread`` is the log-SD of an extra random weight on each.

    Unless ``whole``, long routes are cut short, detours dropped and the load levelled.
    """
    rng = rng or np.random.default_rng(0)
    roads = [name for name, edge in net.edges.items() if edge.takes_cars]
    if not roads:
        raise InputError("cannot generate demand: the network has no road for cars")
    turns = [turn for turn in net.turns if turn.takes_cars and not turn.is_turnaround]
    count = int(np.clip(3 * len(roads), 400, 4000))
    ends = [
        rng.choice(roads, count, p=_weights(net, roads, inner, rng, spread))
        for inner in ({turn.to_edge for turn in turns}, {turn.from_edge for turn in turns})
    ]
    pairs = [pair for pair in zip(*ends) if pair[0] != pair[1]]
    routes = find_routes(net_file, pairs, noise=1.5)
    if not whole:
        routes = list(_shortened(net, routes, rng)) or routes
        routes = _levelled(net, list(direct_routes(net, net_file, routes)) or routes, rng)
    return RandomTrips(tuple(map(" ".join, routes)), _LOAD / _peak_load(net, routes))


def _weights(
    net: Net, roads: list[str], inner: set[str], rng: np.random.Generator, spread: float
) -> NDArray[np.float64]:
    """How likely a trip is to start (or end) on each road. Those not ``inner`` lead in (out)."""
    weights = rng.lognormal(0, spread, len(roads))
    for index, name in enumerate(roads):
        edge = net.edges[name]
        road_class = edge.kind.partition("|")[0].removeprefix("highway.").removesuffix("_link")
        weight = _ROAD_CLASSES.get(road_class, edge.speed / 13.89) * len(edge.lanes)
        is_end = name not in inner and weight >= 0.55  # a side street's end is only a dead end
        weights[index] *= weight * (_ENTRY_M if is_end else edge.length)
    return np.asarray(weights / weights.sum())


def find_routes(
    net_file: Path, pairs: Sequence[Sequence[str]], noise: float = 1.0
) -> list[list[str]]:
    """Those that exist and have two edges or more. Roads seem up to ``noise`` times as slow."""
    scratch = Scratch()
    rows = (("trip", {"id": i, "depart": 0, "from": a, "to": b}) for i, (a, b) in enumerate(pairs))
    trips = write_xml(scratch.path / "trips.xml", xml_tree("routes", rows))
    routed = scratch.path / "routes.xml"
    run_tool(
        "duarouter",
        *("-n", net_file, "-r", trips, "-o", routed, "--alternatives-output", "NUL"),
        *("--ignore-errors", "--no-warnings", "--xml-validation", "never"),
        *("--routing-algorithm", "astar", "--weights.random-factor", noise),
        *("--weights.turnaround-penalty", 120),
    )
    found = (e.find("route").get("edges").split() for e in top_elements(routed) if len(e))
    if not (routes := [route for route in found if len(route) > 1]):
        raise InputError("cannot generate demand: no two roads for cars are connected")
    return routes


def _shortened(net: Net, routes: list[list[str]], rng: np.random.Generator) -> Iterator[list[str]]:
    """Of a long route, only a stretch that passes a signal, if it has any.

    On a large map, most whole trips could not end within an episode, and would spend it far
    from anything that a controller can change.
    """
    signalled = {(turn.from_edge, turn.to_edge) for turn in net.turns if turn.light}
    for route in routes:
        is_signalled = np.array([turn in signalled for turn in pairwise([*route, ""])])
        driving = [net.edges[edge].length / net.edges[edge].speed for edge in route]
        times = np.cumsum(driving + _SIGNAL_S * is_signalled)
        if times[-1] <= _LONGEST_TRIP_S:
            yield route
        elif before := np.flatnonzero(is_signalled).tolist():
            at = before[rng.integers(len(before))]
            start = times[at] - rng.uniform(0.2, 0.8) * _LONGEST_TRIP_S
            first, end = times.searchsorted([start, start + _LONGEST_TRIP_S])
            yield route[first : max(end, at + 2)]


def direct_routes(net: Net, net_file: Path, routes: list[list[str]]) -> Iterator[list[str]]:
    """Those that nowhere double back.

    Trips between random roads do so far more often than real ones, through slip roads and gaps
    in the median. Their queues close small rings, which no signal can free.
    """
    shapes = read_geometry(net_file).lanes
    ends = {name: shapes[edge.lanes[0]][[0, -1]] @ (1, 1j) for name, edge in net.edges.items()}
    for route in routes:
        points = np.concatenate([ends[edge] for edge in route])
        driven = np.abs(np.diff(points, prepend=points[0])).cumsum()
        beeline = np.abs(points - points[:, None])
        if (driven - driven[:, None] <= _DETOUR * beeline + _DETOUR_M).all():
            yield route


def _levelled(net: Net, routes: list[list[str]], rng: np.random.Generator) -> list[list[str]]:
    """The routes drawn again, so that many corridors are about equally busy.

    Otherwise one junction jams while the rest of a large map is still empty.
    """
    passing = Counter(edge for route in routes for edge in route)
    load = {edge: count / len(net.edges[edge].lanes) for edge, count in passing.items()}
    peaks = np.array([max(map(load.__getitem__, route)) for route in routes])
    share = peaks / np.percentile(peaks, 60) if routes else peaks
    weights = np.minimum(share, 1 / share)
    return [route for route, weight in zip(routes, weights) if rng.random() < weight]


def _peak_load(net: Net, routes: list[list[str]]) -> float:
    """The share of its capacity that the busiest light or road needs for 1 veh/s in all."""
    turning = Counter(pair for route in routes for pair in pairwise(route))
    passing = Counter(edge for route in routes for edge in route)
    road = max(count / len(net.edges[edge].lanes) for edge, count in passing.items())
    light = max(_critical_flow(light, turning) for light in net.lights.values())
    return max(road, light) / len(routes) / _LANE_CAPACITY


def _critical_flow(light: Light, turning: Counter[tuple[str, str]]) -> float:
    """Webster's sum, over the own greens, of the flow on the busiest lane of each."""
    green = link_ranks(light, green_states(light.program)) > 0
    parallel = Counter((link.from_edge, link.to_edge) for link in light.links)
    lanes: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(green)))
    for link, served in zip(light.links, green.T):
        pair = link.from_edge, link.to_edge
        lanes[link.lane] += served * turning[pair] / parallel[pair] / max(1, served.sum())
    return float(np.max(list(lanes.values()), axis=0).sum())
