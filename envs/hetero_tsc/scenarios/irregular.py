"""Seeded irregular networks, ``random:SEED``, with what makes real ones hard.

They have uneven and very short blocks, missing arms, one-way streets, turn pockets, short
approach lanes, joined lights, left-hand traffic, crossings and mixed fleets.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Net, read_net
from hetero_tsc.scenarios.demand import RandomTrips, generate_demand
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, GUESSED_PROGRAMS, Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row

T = TypeVar("T")
Points = dict[str, NDArray[np.float64]]  # node -> x, y in m
_BLOCKS_M = ((30, 60), (60, 120), (80, 160), (100, 250), (120, 250), (150, 300), (200, 450))


@dataclass(frozen=True)
class _Road:
    start: str
    end: str
    lanes: int
    speed: float  # m/s


def irregular_scenario(seed: int, coverage: float | None, scratch: Scratch) -> Scenario:
    rng = np.random.default_rng(seed)
    while True:
        points, roads = _streets(rng)
        arms = Counter(n for pair in {frozenset((r.start, r.end)) for r in roads} for n in pair)
        entries, exits = Counter(r.end for r in roads), Counter(r.start for r in roads)
        junctions = [n for n in points if arms[n] > 2 and entries[n] > 1 and exits[n]]
        if junctions:
            break
    share = _pick(rng, (1.0, 1.0, 1.0, 0.75, 0.5))
    count = max(1, round((coverage or share) * len(junctions)))
    signals = {junctions[index] for index in rng.permutation(len(junctions))[:count]}
    roads = list(_with_approaches(rng, points, roads, set(junctions)))
    net_file = build_net(scratch.path, list(_plain(points, roads, signals)), *_options(rng))
    net = read_net(net_file)
    demand = _varied(rng, net, generate_demand(net, net_file, rng, rng.uniform(0.2, 1.0)))
    return Scenario(
        name=f"random:{seed}",
        net=net,
        net_file=net_file,
        scratch=scratch,
        demand=demand,
        end=1800.0,
        goals=demand.goals,
        notes=(GENERATED_DEMAND, GUESSED_PROGRAMS),
    )


def _streets(rng: np.random.Generator) -> tuple[Points, list[_Road]]:
    """A warped lattice whose outer ring of nodes are the ends of the entry roads."""
    shape = _pick(rng, ((1, 2), (1, 3), (1, 4), (1, 6), (2, 2), (2, 3), (2, 4), (3, 3), (3, 4)))
    gaps = [
        np.array([rng.uniform(90, 300), *(_block(rng) for _ in range(n - 1)), rng.uniform(90, 300)])
        for n in shape
    ]
    places = [np.concatenate([[0], np.cumsum(gap)]) for gap in gaps]
    points: Points = {}
    for row, column in np.ndindex(shape[0] + 2, shape[1] + 2):
        room = [gap[max(0, i - 1) : i + 1].min() for gap, i in zip(gaps, (row, column))]
        jitter = rng.uniform(-0.15, 0.15, 2) * min(room)
        points[f"r{row}c{column}"] = np.array([places[1][column], places[0][row]]) + jitter
    streets = [[f"r{r + 1}c{c}" for c in range(shape[1] + 2)] for r in range(shape[0])]
    streets += [[f"r{r}c{c + 1}" for r in range(shape[0] + 2)] for c in range(shape[1])]
    roads = []
    for number, street in enumerate(streets):
        is_main = number == 0  # it is whole, and holds the network together
        lanes = _pick(rng, (1, 2, 2, 3) if is_main else (1, 1, 1, 2, 2, 3))
        speed = _pick(rng, (30, 40, 50, 50, 50) if lanes == 1 else (50, 50, 50, 60, 70)) / 3.6
        is_one_way = not is_main and rng.random() < 0.12
        for start, end in pairwise(street[:: _pick(rng, (1, -1))]):
            if is_main or rng.random() > 0.17:
                roads.append(_Road(start, end, lanes, speed))
                roads += [] if is_one_way else [_Road(end, start, lanes, speed)]
    return points, roads


def _block(rng: np.random.Generator) -> float:
    return float(rng.uniform(*_pick(rng, _BLOCKS_M)))


def _with_approaches(
    rng: np.random.Generator, points: Points, roads: list[_Road], junctions: set[str]
) -> Iterator[_Road]:
    """Split some roads before their junction, most for a turn pocket. Adds to ``points``."""
    chance = _pick(rng, (0.0, 0.3, 0.6, 0.9))
    for road in roads:
        along = points[road.start] - points[road.end]
        length = float(np.linalg.norm(along))
        if road.end not in junctions or length < 75 or rng.random() >= chance:
            yield road
            continue
        split = f"{road.start}-{road.end}"
        points[split] = points[road.end] + along / length * rng.uniform(25, min(110, length - 40))
        yield replace(road, end=split)
        yield replace(road, start=split, lanes=min(4, road.lanes + _pick(rng, (0, 1, 1, 1, 2))))


def _plain(points: Points, roads: list[_Road], signals: set[str]) -> Iterator[Row]:
    for node in dict.fromkeys(node for road in roads for node in (road.start, road.end)):
        kind = "traffic_light" if node in signals else "priority"
        yield "node", {"id": node, "x": points[node][0], "y": points[node][1], "type": kind}
    for road in roads:
        ends = {"id": f"{road.start}_{road.end}", "from": road.start, "to": road.end}
        yield "edge", {**ends, "numLanes": road.lanes, "speed": road.speed, "priority": road.lanes}


def _options(rng: np.random.Generator) -> Iterator[object]:
    yield from ("--tls.allred.time", _pick(rng, (0, 0, 0, 1, 2, 3)))
    yield from ("--tls.left-green.time", _pick(rng, (0, 6, 6)))
    yield from ("--tls.minor-left.max-speed", _pick(rng, (20, 20, 20, 15)))
    yield "--no-turnarounds" if rng.random() < 0.7 else "--no-turnarounds.except-turnlane"
    yield "--no-turnarounds.geometry"
    if rng.random() < 0.15:
        yield "--lefthand"
    if rng.random() < 0.35:
        yield from ("--tls.join", "--tls.join-dist", 50)
    if rng.random() < 0.15:
        yield from ("--sidewalks.guess", "--sidewalks.guess.max-speed", 20, "--crossings.guess")


def _varied(rng: np.random.Generator, net: Net, demand: RandomTrips) -> RandomTrips:
    """The demand with a fleet of its own, waves over time, and walkers if there are crossings."""
    length, gap = _pick(rng, ((5.0, 2.5), (5.0, 2.5), (4.3, 1.5), (4.5, 2.0)))
    fleet: tuple[tuple[float, dict[str, object]], ...] = (
        (1.0, {"length": length, "minGap": gap, "sigma": _pick(rng, (0.5, 0.5, 0.2))}),
        (_pick(rng, (0.0, 0.02, 0.06)), {"vClass": "bus"}),
    )
    walks = []
    for light in net.lights.values():
        if any(link.turn == CROSSING for link in light.links):
            arms = sorted({link.from_edge for link in light.links if link.turn != CROSSING})
            walks += [(start, goal) for start in arms for goal in arms if start != goal]
    walk_rate = len(net.lights) * rng.uniform(0.005, 0.06) if walks else 0.0
    swing = _pick(rng, (0.0, 0.3, 0.6))
    return replace(demand, fleet=fleet, swing=swing, walks=tuple(walks), walk_rate=walk_rate)


def _pick(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]
