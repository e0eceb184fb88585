"""The demand of the paper's cities: a rate shared equally among a few fastest routes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from lxml import etree

from hetero_phasegen import InputError, Net
from hetero_tsc.scenarios.demand import find_routes
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND
from hetero_tsc.tools import write_xml, xml_tree

_ROUTES = 300
_DRAWS = 4 * _ROUTES  # with no turning round, many pairs of roads have no way between them


@dataclass(frozen=True)
class RouteFlows:
    """SUMO draws the departures, so they differ from seed to seed although the file does not."""

    routes: tuple[str, ...]  # edges, separated by spaces
    rate: float  # veh/s

    @classmethod
    def on(cls, net: Net, net_file: Path, rate: float) -> RouteFlows:
        """Both ends of a route are drawn in proportion to lane-metres."""
        roads = {name: edge for name, edge in net.edges.items() if edge.takes_cars}
        room = np.array([edge.length * len(edge.lanes) for edge in roads.values()])
        ends = np.random.default_rng(0).choice(list(roads), (_DRAWS, 2), p=room / room.sum())
        found = dict.fromkeys(map(" ".join, find_routes(net_file, ends.tolist())))
        return cls(tuple(found)[:_ROUTES], rate)

    def write(
        self, path: Path, rng: np.random.Generator, begin: float, end: float, scale: float
    ) -> None:
        if (probability := self.rate * scale / len(self.routes)) > 1:
            raise InputError("the rate asks more than one car a second of a route")
        start = {"departLane": "best", "departSpeed": "random", "probability": probability}
        tree = xml_tree("routes", [])
        for number, route in enumerate(self.routes):
            parts = [("route", {"edges": route})]
            tree.append(xml_tree("flow", parts, id=number, begin=begin, end=end, **start))
        tree.addprevious(etree.Comment(f" {GENERATED_DEMAND} "))
        write_xml(path, tree.getroottree())
