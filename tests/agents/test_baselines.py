import numpy as np
import pytest

import hetero_tsc
from helpers import netgenerate, run, write_routes
from hetero_agents import (
    AdvancedMaxPressure,
    Agent,
    Anticipatory,
    FixedTime,
    Incidence,
    MaxPressure,
    PaperFixedTime,
    PaperMaxPressure,
    PaperQueue,
    Queue,
    RandomAgent,
    load_policy,
)
from hetero_tsc import Count, EnvConfig

SOUTHWARD, EASTWARD = 1, 10  # the crossroads' straight movements, served by phases 0 and 1


@pytest.fixture(scope="module")
def graph(crossroads):
    return hetero_tsc.control_graph(
        hetero_tsc.load_scenario(crossroads), EnvConfig(phases="native")
    )


def observation(entries=(), phase=0, mask=(1, 1)):
    counts = np.zeros((12, len(Count)), np.float32)
    counts[:, Count.PHASE] = phase
    for row, column, value in entries:
        counts[row, column] = value
    return {"counts": counts, "action_mask": np.array(mask, np.int8)}


def choice(agent, graph, *arguments, **keywords):
    assert isinstance(agent, Agent)
    agent.reset(graph)
    return agent.act({"A0": observation(*arguments, **keywords)})["A0"]


def test_max_pressure_looks_at_the_exit_and_queue_does_not(graph):
    queues = [(SOUTHWARD, Count.HALTED, 3), (EASTWARD, Count.HALTED, 5)]
    blocked = [*queues, (EASTWARD, Count.EXIT_HALTED, 4)]
    assert [choice(MaxPressure(), graph, counts) for counts in (queues, blocked)] == [1, 0]
    assert choice(Queue(), graph, blocked) == 1
    assert choice(Queue(), graph, blocked, mask=(1, 0)) == 0


def test_a_tie_keeps_the_phase(graph):
    assert [choice(MaxPressure(), graph, phase=phase) for phase in (0, 1)] == [0, 1]


def test_advanced_mp_keeps_a_green_while_enough_traffic_comes(graph):
    def with_moving(band, number):
        counts = [(EASTWARD, Count.HALTED, 3), (SOUTHWARD, band, number)]
        return choice(AdvancedMaxPressure(), graph, counts)

    assert with_moving(Count.MOVING_70, 3) == 0
    assert with_moving(Count.MOVING_70, 2) == with_moving(Count.MOVING_200, 9) == 1


def test_anticipatory_scores_by_hand():
    values = {"HALTED": 5, "HALTED_15": 2, "HALTED_35": 1, "ARRIVING_10": 2, "ARRIVING_5": 1}
    values |= {"MOVING_15": 1}
    cases = [{"RED_WAIT": 30}, {"PROTECTED": 1}, {"YIELDING": 1, "STALLED": 10}]
    counts = np.array([[(values | case).get(c.name, 0) for case in cases] for c in Count])
    base = 3 + 0.3 * 2 + 0.7 * 2 + 0.3
    assert Anticipatory().scores(counts) == pytest.approx(
        [base + 0.5, base + 1.5, (base + 1.5) / 20]
    )


def test_fixed_time_serves_every_link_with_the_fewest_phases_in_90_s(grid):
    env, agent = hetero_tsc.parallel_env(grid, phases="protected", demand_scale=0.3), FixedTime()
    observations, _ = env.reset(seed=0)
    agent.reset(env.graph)
    shown = []
    for _ in range(135):
        shown.append((actions := agent.act(observations))["r1c1"])
        observations, *_ = env.step(actions)
    (junction,) = (junction for junction in env.graph.junctions if junction.id == "r1c1")
    assert shown[:45] == shown[45:90] == shown[90:] and len(set(shown)) == 4
    assert junction.serves[shown].any(axis=0).all()


def test_sampling_follows_the_masked_softmax(graph):
    incidence, rng, logits = Incidence(graph), np.random.default_rng(0), np.array([1.9, 0.2])
    draws = [incidence.sample(logits, observation(), rng)[0] for _ in range(2000)]
    assert np.mean(draws) == pytest.approx(0.1545, abs=0.025)
    assert np.exp(incidence.log_probs(logits, observation(), np.array([1]))) == pytest.approx(
        0.1545, abs=1e-4
    )
    assert {incidence.sample(logits, observation(mask=(0, 1)), rng)[0] for _ in range(50)} == {1}


def test_the_ranking_on_a_grid_that_the_policy_was_not_trained_on():
    scenario = hetero_tsc.load_scenario("grid:4x4")
    agents = load_policy(), Anticipatory(), MaxPressure(), FixedTime(), RandomAgent()
    policy, rule, pressure, *blind = (
        run(scenario, agent, duration=600, demand_scale=0.7)[1].delay_s for agent in agents
    )
    assert max(policy, rule) < pressure < min(blind)


def test_the_policy_serves_a_lone_car_at_a_light_with_many_movements(tmp_path):
    net = netgenerate(
        tmp_path / "joined.net.xml",
        *("--grid", "--grid.number", 2, "--grid.length", 40, "--grid.attach-length", 80, "-L", 2),
        *("--tls.set", "A0,A1,B0,B1", "--tls.join", "--tls.join-dist", 60, "--no-turnarounds"),
    )
    ways = ("left0A0", "A0bottom0"), ("bottom0A0", "A0left0"), ("top1B1", "B1right1")
    trips = (
        f'<trip id="{n}" depart="{60 * n}" from="{a}" to="{b}"/>' for n, (a, b) in enumerate(ways)
    )
    routes = write_routes(tmp_path / "r.xml", *trips)
    graph, metrics = run(net, load_policy(), routes=routes, duration=180)
    assert len(graph.movements) == 48 and metrics.completion == 1 and metrics.longest_red_s < 10


def test_the_papers_baselines_count_whole_edges_and_decide_every_10_s(crossroads):
    scenario = hetero_tsc.load_scenario(crossroads)
    graph = hetero_tsc.control_graph(scenario, EnvConfig.of("paper"))
    lane_groups = np.zeros((len(graph.lane_groups), 29))
    lane_groups[graph.source[EASTWARD], 7:9] = 5, 1  # five vehicles, one of them moving
    seen = {"A0": observation(mask=[1] * 4) | {"lane_groups": lane_groups}}
    for agent, phase in ((PaperMaxPressure(), 3), (PaperQueue(), 3), (PaperFixedTime(), 1)):
        agent.reset(graph)
        assert [agent.act(seen)["A0"] for _ in range(3)] == [phase, 0, phase]
