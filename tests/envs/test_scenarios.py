"""Users' files as they really come, and the built-in networks."""

import gzip
import shutil

import pytest

import hetero_tsc
from helpers import netgenerate, run, write_config, write_routes
from hetero_agents import MaxPressure, RandomAgent
from hetero_bench import audit_signals
from hetero_phasegen import files, reader
from hetero_tsc import InputError, load_scenario
from hetero_tsc.scenarios.grid import signal_layout

FLOWS = (
    '<flow id="süd" begin="{0}" end="{1}" probability="0.2" from="bottom0A0" to="A0left0"/>',
    '<flow id="west" begin="{0}" end="{1}" probability="0.2" from="left0A0" to="A0right0"/>',
)


def scenario_in(folder, net, begin=27000, end=27120, **options):
    folder.mkdir()
    shutil.copy(net, folder / "n.net.xml")
    write_routes(folder / "r.rou.xml", *(flow.format(begin, end) for flow in FLOWS))
    inputs = {"net_file": "n.net.xml", "route_files": "r.rou.xml", "begin": begin, "end": end}
    return write_config(folder / "s.sumocfg", **inputs | options)


@pytest.fixture(scope="module")
def clean(crossroads, tmp_path_factory):
    return run(scenario_in(tmp_path_factory.mktemp("x") / "clean", crossroads), MaxPressure())[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1", "windows-1252"])
def test_another_encoding_and_windows_line_ends(crossroads, tmp_path, clean, encoding):
    config = scenario_in(tmp_path / "s", crossroads)
    for file in config.parent.iterdir():
        body = file.read_text("utf-8").rpartition("?>")[2]
        text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n{body}'
        file.write_text(text, encoding, newline="\r\n")
    assert run(config, MaxPressure())[1] == clean


@pytest.mark.parametrize("name", ["my streets", "Köln é", "a,b", "100%", "x;y:z $HOME"])
def test_odd_folder_names(crossroads, tmp_path, clean, name):
    config = scenario_in(tmp_path / name, crossroads)
    assert run(config, MaxPressure())[1] == clean
    loose = {"routes": config.parent / "r.rou.xml", "duration": 120}
    assert run(config.parent / "n.net.xml", MaxPressure(), **loose)[1] == clean


def test_clock_times_gzip_spaces_and_a_seed_of_its_own(crossroads, tmp_path, clean):
    options = {"net_file": "n.net.xml.gz", "route_files": "types.xml, r.rou.xml", "seed": 99}
    config = scenario_in(tmp_path / "s", crossroads, "7:30:0", "7:32:00", **options, random="true")
    (config.parent / "n.net.xml.gz").write_bytes(gzip.compress(crossroads.read_bytes()))
    write_routes(config.parent / "types.xml", '<vType id="unused"/>')
    assert run(config, MaxPressure())[1] == clean


def test_nothing_is_written_beside_the_users_files(crossroads, tmp_path, clean, monkeypatch):
    outputs = {"tripinfo_output": "t.xml", "log": "log.txt", "output_prefix": "run_"}
    config = scenario_in(tmp_path / "s", crossroads, additional_files="d.add.xml", **outputs)
    (config.parent / "d.add.xml").write_text(
        '<additional><inductionLoop id="d" lane="left0A0_0" pos="9" file="tripinfo.xml"/>'
        f'<edgeData id="e" file="{tmp_path}/absolute.xml"/></additional>'
    )
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    assert run(config, MaxPressure())[1] == clean
    assert sorted(tmp_path.rglob("*")) == before


def test_short_steps_keep_the_timing(crossroads, tmp_path):
    config = scenario_in(tmp_path / "s", crossroads, step_length=0.2)
    graph, metrics = run(config, RandomAgent(), yellow=3.3, all_red=0.5, outputs=tmp_path / "o")
    assert (graph.junctions[0].yellow, graph.junctions[0].all_red) == (3.4, 0.6)
    assert audit_signals(tmp_path / "o" / "tls_states.xml", graph) == []
    assert metrics.duration_s == 120


def test_without_times_the_episode_spans_the_demand(crossroads, tmp_path):
    folder = scenario_in(tmp_path / "s", crossroads).parent
    scenario = load_scenario(folder / "n.net.xml", folder / "r.rou.xml")
    assert (scenario.begin, scenario.end) == (27000, 27120 + 600)


def test_a_net_without_demand_gets_some_and_the_user_is_told(crossroads):
    with pytest.warns(UserWarning, match="demand is generated"):
        _, metrics = run(crossroads, MaxPressure(), duration=600)
    assert metrics.vehicles > 100 and metrics.completion > 0.85


@pytest.mark.parametrize("target", ["n.net.xml", "r.rou.xml", "s.sumocfg"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.unlink(), "does not exist"),
        (lambda file: file.write_text(""), "is empty"),
        (lambda file: file.write_bytes(file.read_bytes()[:-30]), "cut off"),
        (lambda file: file.write_bytes(b"\x89PNG\r\n"), "not XML"),
        (lambda file: file.write_text("<html></html>"), "html"),
    ],
)
def test_a_broken_file_is_named(crossroads, tmp_path, target, spoil, message):
    config = scenario_in(tmp_path / "s", crossroads)
    spoil(config.parent / target)
    with pytest.raises(InputError, match=f"{target}.*{message}"):
        load_scenario(config)


