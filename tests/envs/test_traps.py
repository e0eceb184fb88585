"""A street between two lights, with a piece of 8 m at whose ends vehicles turn round."""

from itertools import pairwise

import pytest

import hetero_tsc
from helpers import Always, run, write_routes
from hetero_agents import MaxPressure, RandomAgent
from hetero_bench import audit_signals
from hetero_bench.audit import read_states
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.traps import trap_turns

PLACES = {"a": -300, "b": -80, "c": 0, "d": 22, "e": 100, "f": 320}
SIDES = {"b": "p", "c": "q", "d": "r", "e": "s"}
THROUGH = {"ab bc cd de ef": 0.1, "fe ed dc cb ba": 0.1, "pb ba": 0.05, "se ef": 0.05}
TURNING = {"ab bc cd dc cb ba": 0.02, "fe ed dc cd de ef": 0.02}


def street(folder, flows):
    nodes = [
        ("node", {"id": n, "x": x, "y": 0, "type": "traffic_light" if n in "be" else "priority"})
        for n, x in PLACES.items()
    ]
    nodes += [("node", {"id": end, "x": PLACES[n], "y": 100}) for n, end in SIDES.items()]
    roads = "ab", "bc", "cd", "de", "ef", *(n + end for n, end in SIDES.items())
    edges = [
        ("edge", {"id": a + b, "from": a, "to": b}) for road in roads for a, b in (road, road[::-1])
    ]
    rows = (
        f'<flow id="{n}" begin="0" end="900" probability="{p}"><route edges="{route}"/></flow>'
        for n, (route, p) in enumerate(flows.items())
    )
    routes = write_routes(folder / "r.xml", *rows)
    return hetero_tsc.load_scenario(build_net(folder, nodes + edges), routes)


@pytest.mark.parametrize("agent", [MaxPressure, RandomAgent])
def test_the_interlock_keeps_turners_from_locking_it(tmp_path, agent):
    scenario = street(tmp_path, THROUGH | TURNING)
    assert trap_turns(scenario.net) == {("cd", "dc"), ("dc", "cd")}

    def locks(**settings):
        runs = (run(scenario, agent(), seed, duration=1200, **settings) for seed in range(8))
        return any(metrics.longest_halt_s > 300 for _, metrics in runs)

    assert not locks() and locks(interlock=False)


def test_it_closes_single_signals_so_that_the_way_out_stays_open_and_opens_them_again(tmp_path):
    sides = {"pb bc cd de ef": 0.05, "se ed dc cb ba": 0.05}
    scenario, out = street(tmp_path, THROUGH | TURNING | sides), tmp_path / "out"
    graph, metrics = run(scenario, MaxPressure(), duration=1800, phases="native", outputs=out)
    assert metrics.completion == 1 and not audit_signals(out / "tls_states.xml", graph)
    for junction in graph.junctions:
        history = read_states(out / "tls_states.xml")[junction.id]
        held = {a for (start, a), (end, _) in pairwise(history) if end - start >= graph.min_green}
        assert held - set(junction.phases) and history[-1][1] in junction.phases


@pytest.mark.parametrize(("gap", "is_held"), [(100, True), (300, False)])
def test_a_turners_follower_is_held_soon_after_one_turned_at_the_other_end(tmp_path, gap, is_held):
    """By the time that another one is seen there, the follower may be past its light."""
    trips = {0: "fe ed dc cd de ef", gap - 10: "ab bc cd de ef", gap: "bc cd dc cb ba"}
    rows = (
        f'<vehicle id="{at}" depart="{at}"><route edges="{route}"/></vehicle>'
        for at, route in trips.items()
    )
    routes, out = write_routes(tmp_path / "few.xml", *rows), tmp_path / "out"
    net = street(tmp_path, THROUGH).net_file
    settings = {"routes": routes, "duration": gap + 8, "phases": "native", "outputs": out}
    graph, _ = run(net, Always(), **settings)
    (link,) = (x for x in graph.junctions[0].light.links if x.from_edge + x.to_edge == "abbc")
    _, state = read_states(out / "tls_states.xml")["b"][-1]
    assert (state[link.signal] == "r") == is_held


def test_it_holds_nobody_while_vehicles_turn_at_one_end_only(tmp_path):
    scenario = street(tmp_path, THROUGH | {"ab bc cd dc cb ba": 0.05})
    on, off = (run(scenario, MaxPressure(), duration=600, interlock=i)[1] for i in (True, False))
    assert on.delay_s == off.delay_s > 0
