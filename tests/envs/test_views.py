"""Flat views, frames, and a controller in someone else's loop."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import hetero_tsc
from helpers import write_routes
from hetero_agents import Anticipatory, RandomAgent
from hetero_bench import audit_signals
from hetero_tsc import FlatPadded, InputError, SimulationError, SingleJunction
from hetero_tsc.tools import libsumo, program


def test_the_padded_view_has_equal_spaces_and_each_agents_own_rows():
    env = FlatPadded(hetero_tsc.parallel_env("random:1", duration=100))
    parallel_api_test(env, num_cycles=20)
    assert (
        len({repr((env.observation_space(a), env.action_space(a))) for a in env.possible_agents})
        == 1
    )
    env.reset(seed=0)
    last = env.action_space(env.agents[0]).n - 1
    observations = [env.step(dict.fromkeys(env.agents, last))[0] for _ in range(9)][-1]
    assert env.state() in env.state_space
    movements = env.state()[8 * len(env.graph.lane_groups) :].reshape(-1, 44)
    assert len({len(junction.movements) for junction in env.graph.junctions}) > 1
    for junction in env.graph.junctions:
        seen = observations[junction.id]
        rows, own = seen["observation"].reshape(-1, 44 + 2 * 8), len(junction.movements)
        assert seen in env.observation_space(junction.id)
        assert np.array_equal(rows[:own, :44], movements[junction.movements])
        assert not rows[own:].any() and not seen["action_mask"][len(junction.phases) :].any()


@pytest.mark.filterwarnings("ignore:.*unwrapped")
def test_the_single_junction_env(grid):
    with SingleJunction(grid, light="r1c1", duration=100) as env:
        check_env(env, skip_render_check=True, skip_close_check=True)
        env.reset(seed=0)
        assert env.action_masks().tolist() == [True] + [False] * (env.action_space.n - 1)
    with pytest.raises(InputError, match="choose one of the 5 lights"):
        SingleJunction(grid)


@pytest.mark.parametrize("worker", [False, True])
def test_frames_show_signals_and_traffic_without_a_display(crossroads, tmp_path, worker):
    routes = write_routes(
        tmp_path / "r.xml", '<trip id="0" depart="0" from="left0A0" to="A0top0"/>'
    )
    with gym.make(
        "HeteroTSC-v0", net=crossroads, routes=routes, render_mode="rgb_array", worker=worker
    ) as env:
        env.reset(seed=0)
        empty = env.render()
        env.step([0])
        rows, columns, _ = np.nonzero(env.render() != empty)
    assert empty.shape == (800, 800, 3) and empty.dtype == np.uint8
    assert (empty == (0xE0, 0x2F, 0x2F)).all(axis=2).any()  # a red
    assert (
        set(rows) <= set(range(398, 409)) and columns.max() < 200
    )  # the car, coming from the left


def test_a_window_without_a_display_is_refused_plainly(grid, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(SimulationError, match="needs a display"):
        gym.make("HeteroTSC-v0", net=grid, render_mode="human")


@pytest.mark.parametrize("library", ["libsumo", "traci"])
@pytest.mark.parametrize("start", [0, 43])  # the second is in a yellow of the own program
def test_a_controller_takes_over_a_users_loop_legally(crossroads, tmp_path, library, start):
    flow = '<flow id="{0}" end="300" probability="{2}" from="{0}0A0" to="A0{1}0"/>'
    routes = write_routes(
        tmp_path / "r.xml", flow.format("left", "right", 0.25), flow.format("top", "bottom", 0.05)
    )
    (tmp_path / "a.xml").write_text(
        '<additional><timedEvent type="SaveTLSStates" dest="s.xml"/></additional>'
    )
    sumo, waiting = libsumo() if library == "libsumo" else pytest.importorskip("traci"), []
    for agent in (RandomAgent(), Anticipatory()):
        sumo.start(
            list(
                map(
                    str, (program("sumo"), "-n", crossroads, "-r", routes, "-a", tmp_path / "a.xml")
                )
            )
        )
        for _ in range(start):
            sumo.simulationStep()
        controller = hetero_tsc.attach(sumo, agent)
        waiting.append(0)
        while sumo.simulation.getTime() < 300:
            sumo.simulationStep()
            controller.update()
            waiting[-1] += sumo.edge.getLastStepHaltingNumber("left0A0")
        sumo.close()
        assert audit_signals(tmp_path / "s.xml", controller.graph) == []
    assert waiting[1] < waiting[0] / 3
