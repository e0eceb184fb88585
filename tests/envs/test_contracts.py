"""The standards' own checkers, and what the views promise beyond them."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

import hetero_tsc
from helpers import Always, play, run
from hetero_agents import GymAdapter, MaxPressure, RandomAgent
from hetero_tsc import Count, InputError, SimulationError


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_pettingzoo_checkers(grid, preset):
    def make():
        return hetero_tsc.parallel_env(grid, duration=100, preset=preset)

    parallel_api_test(make(), num_cycles=30)
    parallel_seed_test(make, num_cycles=30)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_gymnasium_checker(preset, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)  # or it opens sumo-gui
    with gym.make("HeteroTSC-v0", net="grid:2x3", duration=100, preset=preset) as env:
        check_env(env.unwrapped)


def trace(env, seed, steps=40):
    observation, _ = env.reset(seed=seed)
    act = GymAdapter(RandomAgent(seed), env.unwrapped.graph)
    seen = [(observation,)]
    for _ in range(steps):
        seen.append(env.step(act(seen[-1][0])))
        assert seen[-1][0] in env.observation_space
    return seen


@pytest.mark.parametrize("net", ["grid:3x3", "random:5", "random:7"])
def test_a_seed_gives_one_episode_in_any_process_at_any_time(net):
    with gym.make("HeteroTSC-v0", net=net) as here, gym.make("HeteroTSC-v0", net=net) as away:
        first = trace(here, 3)
        assert not data_equivalence(first, trace(here, 4), exact=True)
        assert data_equivalence(first, trace(away, 3), exact=True)  # libsumo is taken: a worker
        assert data_equivalence(first, trace(here, 3), exact=True)


def test_two_envs_do_not_disturb_each_other(grid):
    alone = run(grid, MaxPressure(), duration=200)[1]
    env, other = (hetero_tsc.parallel_env(grid, duration=200, monitor=True) for _ in range(2))
    agent = MaxPressure()
    observations, _ = env.reset(seed=0)
    agent.reset(env.graph)
    other.reset(seed=9)
    while env.agents:
        other.step(dict.fromkeys(other.agents, 1))
        observations, *_ = env.step(agent.act(observations))
    assert env.metrics() == alone


def test_the_two_views_show_the_same_episode(grid):
    with gym.make("HeteroTSC-v0", net=grid, duration=200, monitor=True) as env:
        observation, _ = env.reset(seed=0)
        act, is_over = GymAdapter(MaxPressure(), env.unwrapped.graph), False
        while not is_over:
            observation, reward, terminated, is_over, info = env.step(act(observation))
            assert not terminated and reward == pytest.approx(info["rewards"].mean())
        assert env.unwrapped.metrics() == run(grid, MaxPressure(), duration=200)[1]


def test_agents_share_one_read_only_snapshot_that_is_never_reused(grid):
    env = hetero_tsc.parallel_env(grid)
    one, other, *_ = env.reset(seed=0)[0].values()
    later, *_ = env.step(dict.fromkeys(env.agents, 0))[0].values()
    for key in ("lane_groups", "movements", "counts"):
        assert one[key] is other[key] and not one[key].flags.writeable
        assert not np.shares_memory(one[key], later[key])
    assert one["action_mask"].dtype == np.int8


@pytest.mark.parametrize("wrong", [-1, 99, 0.5, None])
def test_an_action_out_of_range_raises_and_the_episode_goes_on(grid, wrong):
    env = hetero_tsc.parallel_env(grid)
    env.reset(seed=0, options={"unknown": 1})
    with pytest.raises(InputError):
        env.step(dict.fromkeys(env.agents, wrong))
    assert env.step(dict.fromkeys(env.agents, 0))[4][env.agents[0]]["time"] == 2


def test_the_episode_is_truncated_on_time_and_then_asks_for_reset(grid):
    env = hetero_tsc.parallel_env(grid, interval=5, duration=12)
    env.reset(seed=2**40)
    steps = [env.step(dict.fromkeys(env.agents, 0)) for _ in range(3)]
    assert [all(step[3].values()) for step in steps] == [False, False, True]
    assert steps[-1][4]["r1c1"]["time"] == 12
    with pytest.raises(SimulationError, match="reset"):
        env.step({})


def test_users_own_features_and_reward(grid):
    def features(traffic):
        return traffic.on_groups.T, traffic.counts[:, [Count.HALTED]]

    def reward(traffic):
        return np.full(len(traffic.graph.junctions), traffic.sumo.simulation.getTime())

    for worker in (False, True):
        env = hetero_tsc.parallel_env(grid, features=features, reward=reward, worker=worker)
        env.reset(seed=0)
        observations, rewards, *_ = env.step(dict.fromkeys(env.agents, 0))
        assert observations["r1c1"] in env.observation_space("r1c1")
        assert observations["r1c1"]["movements"].shape == (60, 1) and rewards["r1c1"] == 2
        env.close()
    with pytest.raises(InputError, match=r"rewards must have shape \[5\]"):
        hetero_tsc.parallel_env(grid, reward=lambda traffic: 0.0).reset()


def test_lights_that_are_not_controlled_run_their_own_program(grid, tmp_path):
    env = hetero_tsc.parallel_env(grid, lights=["r1c1"], duration=100, outputs=tmp_path)
    assert env.possible_agents == ["r1c1"]
    play(env, Always())
    record = (tmp_path / "tls_states.xml").read_text()
    assert 'id="r0c1" programID="online"' not in record and 'id="r1c1" programID="online"' in record
    with pytest.raises(InputError, match="unknown traffic light 'r1c11': did you mean 'r1c1'"):
        hetero_tsc.parallel_env(grid, lights=["r1c11"])


def test_the_vector_env_matches_single_envs_and_resets_itself(grid):
    envs = gym.make_vec("HeteroTSC-v0", num_envs=2, net=grid, duration=20)
    actions = np.array([[0] * 5, [1] * 5])
    envs.reset(seed=7)
    steps = [envs.step(actions) for _ in range(12)]
    envs.close()
    assert steps[9][3].all() and list(steps[11][4]["time"]) == [2, 2]
    for number in range(2):
        with gym.make("HeteroTSC-v0", net=grid, duration=20) as env:
            env.reset(seed=7 + number)
            observation = [env.step(actions[number])[0] for _ in range(10)][-1]
        assert np.array_equal(observation["counts"], steps[9][0]["counts"][number])


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_the_vector_env_batches_as_gymnasiums_own_does(grid, mode):
    def play(envs):
        steps = [envs.reset(seed=3)]
        for number in range(8):
            steps.append(envs.step(np.full((2, 5), number % 2)))
            if number == 1:  # from here on, their episodes end at different steps
                steps.append(envs.reset(options={"reset_mask": np.array([False, True])}))
            elif mode == gym.vector.AutoresetMode.DISABLED and (ended := steps[-1][3]).any():
                steps.append(envs.reset(options={"reset_mask": ended}))
        envs.close()
        return steps

    make = partial(hetero_tsc.SignalEnv, grid, duration=40, interval=10)
    ours = gym.make_vec("HeteroTSC-v0", 2, net=grid, duration=40, interval=10, autoreset_mode=mode)
    theirs = gym.vector.SyncVectorEnv([make, make], autoreset_mode=mode)
    assert data_equivalence(play(ours), play(theirs), exact=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interval": 0}, "interval must be"),
        ({"yellow": float("nan")}, "yellow must be"),
        ({"duration": float("inf")}, "duration must be"),
        ({"coverage": 1.5}, "coverage must be"),
        ({"min_green": 30, "max_red": 20}, "max_red"),
        ({"phases": "protectd"}, "did you mean 'protected'"),
        ({"min_gren": 3}, "did you mean 'min_green'"),
        ({"preset": "fast"}, "unknown preset"),
        ({"features": "nope"}, "unknown feature set"),
    ],
)
def test_a_senseless_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        hetero_tsc.parallel_env("grid:3x3", **settings)
