"""The shapes of a network and of its traffic, which control does not need. Coordinates are in m."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Link
from hetero_phasegen.files import top_elements

type Points = NDArray[np.float64]  # [n, 2]


@dataclass(frozen=True)
class Geometry:
    lanes: dict[str, Points] = field(default_factory=dict)  # those within junctions too
    widths: dict[str, float] = field(default_factory=dict)  # of the lanes between junctions
    outlines: list[Points] = field(default_factory=list)  # of the junctions
    streets: dict[str, str] = field(default_factory=dict)  # edge -> name, where it has one

    @property
    def bounds(self) -> Points:
        """The lower left and the upper right corner."""
        points = np.concatenate([self.lanes[lane] for lane in self.widths])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def path(self, link: Link, reach: float) -> Points:
        """A link's way through its junction, from ``reach`` before it to ``reach`` after it."""
        if link.turn == CROSSING:
            return self.lanes[link.lane]
        before = _start(self.lanes[link.lane][::-1], reach)[::-1]
        inside = (self.lanes[lane] for lane in link.inside)
        return np.concatenate([before, *inside, _start(self.lanes[link.to_lane], reach)])


def read_geometry(net_file: Path) -> Geometry:
    geometry = Geometry()
    for element in top_elements(net_file):
        if element.tag == "junction" and element.get("shape", "").count(" ") > 1:
            geometry.outlines.append(_points(element.get("shape")))
        elif element.tag == "edge":
            if name := element.get("name"):
                geometry.streets[element.get("id")] = name
            for lane in element.iter("lane"):
                geometry.lanes[lane.get("id")] = _points(lane.get("shape"))
                if element.get("function", "normal") == "normal":
                    geometry.widths[lane.get("id")] = float(lane.get("width", 3.2))
    return geometry


def poses(sumo: Any) -> tuple[tuple[str, ...], Points]:
    """Who is on the road, and [n, 5]: x, y, degrees from north, m/s, and length (0: a person)."""
    vehicles, persons = sumo.vehicle.getIDList(), sumo.person.getIDList()
    rows = [
        (*kind.getPosition(name), kind.getAngle(name), kind.getSpeed(name), length)
        for kind, names, lengths in (
            (sumo.vehicle, vehicles, map(sumo.vehicle.getLength, vehicles)),
            (sumo.person, persons, [0.0] * len(persons)),
        )
        for name, length in zip(names, lengths)
    ]
    return (*vehicles, *(f"person {name}" for name in persons)), np.array(rows).reshape(-1, 5)


def _points(shape: str) -> Points:
    return np.array([point.split(",")[:2] for point in shape.split()], np.float64)


def _start(points: Points, reach: float) -> Points:
    """The first ``reach`` of a line's first stretch."""
    along = points[min(1, len(points) - 1)] - points[0]
    return np.array([points[0], points[0] + along * reach / max(reach, float(np.hypot(*along)))])
