"""A CityFlow road network and its flows, as a SUMO scenario."""

import json
import os
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from hetero_phasegen import InputError
from hetero_phasegen.files import open_input
from hetero_tsc.config import EnvConfig
from hetero_tsc.maps.folder import NET_FILE, ROUTES_FILE, check_folder, export
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row, write_xml, xml_tree

_YELLOW_S = 3.0  # CityFlow has none; it is taken from the end of each phase, to keep the cycle
_OPEN_END_S = 3600.0  # for flows that never end
_MAX_VEHICLES = 5_000_000
_VEHICLE = {
    **{"length": "length", "width": "width", "minGap": "minGap", "maxSpeed": "maxSpeed"},
    **{"usualPosAcc": "accel", "usualNegAcc": "decel", "headwayTime": "tau"},
}
Json = Any


def import_cityflow(
    roadnet: str | os.PathLike[str],
    flows: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    duration: float | None = None,
    overwrite: bool = False,
) -> str:
    """Write ``scenario.sumocfg`` with the same lanes, phases and departures. Returns a summary."""
    EnvConfig(duration=duration)  # checks it
    check_folder(Path(out), overwrite)
    scratch, source = Scratch(), Path(roadnet)
    try:
        network = _read(source)
        roads = {road["id"]: road for road in network["roads"]}
        lights = [n for n in network["intersections"] if not n["virtual"] and n["roadLinks"]]
        if not lights:
            raise InputError(f"{source} has no traffic signals to control")
        programs = xml_tree("tlLogics", [])
        for light in lights:
            programs.append(
                xml_tree("tlLogic", _stages(light), id=light["id"], type="static", programID=0)
            )
        for light in lights:
            for index, (_, lanes) in enumerate(_lane_links(light, roads)):
                programs.append(
                    xml_tree("connection", [], **lanes, tl=light["id"], linkIndex=index)
                )
        plain = list(_plain(network, roads, lights))
        source = Path(flows)
        routes, departures = _routes(_read(source), roads, lights, duration or _OPEN_END_S)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source} is not the CityFlow file that belongs here: {cause}") from None
    logic = write_xml(scratch.path / "programs.xml", programs)
    build_net(scratch.path, plain, "--tllogic-files", logic, "--no-turnarounds").rename(
        scratch.path / NET_FILE
    )
    write_xml(scratch.path / ROUTES_FILE, routes)
    summary = {"roads": len(roads), "signals": len(lights), "vehicles": len(departures)}
    export(scratch.path, Path(out), 0, duration or (max(departures) // 60 + 1) * 60, summary)
    return "Kept all {roads:,} roads, {signals:,} signals and {vehicles:,} vehicles.".format(
        **summary
    )


def _read(path: Path) -> Json:
    with open_input(path) as stream:
        return json.load(stream)


def _plain(network: Json, roads: Json, lights: list[Json]) -> Iterator[Row]:
    signalled = {light["id"] for light in lights}
    for node in network["intersections"]:
        kind = "traffic_light" if node["id"] in signalled else "priority"
        yield (
            "node",
            {"id": node["id"], "type": kind, "x": node["point"]["x"], "y": node["point"]["y"]},
        )
    for name, road in roads.items():
        yield (
            "edge",
            {
                **{"id": name, "from": road["startIntersection"], "to": road["endIntersection"]},
                "shape": " ".join(f"{point['x']},{point['y']}" for point in road["points"]),
                "numLanes": len(road["lanes"]),
                "speed": max(lane["maxSpeed"] for lane in road["lanes"]),
                "width": road["lanes"][0]["width"],
            },
        )
    linked = [lanes for light in lights for _, lanes in _lane_links(light, roads)]
    yield from (("connection", lanes) for lanes in linked)
    for name in sorted(roads.keys() - {lanes["from"] for lanes in linked}):
        yield "connection", {"from": name}  # none, where netconvert would guess some


def _lane_links(light: Json, roads: Json) -> Iterator[tuple[int, dict[str, Any]]]:
    """With the number of each one's road link. CityFlow counts lanes from the other side."""
    for number, link in enumerate(light["roadLinks"]):
        start, end = link["startRoad"], link["endRoad"]
        for lanes in link["laneLinks"]:
            first = len(roads[start]["lanes"]) - 1 - lanes["startLaneIndex"]
            second = len(roads[end]["lanes"]) - 1 - lanes["endLaneIndex"]
            yield number, {"from": start, "to": end, "fromLane": first, "toLane": second}


def _stages(light: Json) -> Iterator[Row]:
    """Right turns yield, and so do left turns that run beside another road's straight traffic."""
    links, phases = light["roadLinks"], light["trafficLight"]["lightphases"]

    def state(phase: Json) -> str:
        open_ = {number: links[number] for number in phase["availableRoadLinks"]}
        straight = {link["startRoad"] for link in open_.values() if link["type"] == "go_straight"}
        colours = {
            number: "g"
            if link["type"] == "turn_right"
            or (link["type"] == "turn_left" and straight - {link["startRoad"]})
            else "G"
            for number, link in open_.items()
        }
        return "".join(colours.get(n, "r") * len(link["laneLinks"]) for n, link in enumerate(links))

    for phase, following in zip(phases, phases[1:] + phases[:1]):
        green = state(phase)
        yellow = "".join("y" if a != "r" == b else a for a, b in zip(green, state(following)))
        cut = min(_YELLOW_S, phase["time"] / 2) if yellow != green else 0
        yield "phase", {"duration": phase["time"] - cut, "state": green}
        if cut:
            yield "phase", {"duration": cut, "state": yellow}


def _routes(
    flows: Json, roads: Json, lights: list[Json], open_end: float
) -> tuple[Any, list[float]]:
    turns = {
        (link["startRoad"], link["endRoad"]) for light in lights for link in light["roadLinks"]
    }
    kinds: dict[tuple[tuple[str, float], ...], int] = {}
    vehicles = []
    for number, flow in enumerate(flows):
        kind = tuple((ours, flow["vehicle"][theirs]) for theirs, ours in _VEHICLE.items())
        route, end = flow["route"], open_end if flow["endTime"] < 0 else flow["endTime"]
        if unknown := set(route) - roads.keys():
            raise InputError(f"flow {number} uses unknown road '{min(unknown)}'")
        values = {"type": f"type{kinds.setdefault(kind, len(kinds))}", "departLane": "best"}
        for repeat in count():
            if (time := flow["startTime"] + repeat * flow["interval"]) > end or (
                repeat and end == flow["startTime"]
            ):
                break
            vehicles.append((time, f"flow_{number}_{repeat}", route, values))
            if len(vehicles) > _MAX_VEHICLES:
                raise InputError(f"the flows are over the limit of {_MAX_VEHICLES:,} vehicles")
    if not vehicles:
        raise ValueError("it holds no vehicle")
    steady = {"sigma": 0, "speedDev": 0}  # CityFlow's drivers do not dawdle
    tree = xml_tree(
        "routes", (("vType", {"id": f"type{n}", **dict(k), **steady}) for k, n in kinds.items())
    )
    for time, name, route, values in sorted(vehicles, key=lambda vehicle: vehicle[0]):
        if turns.issuperset(pairwise(route)):
            tree.append(
                xml_tree(
                    "vehicle",
                    [("route", {"edges": " ".join(route)})],
                    id=name,
                    depart=time,
                    **values,
                )
            )
        else:  # a route may name only the roads that it must pass
            way = {"from": route[0], "to": route[-1]} | (
                {"via": " ".join(route[1:-1])} if route[1:-1] else {}
            )
            tree.append(xml_tree("trip", [], id=name, depart=time, **values, **way))
    return tree, [vehicle[0] for vehicle in vehicles]
