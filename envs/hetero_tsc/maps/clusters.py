"""Joins the junctions that netconvert left apart although no car fits between them.

A car that waits on such a road stands in the junction behind it, and cannot change lanes. Two or
three such cars lock each other for good, whatever the signals show.
"""

import math
from itertools import product
from pathlib import Path

import numpy as np

from hetero_phasegen.files import top_elements
from hetero_tsc.tools import Row, run_tool, write_xml, xml_tree

_ROOM_M = 7.5  # a car and its gap
_WIDEST_M = 50.0  # between the nodes of one junction


def join_tight_clusters(net_file: Path, *options: object) -> None:
    """Rewrite the network. ``options`` are netconvert's, and apply to the new junctions."""
    if joins := _joins(net_file):
        file = write_xml(net_file.with_name("joins.nod.xml"), xml_tree("nodes", joins))
        files = "-s", net_file.name, "-n", file.name, "-o", net_file.name
        run_tool("netconvert", *files, "--tls.rebuild", *options, cwd=net_file.parent)


def _joins(net_file: Path) -> list[Row]:
    places, roads, rings = {}, [], set()
    for element in top_elements(net_file):
        if element.tag == "junction":
            places[element.get("id")] = float(element.get("x")), float(element.get("y"))
        elif element.tag == "roundabout":
            rings.update(element.get("nodes").split())
        elif element.tag == "edge" and element.get("from"):
            length = float(element.find("lane").get("length"))
            roads.append((length, element.get("from"), element.get("to")))
    clusters = {name: (name,) for name in places}
    for _, start, end in sorted(road for road in roads if road[0] < _ROOM_M):
        pairs = product(clusters[start], clusters[end])
        is_compact = all(math.dist(places[a], places[b]) <= _WIDEST_M for a, b in pairs)
        # netconvert crashes if a join takes an edge out of a roundabout.
        if is_compact and rings.isdisjoint((start, end)):
            both = tuple(sorted({*clusters[start], *clusters[end]}))
            clusters.update(dict.fromkeys(both, both))
    joins: list[Row] = []
    for names in sorted({names for names in clusters.values() if len(names) > 1}):
        # In left-hand traffic, netconvert misplaces a junction that is given no position.
        x, y = np.mean([places[name] for name in names], axis=0).round(2)
        joins.append(("join", {"nodes": " ".join(names), "x": x, "y": y}))
    return joins
