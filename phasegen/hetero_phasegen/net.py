"""What signal control needs to know of a SUMO network, as plain data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen.programs import Program

CROSSING = "c"  # beside SUMO's directions s, l, r, L, R and t


@dataclass(frozen=True, slots=True)
class Edge:
    """One direction of a road segment. Sidewalks are not counted as lanes."""

    lanes: tuple[str, ...]
    length: float  # m
    speed: float  # m/s
    takes_cars: bool
    kind: str  # SUMO's edge type, such as "highway.primary"


@dataclass(frozen=True, slots=True)
class Turn:
    """A way from one edge into the next."""

    from_edge: str
    to_edge: str
    light: str  # "" where no traffic light controls it
    length: float  # m within the junction
    is_turnaround: bool
    takes_cars: bool


@dataclass(frozen=True, slots=True)
class Link:
    """A signal-controlled lane-to-lane connection, or a crossing between two walking areas."""

    signal: int  # position in the light's state string
    from_edge: str
    to_edge: str
    lane: str  # where vehicles queue; for a crossing, its own lane
    to_lane: str
    turn: str
    inside: tuple[str, ...]  # the lanes within the junction
    length: float  # m within the junction
    speed: float  # m/s on the approach
    oncoming: tuple[str, ...] = ()  # if a two-way lane begins here: its lanes of the other way


@dataclass(frozen=True, eq=False)
class Light:
    """A traffic light, which may control several junctions. Matrices are [links, links]."""

    id: str
    links: tuple[Link, ...]
    program: Program
    foes: NDArray[np.bool_]  # symmetric
    yields: NDArray[np.bool_]  # SUMO's response matrix: the row gives way to the column
    unseen: NDArray[np.bool_]  # the row waits inside the junction, blind to the column
    head_on: NDArray[np.bool_]  # symmetric: one enters the two-way lane on which the other waits
    minor: NDArray[np.bool_]  # [links]: gives way to a link that has no signal
    regulated: bool  # SUMO has right-of-way data for all its junctions

    @property
    def signals(self) -> int:
        """The length of its state string."""
        return len(self.program.stages[0].state)


@dataclass(frozen=True, eq=False)
class Net:
    edges: dict[str, Edge]
    other_edges: frozenset[str]  # footways, closed roads and district connectors
    turns: tuple[Turn, ...]
    inner_lanes: dict[str, float]  # a lane within a junction -> m from its start to the far side
    lights: dict[str, Light]
    left_hand: bool
    skipped: dict[str, str]  # light id -> why it is left to SUMO
