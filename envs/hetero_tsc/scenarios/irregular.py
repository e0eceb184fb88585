"""Seeded irregular networks, ``random:SEED``, with what makes real ones hard.

They have uneven and very short blocks, skewed, missing and fifth arms, one-way streets, dual
carriageways, turn pockets, side streets just before a signal, joined lights, shared signals,
left-hand traffic, crossings and mixed fleets.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Net, read_net
from hetero_tsc.scenarios.demand import RandomTrips, generate_demand
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, GUESSED_PROGRAMS, Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row

type Points = dict[str, NDArray[np.float64]]  # node -> x, y in m
_SHAPES = ((1, 2), (1, 3), (1, 4), (1, 6), (2, 2), (2, 3), (2, 4), (3, 3), (3, 4))
_SIDE_SPEED = 20 / 3.6
_BLOCKS_M = ((40, 70), (60, 120), (80, 160), (100, 250), (120, 250), (150, 300), (200, 450))


@dataclass(frozen=True)
class _Road:
    start: str
    end: str
    lanes: int
    speed: float  # m/s


@dataclass(frozen=True)
class _Street:
    lanes: int
    speed: float  # m/s
    ways: tuple[int, ...]  # 1 along the lattice's axis, −1 against it
    gaps: float  # the chance that a block of it is missing


@dataclass(frozen=True)
class Layout:
    """What a family of networks draws from."""

    shapes: Sequence[tuple[int, int]] = _SHAPES  # rows and columns of junctions
    dual: tuple[float, float] = 0.2, 0.2  # the chance that two rows, or columns, are one street
    median_m: tuple[float, float] = 20, 36  # between the halves of such a dual carriageway
    joined: float = 0.5  # the chance that close signals are one light
    all_red_s: Sequence[int] = 0, 0, 0, 1, 2, 3


def irregular_scenario(
    seed: int, coverage: float | None, scratch: Scratch, layout: Layout = Layout()
) -> Scenario:
    rng = np.random.default_rng(seed)
    left_hand = rng.random() < 0.15
    while True:
        points, roads = _streets(rng, left_hand, layout)
        arms = Counter(n for pair in {frozenset((r.start, r.end)) for r in roads} for n in pair)
        entries, exits = Counter(r.end for r in roads), Counter(r.start for r in roads)
        junctions = [n for n in points if arms[n] > 2 and entries[n] > 1 and exits[n]]
        if junctions:
            break
    share = _pick(rng, (1.0, 1.0, 1.0, 0.75, 0.5))
    count = max(1, round((coverage or share) * len(junctions)))
    signals = {junctions[index] for index in rng.permutation(len(junctions))[:count]}
    roads = list(_with_approaches(rng, points, roads, set(junctions), left_hand))
    plain = list(_plain(points, roads, signals))
    net_file = build_net(scratch.path, plain, *_options(rng, layout), "--lefthand", left_hand)
    net = read_net(net_file)
    demand = _varied(
        rng, net, generate_demand(net, net_file, rng, rng.uniform(0.2, 1.0), whole=True)
    )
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


def _streets(
    rng: np.random.Generator, left_hand: bool, layout: Layout
) -> tuple[Points, list[_Road]]:
    """A warped lattice whose outer ring of nodes are the ends of the entry roads."""
    shape = _pick(rng, layout.shapes)
    roads, gaps = [], []
    for axis, count in enumerate(shape):
        blocks = [rng.uniform(*_pick(rng, _BLOCKS_M)) for _ in range(count - 1)]
        kinds = [_street(rng, is_main=axis == number == 0) for number in range(count)]
        if count > 1 and rng.random() < layout.dual[axis]:
            first, way = int(rng.integers(count - 1)), 1 if left_hand == bool(axis) else -1
            blocks[first] = rng.uniform(*layout.median_m)
            kinds[first : first + 2] = [
                replace(kinds[first], ways=(w,), gaps=0) for w in (way, -way)
            ]
        gaps.append(np.array([rng.uniform(90, 300), *blocks, rng.uniform(90, 300)]))
        for number, kind in enumerate(kinds, 1):
            cells = [(number, i)[:: 1 - 2 * axis] for i in range(shape[1 - axis] + 2)]
            for ends in pairwise(f"r{row}c{column}" for row, column in cells):
                if rng.random() >= kind.gaps:
                    roads += [
                        _Road(ends[way < 0], ends[way > 0], kind.lanes, kind.speed)
                        for way in kind.ways
                    ]
    ys, xs = (np.concatenate([[0], np.cumsum(gap)]) for gap in gaps)
    shear = _pick(rng, (0, 0, 0.2, 0.6)) * rng.uniform(-1, 1)
    points: Points = {}
    for row, column in np.ndindex(len(ys), len(xs)):
        name = f"r{row}c{column}"
        room = min(gap[max(0, i - 1) : i + 1].min() for gap, i in zip(gaps, (row, column)))
        points[name] = (
            np.array([xs[column] + shear * ys[row], ys[row]]) + rng.uniform(-0.15, 0.15, 2) * room
        )
        if 0 < row <= shape[0] and 0 < column <= shape[1] and room > 120 and rng.random() < 0.1:
            roads += _side_street(points, name, np.array([55 + 55 * shear, 55]))
    return points, roads


def _street(rng: np.random.Generator, is_main: bool) -> _Street:
    """The main street is whole and two-way, and holds the network together."""
    lanes = _pick(rng, (1, 2, 2, 3) if is_main else (1, 1, 1, 2, 2, 3))
    speed = _pick(rng, (30, 40, 50, 50, 50) if lanes == 1 else (50, 50, 50, 60, 70)) / 3.6
    ways = (_pick(rng, (1, -1)),) if not is_main and rng.random() < 0.12 else (1, -1)
    return _Street(lanes, speed, ways, 0.0 if is_main else 0.17)


def _side_street(points: Points, node: str, offset: NDArray[np.float64]) -> list[_Road]:
    end = f"{node}-side"
    points[end] = points[node] + offset
    return [_Road(node, end, 1, _SIDE_SPEED), _Road(end, node, 1, _SIDE_SPEED)]


def _with_approaches(
    rng: np.random.Generator,
    points: Points,
    roads: list[_Road],
    junctions: set[str],
    left_hand: bool,
) -> Iterator[_Road]:
    """Split some roads before their junction, for a turn pocket or a side street."""
    chance = _pick(rng, (0.0, 0.3, 0.6, 0.9))
    for road in roads:
        along = points[road.start] - points[road.end]
        length = float(np.linalg.norm(along))
        if road.end not in junctions or length < 85 or rng.random() >= chance:
            yield road
            continue
        split, along = f"{road.start}-{road.end}", along / length
        points[split] = points[road.end] + along * rng.uniform(22, min(110, length - 40))
        yield replace(road, end=split)
        yield replace(road, start=split, lanes=min(4, road.lanes + _pick(rng, (0, 1, 1, 1, 2))))
        if rng.random() < 0.15:
            kerb = np.array([-along[1], along[0]]) * (-1 if left_hand else 1)
            yield from _side_street(points, split, 45 * kerb)


def _plain(points: Points, roads: list[_Road], signals: set[str]) -> Iterator[Row]:
    for node in dict.fromkeys(node for road in roads for node in (road.start, road.end)):
        kind = "traffic_light" if node in signals else "priority"
        yield "node", {"id": node, "x": points[node][0], "y": points[node][1], "type": kind}
    for road in roads:
        ends = {"id": f"{road.start}_{road.end}", "from": road.start, "to": road.end}
        yield (
            "edge",
            {
                **ends,
                "numLanes": road.lanes,
                "speed": road.speed,
                "priority": round(road.lanes * road.speed),
            },
        )


def _options(rng: np.random.Generator, layout: Layout) -> Iterator[object]:
    yield from ("--tls.allred.time", _pick(rng, layout.all_red_s))
    yield from ("--tls.left-green.time", _pick(rng, (0, 6, 6)))
    yield from ("--tls.minor-left.max-speed", _pick(rng, (20, 20, 20, 15)))
    yield "--no-turnarounds" if rng.random() < 0.7 else "--no-turnarounds.except-turnlane"
    yield "--no-turnarounds.geometry"
    yield from ("--tls.group-signals", rng.random() < 0.15)
    if rng.random() < layout.joined:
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
    if rng.random() < 0.12:
        fleet += ((0.06, {"vClass": "bicycle"}),)
    return replace(demand, fleet=fleet, swing=swing, walks=tuple(walks), walk_rate=walk_rate)


def _pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]
