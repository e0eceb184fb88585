"""The fast counts and the paper's formulas, against slow and obvious references."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

import hetero_tsc
from helpers import Always, netgenerate, run, write_config, write_routes
from hetero_agents import RandomAgent
from hetero_tsc import Count, default_reward, paper_features, paper_reward

BANDS = (15, 35, 70, 120, 200)


def slow_counts(traffic):
    graph, vehicle, counts = traffic.graph, traffic.sumo.vehicle, Counter()
    for name in vehicle.getIDList():
        speed, edge, lane = vehicle.getSpeed(name), vehicle.getRoadID(name), vehicle.getLaneID(name)
        state = "HALTED" if speed <= 0.1 else "MOVING"
        lights = [light[:3] for light in vehicle.getNextTLS(name)[:2]]
        for row, movement in enumerate(graph.movements):
            for number, (light, signal, distance) in enumerate(lights):
                signals = [link.signal for link in movement.links]
                if graph.ids[movement.junction] != light or signal not in signals:
                    continue
                if distance > 200:
                    counts[row, Count[f"{state}_BEYOND"]] += not number
                    continue
                if number:
                    counts[row, Count[f"COMING_{state}_{70 if distance <= 70 else 200}"]] += 1
                    continue
                band = min(b for b in BANDS if distance <= b)
                counts[row, Count[state]] += 1
                counts[row, Count[f"{state}_{band}"]] += 1
                counts[row, Count[f"SPEED_{band}"]] += speed
                counts[row, Count.NEAREST] = min(distance, counts.get((row, Count.NEAREST), 200))
                for time in 2.5, 5, 7.5, 10, 15:
                    is_due = speed > 0.1 and distance <= time * speed
                    counts[row, Count[f"ARRIVING_{int(time)}"]] += is_due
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
    of_traffic = {*range(Count.PROTECTED), *range(Count.ARRIVING_2, Count.MEAN_HALTED)}
    of_traffic.remove(Count.PENDING)

    def check(traffic):
        expected = slow_counts(traffic)
        for row, column in product(range(len(traffic.counts)), of_traffic):
            value = expected.get((row, column), 200 * (column == Count.NEAREST))
            assert traffic.counts[row, column] == pytest.approx(value, abs=1e-3)
        seen[:] += traffic.counts.sum(axis=0)
        return default_reward(traffic)

    run(grid, RandomAgent(), reward=check, interval=5, duration=300, demand_scale=2.5)
    assert seen[: Count.COMING_MOVING_70].all()


@pytest.mark.parametrize("sensing", ["routes", "lanes"])
def test_a_queue_is_spilled_from_the_junction_before_its_light(tmp_path, sensing):
    shape = "--grid", "--grid.number", 3, "--grid.length", 50, "--grid.attach-length", 100
    net = netgenerate(tmp_path / "n.net.xml", *shape, "--tls.set", "B1")
    flow = '<flow id="f" end="40" number="9" from="left1A1" to="B1C1"/>'
    routes, spilled = write_routes(tmp_path / "r.xml", flow), []

    def check(traffic):
        vehicle = traffic.sumo.vehicle
        slow = [name for name in traffic.vehicles if vehicle.getSpeed(name) < 3]
        behind = sum(vehicle.getRoadID(name) == "left1A1" for name in slow)
        spilled.append((traffic.counts[:, Count.SPILLED].sum(), behind, len(slow)))
        return default_reward(traffic)

    run(net, Always(), routes=routes, phases="native", duration=90, reward=check, sensing=sensing)
    counted, behind, slow = spilled[-1]
    assert 0 < behind < slow == 9
    assert counted == behind if sensing == "routes" else 0 < counted <= behind


@pytest.mark.parametrize("sensing", ["routes", "lanes"])
def test_buses_are_counted_at_the_far_end_of_a_queue(tmp_path, sensing):
    shape = "--grid", "--grid.number", 1, "--grid.attach-length", 300
    net = netgenerate(tmp_path / "n.net.xml", *shape, "--tls.set", "A0")
    flow = '<flow id="f" type="bus" end="30" number="30" from="left0A0" to="A0right0"/>'
    routes, seen = write_routes(tmp_path / "r.xml", '<vType id="bus" vClass="bus"/>', flow), []

    def check(traffic):
        far = (traffic.distance > 200).sum()
        pending = len(traffic.sumo.simulation.getPendingVehicles())
        seen.append((traffic.counts[:, Count.BUSES_BEYOND].sum(), far, pending))
        return default_reward(traffic)

    run(net, Always(), routes=routes, phases="native", duration=116, reward=check, sensing=sensing)
    counted, far, pending = seen[-1]
    assert far and pending and counted == pytest.approx(far + pending)
    assert seen[5][1] and seen[5][0] < sum(seen[5][1:])  # those that drive are in no queue


def counts_at_red(net, routes, **settings):
    """After 30 s in the first native phase, by the edges of the movement."""
    env = hetero_tsc.parallel_env(net, routes, phases="native", interval=30, **settings)
    env.reset(seed=0)
    observations, *_ = env.step(dict.fromkeys(env.agents, 0))
    env.close()
    links = [movement.links[0] for movement in env.graph.movements]
    counts = observations[env.graph.ids[0]]["counts"]
    return {(link.from_edge, link.to_edge): row for link, row in zip(links, counts)}


@pytest.mark.parametrize("goal", ["A0top0", "A0right0"])
def test_a_camera_shares_a_vehicle_out_whatever_its_route(crossroads, tmp_path, goal):
    routes = write_routes(
        tmp_path / "r.xml",
        '<vType id="bus" vClass="bus"/>',
        f'<trip id="a" type="bus" depart="0" departPos="190" from="left0A0" to="{goal}"/>',
        f'<trip id="b" depart="1" departPos="190" from="left0A0" to="{goal}"/>',
    )
    by_lanes, by_routes = (
        counts_at_red(crossroads, routes, sensing=s) for s in ("lanes", "routes")
    )
    columns = [Count.HALTED_15, Count.BUSES_HALTED, Count.PENDING]
    for exit_, share in ("A0top0", 0.2), ("A0right0", 0.6), ("A0bottom0", 0.2):
        assert by_lanes["left0A0", exit_][columns] == pytest.approx([share] * 3)
        assert by_routes["left0A0", exit_][columns].tolist() == [exit_ == goal] * 3


def test_where_each_lane_has_one_turn_a_camera_sees_that_turn(grid):
    seen = []

    def check(traffic):
        graph, lanes = traffic.graph, traffic.sumo.lane
        for row in graph.junctions[graph.ids.index("r1c1")].movements:
            (link,) = graph.movements[row].links
            seen.append(lanes.getLastStepVehicleNumber(link.lane))
            on_lane = traffic.counts[row, Count.HALTED] + traffic.counts[row, Count.MOVING]
            entering = traffic.counts[graph.target == graph.source[row], Count.INSIDE].sum()
            assert seen[-1] <= on_lane <= seen[-1] + entering
        return default_reward(traffic)

    run(grid, RandomAgent(), reward=check, sensing="lanes", duration=200)
    assert max(seen) > 3


@pytest.mark.parametrize("sensing", ["routes", "lanes"])
def test_a_queue_at_one_light_is_coming_to_the_next(tmp_path, sensing):
    size = "--grid.x-number", 2, "--grid.y-number", 1, "--grid.length", 50
    options = "--grid.attach-length", 100, "--tls.set", "A0,B0", "--no-turnarounds"
    net = netgenerate(tmp_path / "n.net.xml", "--grid", *size, *options)
    trip = '<trip id="a" depart="0" from="left0A0" to="B0right0"/>'
    counts = counts_at_red(net, write_routes(tmp_path / "r.xml", trip), sensing=sensing)
    share = 0.6 * 0.6 if sensing == "lanes" else 1
    assert counts["A0B0", "B0right0"][Count.COMING_HALTED_70] == pytest.approx(share)
    assert not counts["A0B0", "B0right0"][Count.HALTED]


def test_the_reward_by_hand(crossroads, tmp_path):
    """A bus at half the limit passes on green, and counts as three cars until the stop line."""
    routes = write_routes(
        tmp_path / "r.xml",
        '<vType id="t" vClass="bus" maxSpeed="6.945" sigma="0" speedDev="0"/>',
        '<trip id="a" type="t" depart="0" departPos="150" departSpeed="6.945" '
        'from="top0A0" to="A0bottom0"/>',
    )
    env = hetero_tsc.parallel_env(crossroads, routes, phases="native", interval=4)
    env.reset(seed=0)
    before, _, after = (env.step({"A0": 0})[1]["A0"] for _ in range(3))
    assert before == pytest.approx(-np.log1p(3 * 0.5 / 3)) and after == 0


def test_a_queue_out_of_range_counts_apart_and_loses_time_all_the_same(tmp_path):
    options = "--grid.number", 1, "--grid.attach-length", 400, "--tls.set", "A0"
    net = netgenerate(tmp_path / "n.net.xml", "--grid", *options)
    trip = (
        '<trip id="{0}" depart="0" departPos="{0}" departSpeed="0" from="left0A0" to="A0right0"/>'
    )
    routes = write_routes(tmp_path / "r.xml", *map(trip.format, (390, 50)))
    with hetero_tsc.SignalEnv(net, routes, phases="native", interval=1) as env:
        env.reset(seed=0)
        observation, *_, info = env.step([0])
    counts = observation["counts"].sum(axis=0)
    assert counts[[Count.HALTED, Count.HALTED_BEYOND, Count.MOVING_BEYOND]].tolist() == [1, 1, 0]
    assert info["time_lost"].sum() == pytest.approx(2 + 1 / 60)


def test_the_means_are_plain_at_first_then_forget_and_start_anew_at_a_reset(grid):
    names = "HALTED", "MOVING", "SPEED_35", "PROTECTED", "YIELDING"
    sources, means = [Count[name] for name in names], [Count[f"MEAN_{name}"] for name in names]
    with hetero_tsc.SignalEnv(grid, interval=10) as env:
        for seed in 0, 1:
            env.reset(seed=seed)
            seen = np.array([env.step([n // 3 % 2] * 5)[0]["counts"] for n in range(13)])
            plain = seen[:12, :, sources].mean(axis=0)
            assert (
                seen[11][:, means] == pytest.approx(plain, abs=1e-4) and plain.any(axis=0)[:4].all()
            )
            later = plain + (seen[12][:, sources] - plain) * 10 / 120
            assert seen[12][:, means] == pytest.approx(later, abs=1e-4)


def test_a_shared_signal_is_told_apart_by_route(crossroads, tmp_path):
    shared = tmp_path / "shared.net.xml"
    shared.write_text(crossroads.read_text().replace('linkIndex="10"', 'linkIndex="9"'))
    trip = '<trip id="0" depart="0" from="left0A0" to="A0right0"/>'
    counts = counts_at_red(shared, write_routes(tmp_path / "r.xml", trip))
    assert [way for way, row in counts.items() if row[Count.HALTED]] == [("left0A0", "A0right0")]


@pytest.mark.parametrize("sensing", ["routes", "lanes"])
def test_scaled_copies_of_a_vehicle_count_after_it_has_arrived(crossroads, tmp_path, sensing):
    car = '<vehicle id="a" depart="0" departPos="150" arrivalPos="1"><route edges="{}"/></vehicle>'
    routes = write_routes(tmp_path / "r.xml", car.format("top0A0 A0bottom0"))
    counts = sum(counts_at_red(crossroads, routes, demand_scale=30, sensing=sensing).values())
    assert counts[Count.MOVING] > 0 and counts[Count.PENDING] > 10


def test_a_bus_at_its_stop_is_no_queue(crossroads, tmp_path):
    stop = '<busStop id="s" lane="left0A0_0" startPos="100" endPos="130"/>'
    (tmp_path / "a.xml").write_text(f"<additional>{stop}</additional>")
    bus = '<trip id="0" depart="0" from="left0A0"><stop busStop="s" duration="99"/></trip>'
    write_routes(tmp_path / "r.xml", bus)
    files = {"net_file": crossroads, "route_files": "r.xml", "additional_files": "a.xml"}
    env = hetero_tsc.parallel_env(write_config(tmp_path / "s.sumocfg", **files))
    env.reset(seed=0)
    observations, rewards, *_ = [env.step({"A0": 0}) for _ in range(20)][-1]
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
        crossroads,
        routes,
        phases="native",
        interval=5,
        features=paper_features,
        reward=paper_reward,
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


def test_the_time_unserved_runs_on_from_red_into_a_stalled_yielding_green(grid):
    history = []

    def watch(traffic):
        history.append(traffic.counts)
        return default_reward(traffic)

    run(grid, RandomAgent(0), duration=300, reward=watch)
    counts = np.transpose(history, (2, 0, 1))
    before, now = counts[Count.UNSERVED, :-1], counts[:, 1:]
    is_stuck = (now[Count.YIELDING] > 0) & (now[Count.STALLED] > 0)
    is_red = (now[Count.HALTED] > 0) & (now[Count.PROTECTED] + now[Count.YIELDING] == 0)
    assert (now[Count.UNSERVED] == (before + 2) * (is_stuck | is_red)).all()
    assert (now[Count.UNSERVED] > now[Count.STALLED])[is_stuck].any()
