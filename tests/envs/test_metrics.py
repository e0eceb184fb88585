import numpy as np
import pytest
from lxml import etree

import hetero_tsc
from helpers import Always, run, write_config, write_routes
from hetero_agents import MaxPressure
from hetero_tsc import EnvConfig, Records, run_reference
from hetero_tsc.tools import run_tool


def delays(tripinfo):
    trips = etree.parse(tripinfo).findall("tripinfo")
    return {t.get("id"): float(t.get("timeLoss")) + float(t.get("departDelay")) for t in trips}


@pytest.fixture
def overload(crossroads, tmp_path):
    """Two cars a second for one lane, in a config that would drop or teleport most of them."""
    trip = '<trip id="{0}" depart="{1}" from="left0A0" to="A0right0"/>'
    write_routes(tmp_path / "r.xml", *(trip.format(n, n / 2) for n in range(600)))
    lenient = {"time_to_teleport": 10, "max_depart_delay": 5, "device.tripinfo.probability": 0.1}
    files = {"net_file": crossroads, "route_files": "r.xml"}
    return write_config(tmp_path / "s.sumocfg", **files, end=250, **lenient)


def test_delay_is_over_every_vehicle_due(overload, tmp_path):
    _, metrics = run(overload, Always(), phases="native", max_red=1000, outputs=tmp_path / "out")
    kept = delays(tmp_path / "out" / "tripinfo.xml")
    assert set(map(str, range(500))) <= kept.keys() and len(kept) == metrics.vehicles <= 501
    assert metrics.delay_s == pytest.approx(np.mean(list(kept.values())))
    assert metrics.delay_s > 115 and metrics.never_inserted > 450  # due 125 s ago, on average
    assert metrics.completion == metrics.throughput_veh_h == 0


def test_own_is_what_plain_sumo_gives(crossroads, tmp_path):
    flow = '<flow id="{0}" end="300" probability="0.15" from="{0}0A0" to="A0{1}0"/>'
    routes = write_routes(
        tmp_path / "r.xml", flow.format("left", "top"), flow.format("top", "left")
    )
    options = ("-n", crossroads, "-r", routes, "--seed", 4, "--tripinfo-output", tmp_path / "t.xml")
    run_tool("sumo", *options)
    plain = delays(tmp_path / "t.xml")
    metrics = run_reference("own", hetero_tsc.load_scenario(crossroads, routes), EnvConfig(), 4)
    assert metrics.delay_s == pytest.approx(np.mean(list(plain.values())))
    assert metrics.completion == 1 and metrics.throughput_veh_h == len(plain) * 3600 / 900


def test_every_controller_meets_the_same_traffic(grid, tmp_path):
    config = EnvConfig(duration=400, demand_scale=0.7)
    results = {
        n: run_reference(n, grid, config, 1, Records(outputs=tmp_path / n))
        for n in hetero_tsc.REFERENCES
    }
    run(grid, MaxPressure(), 1, config=config, outputs=tmp_path / "agent")
    assert len({frozenset(delays(file)) for file in tmp_path.glob("*/tripinfo.xml")}) == 1
    for adaptive in ("actuated", "delay-based"):
        assert results[adaptive].delay_s < results["own"].delay_s


def test_wait_density_and_longest_red_by_hand(crossroads, tmp_path):
    trip = '<trip id="a" depart="0" departPos="191.8" from="left0A0" to="A0right0"/>'
    routes = write_routes(tmp_path / "r.xml", trip)
    _, metrics = run(crossroads, Always(), routes=routes, phases="native", duration=100)
    assert metrics.longest_red_s == metrics.longest_halt_s == 99
    assert metrics.wait_density == pytest.approx(np.mean(range(100)) / (8 * 192.8))


def test_delay_is_given_per_mode(with_crossings, tmp_path):
    routes = write_routes(
        tmp_path / "r.xml",
        '<vType id="coach" vClass="bus"/><vType id="bike" vClass="bicycle"/>',
        '<trip id="car" depart="0" from="top0A0" to="A0bottom0"/>',
        '<trip id="bus" type="coach" depart="0" from="left0A0" to="A0right0"/>',
        '<trip id="bike" type="bike" depart="0" from="bottom0A0" to="A0top0"/>',
        '<person id="p" depart="0" departPos="-5"><walk from="top0A0" to="A0top0"/></person>',
    )
    _, metrics = run(with_crossings, Always(), routes=routes, phases="native", duration=100)
    modes = metrics.delay_by_mode_s
    assert max(modes["car"], modes["bicycle"]) < 10 and min(modes["bus"], modes["walk"]) > 80


def test_the_paper_preset_starts_with_cars_on_the_road(grid):
    env = hetero_tsc.parallel_env(grid, preset="paper", demand_scale=0.001, duration=5, trips=True)
    assert env.reset(seed=0)[1]["r1c1"]["time"] == 15
    assert 0.06 <= env.metrics().vehicles * 8 / 13_504 <= 0.081
