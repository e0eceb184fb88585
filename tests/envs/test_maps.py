"""Importing maps, on a small town that the tests draw."""

import bz2
import gzip
import json
import math
from itertools import pairwise

import osmium
import pytest
from lxml import etree

import hetero_tsc
from helpers import cli
from hetero_phasegen import read_net
from hetero_tsc import EnvConfig, InputError, import_map, load_scenario, run_reference
from hetero_tsc.geometry import read_geometry
from hetero_tsc.maps import osm
from hetero_tsc.maps.side import is_left_hand
from town import document, saved, town


def test_the_papers_import_shares_a_rate_among_flows(town_file, tmp_path):
    import_map(town_file, tmp_path, preset="paper", join=40, rate=1800)
    flows = etree.parse(tmp_path / "demand.rou.xml").findall("flow")
    assert len({flow[0].get("edges") for flow in flows}) == len(flows) == 300
    assert sum(float(flow.get("probability")) for flow in flows) == pytest.approx(0.5)
    assert 'dir="t"' not in (tmp_path / "network.net.xml").read_text("utf-8")
    scenario = load_scenario(tmp_path / "scenario.sumocfg")
    once, other, twice = (
        run_reference("own", scenario, EnvConfig(duration=400, demand_scale=scale), seed).vehicles
        for scale, seed in ((1, 0), (1, 1), (2, 0))
    )
    assert once != other and (once, twice) == pytest.approx((200, 400), 0.2)


def test_a_sweep_imports_only_the_maps_that_it_uses_and_each_once(town_file, tmp_path):
    text = f"""
        import.town = {{ file = "{town_file}", rate = RATE }}
        import.unused = {{ file = "missing.osm" }}
        study.s = {{ scenarios = ["town"], agents = ["own"], seeds = 1, duration = 60 }}
    """
    made = []
    for rate in "600", "600", "900":
        (tmp_path / "s.toml").write_text(text.replace("RATE", rate))
        assert "| town | own | 1 |" in cli("sweep", "s.toml", "--workers", 1, cwd=tmp_path).stdout
        made.append(
            {f: f.stat().st_mtime_ns for f in tmp_path.glob("runs/s/imports/*/import.json")}
        )
    assert made[0] == made[1] and len(made[2]) == 2
    assert sum("generated, 900 veh/h" in file.read_text() for file in made[2]) == 1


def test_import_writes_a_plain_scenario_with_credit_and_a_summary(imported):
    folder, done = imported
    assert done.returncode == 0 and "kept 6 of 7 ways" in done.stdout
    assert "OpenStreetMap contributors" in (folder / "ATTRIBUTION.txt").read_text("utf-8")
    summary = json.loads((folder / "import.json").read_text())
    assert (summary["format_version"], summary["signals"], summary["left_hand"]) == (1, 3, False)
    hetero_tsc.tools.run_tool("sumo", "-c", folder / "scenario.sumocfg", "--end", 60)
    notes = " ".join(load_scenario(folder / "scenario.sumocfg").notes)
    assert "generated" in notes and "guesses" in notes


def test_imported_demand_is_busy_but_flows(imported):
    scenario = load_scenario(imported[0] / "scenario.sumocfg")
    once, twice = (
        run_reference("actuated", scenario, EnvConfig(demand_scale=s), 1) for s in (1, 2)
    )
    assert once.completion >= 0.7 and twice.delay_s >= 2 * once.delay_s


def staggered():
    """The town, with a side street 10 m from its middle junction."""
    place = 'lat="49.004" lon="8.00614"', 'lat="49.005" lon="8.00614"'
    nodes = [f'<node id="{70 + n}" {at}/>' for n, at in enumerate(place)]
    side = '<way id="70"><nd ref="70"/><nd ref="71"/><tag k="highway" v="tertiary"/></way>'
    joint = '<nd ref="13"/><nd ref="14"/>', '<nd ref="13"/><nd ref="70"/><nd ref="14"/>'
    return [*nodes, *(element.replace(*joint) for element in town()), side]


@pytest.mark.parametrize("side", ["left", "right"])
def test_junctions_with_no_room_for_a_car_between_them_become_one(tmp_path, side):
    file, found = saved(tmp_path / "town.osm", staggered()), []
    for join in 0, 1:
        import_map(file, tmp_path / str(join), join=join, driving_side=side, rate=100)
        net = read_net(path := tmp_path / str(join) / "network.net.xml")
        found.append((min(edge.length for edge in net.edges.values()), read_geometry(path).bounds))
        assert (len(net.lights), net.left_hand) == (3, side == "left")
    (apart, bounds), (joined, new_bounds) = found
    assert apart < 5 < 50 < joined and new_bounds == pytest.approx(bounds, abs=5)
    assert 'name="Stra' in path.read_text("utf-8")