def test_faults_that_only_sumo_finds_name_their_cause(crossroads, tmp_path):
    late = '<vehicle id="v" depart="400"><route edges="A0top0 left0A0"/></vehicle>'
    routes = write_routes(tmp_path / "late.xml", FLOWS[0].format(0, 10), late)
    with pytest.raises(hetero_tsc.SimulationError, match="'v' has no valid route"):
        run(crossroads, MaxPressure(), routes=routes)
    config = scenario_in(tmp_path / "s", crossroads, additional_files="a.xml")
    (config.parent / "a.xml").write_text(
        '<additional><busStop id="b" lane="nowhere"/></additional>'
    )
    with pytest.raises(InputError, match="nowhere"):
        run(config, MaxPressure())


def test_a_net_without_signals_is_refused(tmp_path):
    with pytest.raises(InputError, match="no traffic signals"):
        load_scenario(netgenerate(tmp_path / "n.net.xml", "--grid", "--grid.number", 2))


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (files, "MAX_UNPACKED_BYTES", 1000),
        (reader, "MAX_EDGES", 5),
        (reader, "MAX_LIGHTS", 0),
        (reader, "MAX_SIGNALS_PER_LIGHT", 8),
    ],
)
def test_limits_are_enforced(crossroads, tmp_path, monkeypatch, module, limit, value):
    (packed := tmp_path / "n.net.xml.gz").write_bytes(gzip.compress(crossroads.read_bytes()))
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="limit"):
        load_scenario(packed)


@pytest.mark.parametrize("name", ["grid:1x5", "grid:2x2", "grid:999x999", "grid:six", "random:x"])
def test_senseless_built_in_names(name):
    with pytest.raises(InputError, match="grid"):
        load_scenario(name)


@pytest.mark.parametrize(
    ("shape", "signals", "flows", "probability"),
    [
        ("2x3", 2, 10, 0.0617),
        ("5x2", 6, 14, 0.0545),
        ("5x3", 11, 16, 0.0664),
        ("6x6", 32, 24, 0.0755),
    ],
)
def test_grids_have_the_papers_demand(shape, signals, flows, probability):
    scenario = load_scenario(f"grid:{shape}")
    found = len(scenario.net.lights), len(scenario.demand.ends), scenario.demand.probability
    assert found == (signals, flows, probability)


def test_coverage_follows_the_papers_order():
    order = "22 45 51 15 03 30 43 01 24 10 54 23 32 33 12 13 21 31 34 42 02 11 14 20"
    assert " ".join(f"{r}{c}" for r, c in signal_layout(6, 6, 0.75)) == order
    assert len(load_scenario("grid:6x6", coverage=0.25).net.lights) == 8


def test_numbered_layouts_differ_until_there_are_no_more():
    layouts = {frozenset(signal_layout(4, 4, 0.25, number)) for number in range(10)}
    assert len(layouts) == 10 and {len(layout) for layout in layouts} == {3}
    lights = load_scenario("grid:4x4:7", coverage=0.5).net.lights
    assert set(lights) == {f"r{r}c{c}" for r, c in signal_layout(4, 4, 0.5, 7)}
    with pytest.raises(InputError, match="has layouts 0 to 0"):
        load_scenario("grid:4x4:1")


def test_a_transit_network_adds_bus_lines_and_keeps_cars_off_some_of_their_roads():
    plain, transit = load_scenario("random:3"), load_scenario("transit:3")
    assert transit.net.edges == plain.net.edges
    starts = {route.split()[0] for route, _ in transit.demand.bus_lines}
    assert starts - {route.split()[0] for route in transit.demand.routes}
    _, metrics = run(transit, MaxPressure(), duration=600, demand_scale=0.01)
    assert metrics.delay_by_mode_s["bus"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_an_avenue_has_stop_lines_within_metres_of_each_other(seed):
    net = load_scenario(f"avenue:{seed}").net
    lit = [turn for turn in net.turns if turn.light]
    between = {turn.from_edge for turn in lit} & {turn.to_edge for turn in lit}
    assert min(net.edges[edge].length for edge in between) < 25


def test_irregular_networks_repeat_and_vary():
    scenarios = [load_scenario(f"random:{seed}") for seed in (0, 0, 1, 2, 3, 4)]
    assert scenarios[0].net.edges == scenarios[1].net.edges
    assert scenarios[0].demand == scenarios[1].demand
    assert len({len(scenario.net.edges) for scenario in scenarios}) >= 4
