"""The typed graph of a network: LaneGroups, Movements, connectors and each junction's phases."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen.clearance import clearance
from hetero_phasegen.conflicts import link_ranks
from hetero_phasegen.net import CROSSING, Light, Link, Net
from hetero_phasegen.phases import PhaseSet, build_phases
from hetero_phasegen.programs import PROTECTED, YIELDING

_CONNECTOR_SCALE_S = 30.0


@dataclass(frozen=True, slots=True)
class LaneGroup:
    """One direction of a road from choice to choice, or a walking area (which has no lanes)."""

    edges: tuple[str, ...]
    length: float  # m
    lanes: int  # at its downstream end
    lane_metres: float
    speed: float  # m/s, over its whole length


@dataclass(frozen=True, slots=True)
class Movement:
    """The links of one light from one edge to another."""

    junction: int
    source: int  # LaneGroup
    target: int  # LaneGroup
    links: tuple[Link, ...]

    @property
    def turn(self) -> str:
        return self.links[0].turn

    @property
    def lanes(self) -> int:
        """How many incoming lanes it can use."""
        return len({link.lane for link in self.links})


@dataclass(frozen=True, slots=True)
class Connector:
    """A way from one LaneGroup into the next that no agent controls."""

    source: int
    target: int
    weight: float  # exp(−free-flow time / 30 s)


@dataclass(frozen=True, eq=False)
class Junction:
    """A controlled light.

    ``incidence`` is A_j, [phases, 2 × movements]. Column 2m is 1 where the phase protects
    movement m (some link is `G`), column 2m + 1 where it only lets it yield.
    """

    light: Light
    movements: range  # its rows among the graph's movements
    phases: tuple[str, ...]
    incidence: NDArray[np.int8]
    yellow: float  # s
    all_red: float  # s
    fallback: str  # why it has native phases when others were asked for

    @property
    def id(self) -> str:
        return self.light.id

    @cached_property
    def serves(self) -> NDArray[np.int8]:
        """[phases, movements]: the paper's A_j, which does not tell `G` from `g`."""
        return self.incidence[:, 0::2] | self.incidence[:, 1::2]

    @cached_property
    def protects(self) -> NDArray[np.bool_]:
        """[phases, movements]: it has `G`."""
        return self.incidence[:, 0::2] > 0

    @cached_property
    def shares(self) -> NDArray[np.float32]:
        """As ``incidence``, but with the share of the movement's lanes that get that service.

        A movement's lanes can have signals of their own, and a phase may open only some of them.
        """
        lanes = defaultdict(list)
        for index, (link, row) in enumerate(zip(self.light.links, self.movement_of)):
            lanes[row, link.lane].append(index)
        member = np.array([row for row, _ in lanes])[:, None] == np.array(self.movements)
        weights = np.kron(member / member.sum(axis=0), np.eye(2))
        return np.asarray(_incidence(self.light, self.phases, [*lanes.values()]) @ weights, "f4")

    @cached_property
    def movement_of(self) -> list[int]:
        """[links]: the row of each link's movement."""
        columns = zip(self.movements, _links_by_movement(self.light))
        rows = {index: row for row, column in columns for index in column}
        return [rows[index] for index in range(len(rows))]


@dataclass(frozen=True, eq=False)
class Graph:
    lane_groups: tuple[LaneGroup, ...]
    movements: tuple[Movement, ...]
    connectors: tuple[Connector, ...]
    junctions: tuple[Junction, ...]


def build_graph(
    net: Net, phases: PhaseSet = "permissive", lights: Collection[str] | None = None
) -> Graph:
    """The graph in which ``lights`` (by default, all) are controlled."""
    controlled = [light for light in net.lights.values() if lights is None or light.id in lights]
    lane_groups = [_lane_group(net, chain) for chain in _chains(net)]
    group_of = {edge: index for index, group in enumerate(lane_groups) for edge in group.edges}

    def group(edge: str) -> int:
        if edge not in group_of:
            group_of[edge] = len(lane_groups)
            lane_groups.append(LaneGroup((edge,), 0.0, 0, 0.0, 1.0))
        return group_of[edge]

    movements: list[Movement] = []
    junctions: list[Junction] = []
    for light in controlled:
        columns = _links_by_movement(light)
        rows = range(len(movements), len(movements) + len(columns))
        for column in columns:
            links = tuple(light.links[index] for index in column)
            source, target = group(links[0].from_edge), group(links[0].to_edge)
            movements.append(Movement(len(junctions), source, target, links))
        built = build_phases(light, phases)
        incidence = _incidence(light, built.states, columns)
        junctions.append(
            Junction(light, rows, built.states, incidence, *clearance(light), built.fallback)
        )
    names = {light.id for light in controlled}
    pairs = dict.fromkeys(
        (group_of[turn.from_edge], group_of[turn.to_edge])
        for turn in net.turns
        if turn.light not in names
    )
    connectors = tuple(
        Connector(a, b, _weight(lane_groups[a], lane_groups[b])) for a, b in pairs if a != b
    )
    return Graph(tuple(lane_groups), tuple(movements), connectors, tuple(junctions))


def _chains(net: Net) -> Iterator[list[str]]:
    """Runs of edges with no signal, fork or merge between them. Turning round is no fork."""
    ahead, behind = defaultdict(list), defaultdict(list)
    for turn in net.turns:
        if turn.light or not turn.is_turnaround:
            ahead[turn.from_edge].append(turn)
            behind[turn.to_edge].append(turn)
    following = {
        edge: turns[0].to_edge
        for edge, turns in ahead.items()
        if len(turns) == 1 and not turns[0].light and len(behind[turns[0].to_edge]) == 1
    }
    continued = set(following.values())
    seen: set[str] = set()
    for first in sorted(net.edges, key=continued.__contains__):  # rings have no start: last
        chain, edge = [], first
        while edge and edge not in seen:
            seen.add(edge)
            chain.append(edge)
            edge = following.get(edge, "")
        if chain:
            yield chain


def _lane_group(net: Net, chain: list[str]) -> LaneGroup:
    edges = [net.edges[name] for name in chain]
    length = sum(edge.length for edge in edges)
    time = sum(edge.length / edge.speed for edge in edges)
    lane_metres = sum(edge.length * len(edge.lanes) for edge in edges)
    speed = length / time if time else edges[0].speed
    return LaneGroup(tuple(chain), length, len(edges[-1].lanes), lane_metres, speed)


def _links_by_movement(light: Light) -> list[list[int]]:
    columns = defaultdict(list)
    for index, link in enumerate(light.links):
        crossing = link.lane if link.turn == CROSSING else ""
        columns[link.from_edge, link.to_edge, crossing].append(index)
    return list(columns.values())


def _incidence(light: Light, states: tuple[str, ...], columns: list[list[int]]) -> NDArray[np.int8]:
    shown = link_ranks(light, list(states))
    best = np.stack([shown[:, column].max(axis=1) for column in columns], axis=1)
    both = np.stack([best == PROTECTED, best == YIELDING], axis=2)
    return both.reshape(len(states), -1).astype(np.int8)


def _weight(source: LaneGroup, target: LaneGroup) -> float:
    free_flow = (source.length / source.speed + target.length / target.speed) / 2
    return math.exp(-free_flow / _CONNECTOR_SCALE_S)
