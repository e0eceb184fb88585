"""The fast counts and the paper's formulas, against slow and obvious references."""

from collections import Counter

import numpy as np
import pytest

import hetero_tsc
from helpers import run, write_config, write_routes
from hetero_agents import RandomAgent
from hetero_tsc import Count, default_reward, paper_features, paper_reward

BANDS = (15, 35, 70, 120, 200)


def slow_counts(traffic):
    graph, vehicle, counts = traffic.graph, traffic.sumo.vehicle, Counter()
    for name in vehicle.getIDList():
        speed, edge, lane = vehicle.getSpeed(name), vehicle.getRoadID(name), vehicle.getLaneID(name)
        state = "HALTED" if speed <= 0.1 else "MOVING"
        light, signal, distance, _ = (*vehicle.getNextTLS(name), (None, 0, 0, ""))[0]
        for row, movement in enumerate(graph.movements):
            is_next = graph.ids[movement.junction] == light and distance <= 200
            if is_next and signal in [link.signal for link in movement.links]:
                counts[row, Count[state]] += 1
                counts[row, Count[f"{state}_{min(b for b in BANDS if distance <= b)}"]] += 1
                counts[row, Count.ARRIVING_5] += speed > 0.1 and distance <= 5 * speed
                counts[row, Count.ARRIVING_10] += speed > 0.1 and distance <= 10 * speed
            if any(lane in link.inside for link in movement.links):
                counts[row, Count.INSIDE] += 1
                counts[row, Count.INSIDE_HALTED] += speed <= 0.1
            if edge in graph.lane_groups[movement.target].edges:
                counts[row, Count.EXIT] += 1
                counts[row, Count.EXIT_HALTED] += speed <= 0.1
            if edge == graph.lane_groups[movement.target].edges[0] and speed <= 0.1:
                counts[row, Count.EXIT_BLOCKED] += vehicle.getLanePosition(name) < 30
    return counts


def test_counts_match_a_vehicle_by_vehicle_tally(grid):
    seen = np.zeros(len(Count))

    def check(traffic):
        expected = slow_counts(traffic)
        for row, column in np.ndindex(len(traffic.counts), Count.PROTECTED):
            assert column == Count.PENDING or traffic.counts[row, column] == expected[row, column]
        seen[:] += traffic.counts.sum(axis=0)
        return default_reward(traffic)

    run(grid, RandomAgent(), reward=check, duration=300, demand_scale=2.5)
    assert seen.all()


def test_a_shared_signal_is_told_apart_by_route(crossroads, tmp_path):
    shared = tmp_path / "shared.net.xml"
    shared.write_text(crossroads.read_text().replace('linkIndex="10"', 'linkIndex="9"'))
    trip = '<trip id="0" depart="0" from="left0A0" to="A0right0"/>'
    env = hetero_tsc.parallel_env(shared, write_routes(tmp_path / "r.xml", trip), phases="native")
    env.reset(seed=0)
    counts = [env.step({"A0": 0})[0]["A0"]["counts"] for _ in range(6)][-1]
    (row,) = np.flatnonzero(counts[:, Count.HALTED])
    assert env.graph.movements[row].links[0].to_edge == "A0right0"


def test_a_bus_at_its_stop_is_no_queue(crossroads, tmp_path):
    stop = '<busStop id="s" lane="left0A0_0" startPos="100" endPos="130"/>'
    (tmp_path / "a.xml").write_text(f"<additional>{stop}</additional>")
    bus = '<trip id="0" depart="0" from="left0A0"><stop busStop="s" duration="99"/></trip>'
    write_routes(tmp_path / "r.xml", bus)
    files = {"net_file": crossroads, "route_files": "r.xml", "additional_files": "a.xml"}
    env = hetero_tsc.parallel_env(write_config(tmp_path / "s.sumocfg", **files))
    env.reset(seed=0)
    observations, rewards, *_ = [env.step({"A0": 0}) for _ in range(8)][-1]
    assert not observations["A0"]["counts"][:, Count.HALTED].any() and rewards["A0"] == 0


def test_the_papers_features_and_reward_by_hand(crossroads, tmp_path):
    """One car stands at the red, and one comes up behind it at a steady 5 m/s."""
    routes = write_routes(
        tmp_path / "r.xml",
        '<vType id="t" maxSpeed="5" sigma="0" speedDev="0"/>',
        '<trip id="a" type="t" depart="0" departPos="191.8" from="left0A0" to="A0right0"/>',
        '<trip id="b" type="t" depart="0" departPos="100" departSpeed="5" '
        'from="left0A0" to="A0top0"/>',
    )
    env = hetero_tsc.parallel_env(
        crossroads, routes, phases="native", features=paper_features, reward=paper_reward
    )
    env.reset(seed=0)
    env.step({"A0": 0})
    observations, rewards, *_ = env.step({"A0": 0})
    row = [group.edges for group in env.graph.lane_groups].index(("left0A0",))
    length, capacity, tau = 192.8, 192.8 / 8, (191.8 - 8 - 145) / 5
    assert observations["A0"]["lane_groups"][row] == pytest.approx(
        [
            *(length, length, 1, 13.89, length / 13.89, capacity, 1),
            *(2, 1, 1.0, 100 * 10 / length, 2.5, 2 / capacity, 1 - 2 / capacity),
            *(0, 0, 0.2, 0, 0, 2 / capacity, 1 / capacity, 1 / length),
            *(1, 0, tau, tau, 0, 1, 1),
        ],
        abs=0.02,
    )
    heading = observations["A0"]["movements"][env.graph.source == row]
    assert heading == pytest.approx(np.array([[1, 0, 0, 0], *[[1, 1, 1 / capacity, 0]] * 2]))
    flowing = 2.5 / 13.89
    assert rewards["A0"] == pytest.approx((2 * flowing - 0.04 * (1 - flowing)) / (4 * length), 1e-3)
