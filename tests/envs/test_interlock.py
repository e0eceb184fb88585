"""A street crosses two one-way roads at signals 22 m apart, with left turns both ways."""

import numpy as np
import pytest

import hetero_tsc
from helpers import Always, run, write_routes
from hetero_agents import AdvancedMaxPressure, Anticipatory, MaxPressure
from hetero_bench import audit_signals
from hetero_tsc.mask import Mask
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.short_roads import opposed_sides
from hetero_tsc.streams import Streams

THROUGH = dict.fromkeys(("SA BN", "NB AS", "aA Ae", "bB Bw"), 0.04)


def dual_carriageway(folder, flows, *options, arm=250):
    places = {"A": (0, 0), "B": (0, 22), "S": (0, -arm), "N": (0, 22 + arm)}
    places |= {"a": (-arm, 0), "e": (arm, 0), "b": (arm, 22), "w": (-arm, 22)}
    rows = [
        ("node", {"id": n, "x": x, "y": y, "type": "traffic_light" if n in "AB" else "priority"})
        for n, (x, y) in places.items()
    ]
    for name in ("SA", "AS", "AB", "BA", "BN", "NB", "aA", "Ae", "bB", "Bw"):
        rows.append(("edge", {"id": name, "from": name[0], "to": name[1], "numLanes": 1}))
    flow = '<flow id="{0}{1}" end="1200" probability="{2}" from="{0}" to="{1}"/>'
    routes = write_routes(folder / "r.xml", *(flow.format(*k.split(), p) for k, p in flows.items()))
    return hetero_tsc.load_scenario(build_net(folder, rows, "--no-turnarounds", *options), routes)


def locks(scenario, agent, **settings):
    runs = (run(scenario, agent(), seed, **settings) for seed in range(4))
    return sum(metrics.longest_halt_s > 500 for _, metrics in runs)


@pytest.mark.parametrize("agent", [MaxPressure, AdvancedMaxPressure])
def test_close_signals_do_not_lock_each_other(tmp_path, agent):
    net = dual_carriageway(tmp_path, {"SA Bw": 0.04, "NB Ae": 0.04} | THROUGH, arm=150)
    assert locks(net, agent) == locks(net, agent, interval=5) == 0
    assert locks(net, agent, interval=5, interlock=False) > 0


def meetings(scenario, agent, cars=1, **settings):
    """At how many decisions the short road holds a turner each way, among at least ``cars``."""
    met = []

    def check(traffic):
        vehicle = traffic.sumo.vehicle
        ways = {(vehicle.getRoadID(name), vehicle.getRoute(name)[-1]) for name in traffic.vehicles}
        fewest = min(map(traffic.sumo.edge.getLastStepVehicleNumber, ("AB", "BA")))
        met.append({("AB", "Bw"), ("BA", "Ae")} <= ways and fewest >= cars)
        return hetero_tsc.default_reward(traffic)

    graph, _ = run(scenario, agent(), reward=check, **settings)
    return graph, sum(met)


@pytest.mark.parametrize(
    ("turning", "cars"),
    [
        pytest.param({"SA Bw": 0.3, "NB Ae": 0.05}, 2, id="one side waits for the maximum red"),
        pytest.param(
            dict.fromkeys(("SA Bw", "NB Ae", "aA Bw", "bB Ae"), 0.04),
            1,
            id="every phase lets one in",
        ),
    ],
)
def test_turners_from_both_sides_never_meet_on_a_full_road(tmp_path, turning, cars):
    net, out = dual_carriageway(tmp_path, THROUGH | turning), tmp_path / "out"
    graph, met = meetings(net, Anticipatory, cars, outputs=out)
    assert met == 0 and audit_signals(out / "tls_states.xml", graph) == []
    assert meetings(net, Anticipatory, 2, interlock=False)[1] > 0


@pytest.mark.parametrize(
    ("south", "north", "is_held"),
    [
        (["passenger"], ["passenger"], False),
        (["passenger"] * 4, ["passenger"], False),
        (["passenger"] * 4, ["passenger"] * 4, True),
        (["trailer"], ["trailer"], True),
    ],
)
def test_turners_are_held_only_if_neither_side_has_room(tmp_path, south, north, is_held):
    trip = '<trip id="{0}{2}" type="{3}" depart="0" from="{0}" to="{1}"/>'
    routes = write_routes(
        tmp_path / "trips.xml",
        *(f'<vType id="{kind}" vClass="{kind}"/>' for kind in ("passenger", "trailer")),
        *(trip.format("SA", "Bw", *each) for each in enumerate(south)),
        *(trip.format("NB", "Ae", *each) for each in enumerate(north)),
    )
    net = dual_carriageway(tmp_path, THROUGH).net_file
    guarded, free = (
        run(net, Anticipatory(), routes=routes, duration=120, interlock=interlock)[1]
        for interlock in (True, False)
    )
    assert guarded.completion == 1 and (guarded.delay_s != free.delay_s) == is_held


@pytest.mark.parametrize("phase", [1, 2])
def test_the_road_changes_hands_under_an_agent_that_never_serves_it(tmp_path, phase):
    net = dual_carriageway(tmp_path, THROUGH | {"SA Bw": 0.04, "NB Ae": 0.04})
    graph, met = meetings(net, lambda: Always(phase), duration=900, outputs=tmp_path / "out")
    assert met == 0 and audit_signals(tmp_path / "out" / "tls_states.xml", graph) == []


@pytest.mark.parametrize("seed", [1227, 1261])
def test_a_road_too_tight_for_a_queue_does_not_lock(seed):
    graph, metrics = run(f"avenue:{seed}", Anticipatory(), seed, duration=600, demand_scale=1.1)
    assert any(side.turns_in for pair in opposed_sides(graph) for side in pair)
    assert metrics.longest_halt_s < 200


def test_barring_a_way_in_never_takes_the_last_phase_of_the_way_out(tmp_path):
    net = dual_carriageway(tmp_path, THROUGH)
    graph = hetero_tsc.control_graph(net, hetero_tsc.EnvConfig(phases="native"))
    row = {(m.links[0].from_edge, m.links[0].to_edge): n for n, m in enumerate(graph.movements)}
    way_in, way_out = row["SA", "AB"], row["BA", "AS"]
    mask = Mask(graph, net.net, Streams(graph))
    mask._mask, mask._restricted = np.ones(graph.phase_counts.sum(), bool), []
    assert mask._bar([way_in], [way_out]) == [way_in] and mask._mask.all()
    assert mask._bar([way_in]) == [] and not mask._mask.all()


def test_a_signal_shared_with_an_overdue_movement_is_never_closed(tmp_path):
    net = dual_carriageway(tmp_path, THROUGH, "--tls.group-signals")
    graph = hetero_tsc.control_graph(net, hetero_tsc.EnvConfig())
    row = {(m.links[0].from_edge, m.links[0].to_edge): n for n, m in enumerate(graph.movements)}
    way_in, beside, other = (
        graph.movements[row[k]] for k in [("SA", "AB"), ("SA", "Ae"), ("aA", "AB")]
    )
    assert way_in.links[0].signal == beside.links[0].signal != other.links[0].signal
    mask = Mask(graph, net.net, Streams(graph))
    mask.closed, mask._overdue = {}, [row["SA", "Ae"]]
    mask._close([row["SA", "AB"], row["aA", "AB"]])
    assert mask.closed == {other.junction: {other.links[0].signal}}
