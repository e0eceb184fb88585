"""The signal rules, judged by SUMO's own record of what it showed."""

import numpy as np
import pytest

import hetero_tsc
from helpers import Always, run, write_config, write_routes
from hetero_agents import RandomAgent
from hetero_bench import audit_signals
from hetero_bench.audit import read_states
from hetero_tsc import CROSSING
from hetero_tsc.transitions import plan_transition

CAR = '<trip id="{}" depart="{}" from="{}" to="{}"/>'


@pytest.mark.parametrize(
    ("net", "settings"),
    [
        ("grid:3x3", {}),
        ("grid:3x3", {"preset": "paper"}),
        ("random:0", {"interval": 1}),
        ("random:1", {"phases": "native"}),
        ("random:2", {"yellow": 4.5, "all_red": 2.2, "interval": 3, "min_green": 7}),
        *((f"random:{seed}", {}) for seed in range(3, 12)),
    ],
)
def test_a_random_agent_shows_only_legal_signals(net, settings, tmp_path):
    graph, metrics = run(net, RandomAgent(), duration=400, outputs=tmp_path, **settings)
    assert audit_signals(tmp_path / "tls_states.xml", graph) == []
    assert metrics.emergency_brakings == 0


@pytest.mark.parametrize("net", ["grid:3x3", *(f"random:{seed}" for seed in (0, 1, 2, 3, 29, 45))])
def test_protected_phases_give_no_collision(net):
    """On random:29 a bus is still turning at a new green; on random:45 a car changes lanes late."""
    _, metrics = run(net, RandomAgent(), duration=600, phases="protected")
    assert (metrics.collisions, metrics.emergency_brakings) == (0, 0)


def test_an_agent_that_always_says_0_starves_nobody(grid):
    _, starved = run(grid, Always(), duration=500, demand_scale=0.5, max_red=float("inf"))
    _, served = run(grid, Always(), duration=500, demand_scale=0.5)
    assert starved.longest_red_s > 400 and 110 <= served.longest_red_s <= 160


def test_the_mask_holds_a_green_and_then_forces_the_longest_waiter(crossroads, tmp_path):
    routes = write_routes(tmp_path / "r.xml", CAR.format(0, 0, "left0A0", "A0right0"))
    env = hetero_tsc.parallel_env(
        crossroads, routes, phases="native", interval=5, min_green=10, max_red=30
    )
    masks = [env.reset(seed=0)[0]["A0"]["action_mask"].tolist()]
    masks += [env.step({"A0": 0})[0]["A0"]["action_mask"].tolist() for _ in range(13)]
    # The car stands from about 20 s. The forced green begins at 48 s, and is held until 60 s.
    assert masks == [[1, 0]] * 2 + [[1, 1]] * 7 + [[0, 1]] * 3 + [[1, 1]] + [[1, 0]]


def test_a_link_that_drops_from_G_to_g_shows_yellow_and_all_red(crossroads):
    config = hetero_tsc.EnvConfig(yellow=3, all_red=2)
    (junction,) = hetero_tsc.control_graph(hetero_tsc.load_scenario(crossroads), config).junctions
    drop = plan_transition(junction, "GGGrrrrrrrrr", "GGgrrrGGgrrr", 1.0)
    assert drop.stages == (("GGyrrrrrrrrr", 3000), ("GGrrrrrrrrrr", 2000))
    rise = plan_transition(junction, "GGgrrrGGgrrr", "GGGrrrrrrrrr", 1.0)
    assert rise.stages == (("GGgrrryyyrrr", 3000), ("GGgrrrrrrrrr", 2000))


def test_the_new_green_waits_for_a_slow_vehicle_in_the_junction(crossroads, tmp_path):
    slow = '<vType id="slow" maxSpeed="1" sigma="0" speedDev="0"/>'
    trip = '<trip id="0" type="slow" depart="0" departPos="-2" from="top0A0" to="A0bottom0"/>'
    routes = write_routes(tmp_path / "r.xml", slow, trip)
    starts = {}
    for hold in (0, 5, 15):
        folder = tmp_path / str(hold)
        run(
            crossroads,
            Always(1),
            routes=routes,
            phases="native",
            hold=hold,
            duration=40,
            outputs=folder,
        )
        starts[hold] = read_states(folder / "tls_states.xml")["A0"][-1][0]
    assert starts[0] == 9 and starts[5] == 14 and 16 <= starts[15] <= 19  # 14 m at 1 m/s


def test_crossings_are_called_served_and_given_time_to_clear(with_crossings, tmp_path):
    walk = (
        '<personFlow id="p" end="300" period="20"><walk from="top0A0" to="A0right0"/></personFlow>'
    )
    cars = '<flow id="c" end="400" period="6" from="top0A0" to="A0bottom0"/>'
    routes = write_routes(tmp_path / "r.xml", walk, cars)
    graph, metrics = run(
        with_crossings, RandomAgent(), routes=routes, duration=500, outputs=tmp_path
    )
    assert audit_signals(tmp_path / "tls_states.xml", graph) == []
    assert (
        metrics.delay_by_mode_s["walk"] > 0
        and metrics.longest_red_s < 150
        and metrics.collisions == 0
    )
    light, history = graph.junctions[0].light, read_states(tmp_path / "tls_states.xml")["A0"]
    gaps, used = [], set()
    for number, link in enumerate(light.links):
        foes = [light.links[i].signal for i in np.flatnonzero(light.foes[number])]
        ended = None
        for (_, before), (time, state) in zip(history, history[1:]):  # noqa: RUF007
            if link.turn == CROSSING and before[link.signal] == "G" != state[link.signal]:
                ended = time
                used.add(link.signal)
            if ended and any(state[foe] == "G" != before[foe] for foe in foes):
                gaps.append(time - ended)
    assert min(gaps) >= 12.8 / 1.2 and 1 <= len(used) < 4


def test_a_walker_counts_in_the_maximum_red_and_the_reward(with_crossings, tmp_path):
    walk = '<person id="p" depart="0" departPos="-5"><walk from="top0A0" to="A0top0"/></person>'
    routes = write_routes(tmp_path / "r.xml", walk)
    env = hetero_tsc.parallel_env(
        with_crossings, routes, phases="native", max_red=40, duration=120, monitor=True
    )
    env.reset(seed=0)
    rewards = [env.step({"A0": 0})[1]["A0"] for _ in range(60)]
    assert min(rewards) == pytest.approx(-np.log1p((1 + 40 / 60) / 3)) and rewards[-1] == 0
    assert 30 <= env.metrics().longest_red_s <= 50


def test_a_timetable_cannot_take_a_controlled_light_back(crossroads, tmp_path):
    (tmp_path / "waut.xml").write_text(
        '<additional><WAUT id="w" refTime="0" startProg="0"><wautSwitch time="22" to="0"/></WAUT>'
        '<wautJunction wautID="w" junctionID="A0"/></additional>'
    )
    config = write_config(tmp_path / "s.sumocfg", net_file=crossroads, additional_files="waut.xml")
    with pytest.warns(UserWarning, match="generated"):
        graph, _ = run(config, Always(1), phases="native", duration=60, outputs=tmp_path)
    assert audit_signals(tmp_path / "tls_states.xml", graph) == []