def test_a_small_roundabout_is_not_joined(tmp_path):
    ring = [
        f'<node id="{80 + n}" lat="{49.002 + 8e-5 * math.sin(n * math.pi / 2)}" '
        f'lon="{8.003 + 12e-5 * math.cos(n * math.pi / 2)}"/>'
        for n in range(4)
    ]
    refs = "".join(f'<nd ref="{80 + n % 4}"/>' for n in range(5))
    tags = '<tag k="highway" v="tertiary"/><tag k="junction" v="roundabout"/>'
    elements = [*ring, *town(), f'<way id="80">{refs}{tags}</way>']
    for number, (end, arm) in enumerate([(8, 80), (12, 81), (6, 82), (2, 83)], 90):
        refs = f'<nd ref="{end}"/><nd ref="{arm}"/>'
        elements.append(f'<way id="{number}">{refs}<tag k="highway" v="tertiary"/></way>')
    elements = [element.replace('<nd ref="7"/>', '<nd ref="998"/>') for element in elements]
    import_map(saved(tmp_path / "town.osm", elements), tmp_path / "out", rate=100)
    net = read_net(path := tmp_path / "out" / "network.net.xml")
    ring = etree.parse(path).find("roundabout").get("edges").split()
    assert len(ring) == 4 and max(net.edges[edge].length for edge in ring) < 7.5


def test_generated_trips_do_not_double_back(imported):
    net = load_scenario(imported[0] / "scenario.sumocfg").net
    u_turns = {(turn.from_edge, turn.to_edge) for turn in net.turns if turn.is_turnaround}
    routes = etree.parse(imported[0] / "demand.rou.xml").iter("route")
    turns = {turn for route in routes for turn in pairwise(route.get("edges").split())}
    assert u_turns and len(turns) > 50 and not turns & u_turns


def test_a_map_works_as_net(town_file):
    with pytest.warns(UserWarning, match="generated"):
        env = hetero_tsc.parallel_env(town_file)
    assert len(env.reset(seed=0)[0]) == 3


def test_every_packing_and_order_reads_alike(town_file, tmp_path):
    (tmp_path / "a.osm.gz").write_bytes(gzip.compress(town_file.read_bytes()))
    (tmp_path / "a.bz2").write_bytes(bz2.compress(document(town()[::-1])))
    (tmp_path / "a.xml").write_bytes(b"\xef\xbb\xbf" + town_file.read_bytes())
    with osmium.SimpleWriter(tmp_path / "a.test.pbf") as writer:
        for item in osmium.FileProcessor(town_file):
            writer.add(item)
    assert [osm.read_map(file) for file in tmp_path.iterdir()] == [osm.read_map(town_file)] * 4


def test_a_box_cuts_the_roads(town_file):
    streets = osm.read_map(town_file, osm.Box.parse("48.9,7.9,49.005,8.1"))
    assert len(streets.ways) == 5 and max(node.lat for node in streets.nodes.values()) == 49.004
    with pytest.raises(InputError, match=r"south,west,north,east its roads span 49\.0000,8\.0000"):
        osm.read_map(town_file, osm.Box.parse("7.9,48.9,8.1,49.1"))


@pytest.mark.parametrize(
    ("place", "left"),
    [
        ({"lat": 51.5, "lon": -0.1}, True),
        ({"lat": 35.7, "lon": 139.7}, True),
        ({"lat": 50.95, "lon": 1.85}, False),
        ({"lat": 39.3, "lon": -76.6}, False),
        ({"lat": 18.8, "lon": 99.0, "roundabout": 1}, True),
        ({"lat": 18.0, "lon": 102.6, "roundabout": -1}, False),
    ],
)
def test_the_driving_side_is_found(tmp_path, place, left):
    assert is_left_hand(osm.read_map(saved(tmp_path / "m.osm", town(**place)))) == left


def test_or_asked_for(tmp_path):
    with pytest.raises(InputError, match="--driving-side"):
        import_map(saved(tmp_path / "m.osm", town(18.0, 102.6)), tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.osm", document(town())[:-900], "cut off"),
        ("m.osm.gz", gzip.compress(document(town()))[:-200], "cut off"),
        ("m.pbf", b"not a map at all", "damaged"),
        ("m.osm", b"<routes/>", "not an OpenStreetMap file"),
        ("m.osm", document([]), "no road"),
        ("m.osm", document(town(signals=False)), "no traffic signals"),
    ],
    ids=range(6),
)
def test_a_useless_map_is_named_and_leaves_nothing(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        import_map(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_work_is_not_overwritten(town_file):
    with pytest.raises(InputError, match="holds other work"):
        import_map(town_file, town_file.parent)
