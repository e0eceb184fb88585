"""Finds out on which side of the road a map's traffic drives."""

import numpy as np

from hetero_phasegen import InputError
from hetero_tsc.maps.osm import Box, StreetMap

# Traffic keeps left everywhere in these boxes,
_LEFT = (
    Box(51.2, -11, 61, 1.9),  # Britain and Ireland
    Box(49.9, -7, 51.2, 1.4),
    Box(35.7, 14.1, 36.2, 14.7),  # Malta
    Box(34.5, 32.2, 35.8, 34.7),  # Cyprus
    Box(-35, 14, -18.1, 41),  # southern Africa
    Box(-11, 31, 3.4, 41),  # eastern Africa
    Box(5, 70, 27.2, 92),  # South Asia
    Box(27.2, 71.5, 34, 78.3),
    Box(-11, 95, 4.4, 141),  # maritime South-East Asia
    Box(4.4, 99.7, 17.4, 102.3),  # central Thailand and Malaya
    Box(-48, 112, -10.5, 160),  # Australia
    Box(-48, 166, -34, 179),  # New Zealand
    Box(30, 129.7, 41.6, 146),  # Japan
    Box(41.6, 139.5, 45.6, 145.4),
)
# and, outside them, only in parts of these.
_EITHER = (
    Box(49, -3, 49.8, -1.95),  # the Channel Islands
    Box(-30, 11, 5.1, 64),  # the rest of southern and eastern Africa
    Box(-8, 60, 37.1, 105.7),  # the rest of South and South-East Asia
    Box(22.05, 113.5, 22.6, 114.5),  # Hong Kong and Macau
    Box(4, 113, 7.5, 119.5),  # northern Borneo
    Box(24, 122.5, 35, 143),  # Japan's islands
    Box(-30, 141, 5, 180),  # the Pacific
    Box(-30, -180, 5, -128),
    Box(1, -65.2, 18.8, -53.9),  # the Lesser Antilles, Guyana and Suriname
    Box(17.6, -81.5, 19.8, -76.1),  # Jamaica and the Caymans
    Box(20.8, -79.4, 33, -64),  # the Bahamas and Bermuda
    Box(-52.5, -61.5, -51, -57.5),  # the Falklands
)


def is_left_hand(streets: StreetMap) -> bool:
    """By the way in which its roundabouts turn, or else by where on earth it lies."""
    turns = [
        _turning(np.array([streets.nodes[ref][:2] for ref in way.nodes]))
        for way in streets.ways.values()
        if way.tags.get("junction") == "roundabout" and way.tags.get("oneway") != "-1"
    ]
    clockwise, counter = sum(turn > 0 for turn in turns), sum(turn < 0 for turn in turns)
    if max(clockwise, counter) > 3 * min(clockwise, counter):
        return bool(clockwise > counter)
    lat, lon = np.median([node[:2] for node in streets.nodes.values()], axis=0)
    if any(box.holds(lat, lon) for box in _LEFT):
        return True
    if any(box.holds(lat, lon) for box in _EITHER):
        raise InputError(
            "cannot tell on which side this map's traffic drives: "
            "run `hetero-tsc import` with --driving-side left or right"
        )
    return False


def _turning(points: np.ndarray) -> float:
    """The area that a way's (lat, lon) enclose, positive if clockwise. 0 if too few to tell."""
    if len(points) < 4:
        return 0.0
    lat, lon = (points - points[0]).T
    return float(lat[:-1] @ lon[1:] - lat[1:] @ lon[:-1])
