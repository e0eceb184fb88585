"""Importing maps, on a small town that the tests draw."""

import bz2
import gzip
import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from urllib.parse import parse_qs

import osmium
import pytest
from lxml import etree

import hetero_tsc
from helpers import cli
from hetero_phasegen import read_net
from hetero_tsc import EnvConfig, HeteroError, InputError, import_map, load_scenario, run_reference
from hetero_tsc.geometry import read_geometry
from hetero_tsc.maps import osm, overpass
from hetero_tsc.maps.side import is_left_hand

BOX = "48.9,7.9,49.1,8.1"


def town(lat=49.0, lon=8.0, signals=True, roundabout=0):
    """Three streets by three, and a fragment far off, as XML elements with the nodes first."""
    nodes, ways = [], []

    def way(refs, **tags):
        rows = [f'<nd ref="{ref}"/>' for ref in refs]
        rows += [f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()]
        ways.append(f'<way id="{len(ways) + 1}">{"".join(rows)}</way>')

    def node(number, north, east, tag=""):
        place = f'lat="{lat + north * 0.002:.6f}" lon="{lon + east * 0.003:.6f}"'
        nodes.append(f'<node id="{number}" {place}>{tag}</node>')

    for row in range(5):
        for column in range(5):
            is_signal = signals and row == 2 and 0 < column < 4
            node(
                1 + 5 * row + column,
                row,
                column,
                '<tag k="highway" v="traffic_signals"/>' * is_signal,
            )
    for street in (1, 2, 3):
        way(range(1 + 5 * street, 6 + 5 * street), highway="secondary", name="Straße &lt;b&gt;")
        way(range(1 + street, 26, 5), highway="tertiary")
    node(50, 9, 9)
    node(51, 9, 10)
    way([50, 51, 999], highway="residential")
    way([1, 7], highway="footway")
    for step in range(6 * abs(roundabout)):
        node(60 + step, 8 + 0.1 * math.cos(step), 0.1 * math.sin(step) * roundabout)
    if roundabout:
        way([*range(60, 66), 60], highway="tertiary", junction="roundabout")
    return nodes + ways


def document(elements):
    return f'<?xml version="1.0"?><osm version="0.6">{"".join(elements)}</osm>'.encode()


def saved(path, elements):
    path.write_bytes(document(elements))
    return path


@pytest.fixture(scope="module")
def town_file(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("map") / "town.osm", town())


@pytest.fixture(scope="module")
def imported(town_file):
    folder = town_file.parent / "out"
    return folder, cli("import", town_file, "--out", folder)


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
    "count", ['<edge id="3#1" entered="60"/>', '<edgeRelation from="3#1" to="3#2" count="60"/>']
)
def test_counts_set_the_demand(town_file, tmp_path, count):
    counts = tmp_path / "counts.xml"
    counts.write_text(f'<data><interval begin="7:00:00" end="25800">{count}</interval></data>')
    summary = import_map(town_file, tmp_path / "out", counts=counts, driving_side="left")
    routes = [
        r.get("edges").split() for r in etree.parse(tmp_path / "out/demand.rou.xml").iter("route")
    ]
    assert len(routes) == 60 and all("3#1" in route for route in routes) and summary.left_hand
    scenario = load_scenario(tmp_path / "out/scenario.sumocfg")
    assert (scenario.begin, scenario.end) == (25200, 25800)
    counts.write_text(counts.read_text().replace("3#1", "elsewhere"))
    with pytest.raises(InputError, match="edge 'elsewhere' is not in"):
        import_map(town_file, tmp_path / "other", counts=counts)


def fitted(town_file, folder, *intervals):
    """The summary and the routes of an import with those counts, each for ten minutes."""
    rows = (
        f'<interval begin="{600 * n}" end="{600 * n + 600}">{counts}</interval>'
        for n, counts in enumerate(intervals)
    )
    (folder / "counts.xml").write_text(f"<data>{''.join(rows)}</data>")
    summary = import_map(town_file, folder / "out", counts=folder / "counts.xml")
    routes = etree.parse(folder / "out/demand.rou.xml").iter("route")
    return summary, [route.get("edges").split() for route in routes]


def test_fitted_trips_turn_round_only_where_that_is_counted(town_file, imported, tmp_path):
    net = load_scenario(imported[0] / "scenario.sumocfg").net
    u_turns = sorted((turn.from_edge, turn.to_edge) for turn in net.turns if turn.is_turnaround)
    counted = next(turn for turn in u_turns if not turn[0].lstrip("-").startswith("3#"))
    counts = '<edge id="3#1" entered="300"/><edgeRelation from="{}" to="{}" count="7"/>'
    _, routes = fitted(town_file, tmp_path, counts.format(*counted))
    assert sum("3#1" in route for route in routes) == 300
    assert [turn for route in routes for turn in pairwise(route) if turn in u_turns] == [
        counted
    ] * 7


def test_the_fit_is_reported_over_all_intervals(town_file, tmp_path):
    impossible = '<edge id="3#1" entered="10"/><edgeRelation from="3#1" to="3#2" count="90"/>'
    summary, _ = fitted(town_file, tmp_path, impossible, '<edge id="3#1" entered="20"/>')
    found = re.search(r"with (\d+) of 120 passages, and a GEH under 5 for 2 of 3", summary.demand)
    assert 30 <= int(found[1]) <= 40


def test_a_turn_that_does_not_exist_may_only_be_counted_as_0(town_file, tmp_path):
    counts = '<edge id="3#1" entered="5"/><edgeRelation from="3#2" to="3#1" count="{}"/>'
    with pytest.raises(InputError, match="no turn from '3#2' to '3#1'"):
        fitted(town_file, tmp_path, counts.format(4))
    assert len(fitted(town_file, tmp_path, counts.format(0))[1]) == 5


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


@pytest.fixture
def server(monkeypatch):
    """A local stand-in for Overpass that gives its ``replies`` in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            local.requests.append((self.headers["User-Agent"], parse_qs(body)["data"][0]))
            status, content = local.replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(overpass, "_PAUSE_S", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.requests, local.url = [], f"http://127.0.0.1:{local.server_port}/api/interpreter"
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


def test_a_box_is_downloaded_after_the_server_was_busy(server, tmp_path):
    server.replies = [(429, b""), (504, b""), (200, document(town()))]
    assert import_map(None, tmp_path / "out", bbox=BOX, overpass_url=server.url).signals == 3
    agent, query = server.requests[-1]
    assert agent.startswith("hetero-tsc/") and f"({BOX})" in query and "[timeout:180]" in query


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([(429, b"")] * 3, "too many requests"),
        (
            [(400, b"<p><strong>Error</strong>: line 1: parse error</p>")],
            "400: line 1: parse error",
        ),
        ([(200, document([*town(), "<remark>runtime error: timed out</remark>"]))], "timed out"),
        ([(200, document(town())[:-50])], "not a whole map"),
    ],
    ids=range(4),
)
def test_the_servers_errors_are_passed_on(server, tmp_path, replies, message):
    server.replies = list(replies)
    with pytest.raises(HeteroError, match=message):
        import_map(None, tmp_path / "out", bbox=BOX, overpass_url=server.url)
    assert len(server.requests) == len(replies)


def test_a_huge_box_is_not_even_asked_for(server, tmp_path):
    with pytest.raises(InputError, match="limit for a download"):
        import_map(None, tmp_path / "out", bbox="48,7,50,9", overpass_url=server.url)
    assert not server.requests
