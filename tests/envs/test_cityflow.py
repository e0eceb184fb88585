import json

import pytest
from lxml import etree

from helpers import cli, data, run
from hetero_agents import MaxPressure
from hetero_tsc import EnvConfig, InputError, control_graph, import_cityflow, load_scenario

CAR = {"length": 5, "width": 2, "minGap": 2.5, "maxSpeed": 11, "headwayTime": 1.5}
CAR |= {"usualPosAcc": 2, "usualNegAcc": 4.5}


@pytest.fixture
def files(tmp_path):
    """Two one-way roads cross at X. The inner of the two lanes from the west turns left."""
    places = {"X": (0, 0), "w": (-200, 0), "e": (200, 0), "s": (0, -200), "n": (0, 200)}
    nodes = {
        name: {"id": name, "point": {"x": x, "y": y}, "virtual": name != "X", "roadLinks": []}
        for name, (x, y) in places.items()
    }
    roads = [
        {
            **{"id": a + b, "startIntersection": a, "endIntersection": b},
            "points": [nodes[a]["point"], nodes[b]["point"]],
            "lanes": [{"width": 4, "maxSpeed": 11}] * (1 + (a == "w")),
        }
        for a, b in ("wX", "Xe", "sX", "Xn")
    ]
    nodes["X"]["roadLinks"] = [
        {
            "type": kind,
            "startRoad": a,
            "endRoad": b,
            "laneLinks": [{"startLaneIndex": lane, "endLaneIndex": 0}],
        }
        for kind, a, b, lane in (
            ("go_straight", "wX", "Xe", 1),
            ("turn_left", "wX", "Xn", 0),
            ("go_straight", "sX", "Xn", 0),
        )
    ]
    phases = [{"time": 30, "availableRoadLinks": links} for links in ([0, 1], [2])]
    nodes["X"]["trafficLight"] = {"lightphases": phases}
    flows = [
        {"vehicle": CAR, "route": ["wX", "Xn"], "interval": 10, "startTime": 0, "endTime": 30},
        {"vehicle": CAR, "route": ["sX", "Xn"], "interval": 1, "startTime": 15, "endTime": 15},
    ]
    (tmp_path / "net.json").write_text(
        json.dumps({"intersections": [*nodes.values()], "roads": roads})
    )
    (tmp_path / "flow.json").write_text(json.dumps(flows), "utf-8-sig")
    return tmp_path / "net.json", tmp_path / "flow.json"


def departures(folder):
    return [float(v.get("depart")) for v in etree.parse(folder / "demand.rou.xml").iter("vehicle")]


def test_lanes_phases_and_departures_carry_over(files, tmp_path):
    assert cli("import", files[0], "--routes", files[1], "--out", tmp_path / "out").returncode == 0
    graph, metrics = run(tmp_path / "out/scenario.sumocfg", MaxPressure(), phases="native")
    (junction,) = graph.junctions
    assert [link.lane for link in junction.light.links] == ["wX_0", "wX_1", "sX_0"]
    assert junction.phases == ("GGr", "rrG") and metrics.vehicles == 5
    assert sum(stage.duration for stage in junction.light.program.stages) == 60
    assert departures(tmp_path / "out") == [0, 10, 15, 20, 30]


def test_wrong_files_are_named(files, tmp_path):
    with pytest.raises(InputError, match=r"flow\.json is not the CityFlow file"):
        import_cityflow(*files[::-1], tmp_path / "out")
    files[1].write_bytes(files[1].read_bytes().replace(b"sX", b"nowhere"))
    with pytest.raises(InputError, match="flow 1 uses unknown road 'nowhere'"):
        import_cityflow(*files, tmp_path / "out")


def test_hangzhou(tmp_path):
    roadnet, flows = data("cityflow/hangzhou_4x4/roadnet*"), data("cityflow/hangzhou_4x4/hangzhou*")
    import_cityflow(roadnet, flows, tmp_path)
    scenario = load_scenario(tmp_path / "scenario.sumocfg")
    assert [len(edge.lanes) for edge in scenario.net.edges.values()] == [3] * 80
    assert departures(tmp_path) == sorted(
        flow["startTime"] for flow in json.loads(flows.read_text())
    )
    graph = control_graph(scenario, EnvConfig(phases="native"))
    theirs = {node["id"]: node for node in json.loads(roadnet.read_text())["intersections"]}
    for junction in graph.junctions:
        turns = [(link["startRoad"], link["endRoad"]) for link in theirs[junction.id]["roadLinks"]]
        phases = theirs[junction.id]["trafficLight"]["lightphases"][1:]  # the first only clears
        assert [{turns[n] for n in phase["availableRoadLinks"]} for phase in phases] == [
            {(x.from_edge, x.to_edge) for x in junction.light.links if state[x.signal] != "r"}
            for state in junction.phases
        ]
