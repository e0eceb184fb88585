import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import cli
from hetero_agents import TrainConfig, load_policy, train
from hetero_agents.checkpoint import load_checkpoint
from hetero_agents.validation import is_better, plan_validation
from hetero_tsc import Count, EnvConfig, InputError, SignalEnv

SHORT = EnvConfig(duration=200, demand_scale=0.7)


def weights(name):
    return load_checkpoint(name).model.state_dict()


def test_training_that_ruins_the_weights_hands_back_the_first_ones(tmp_path):
    ruinous = "--learning-rate", 1, "--max-kl", 1e6, "--iterations", 2, "--validation-seeds", 2
    small = "--horizon", 20, "--batch", 80, "--duration", 200, "--workers", 1
    done = cli("train", "grid:2x3", "--init", "pretrained", "--out", tmp_path, *ruinous, *small)
    assert "holds the weights it began with" in done.stdout
    torch.testing.assert_close(weights(tmp_path), weights("pretrained"), rtol=0, atol=0)
    with (tmp_path / "curves.csv").open() as stream:
        *_, last = csv.DictReader(stream)
    start = load_checkpoint(tmp_path).training["validation"]["start"]
    assert float(last["validation_delay_s"]) > np.mean(start) and not last["imitation_loss"]


def test_poor_weights_are_improved_and_the_best_outlast_a_restart(tmp_path):
    poor = TrainConfig(iterations=1, imitation=0, horizon=2, batch=4, learning_rate=1e-9)
    train(["grid:2x3"], tmp_path / "poor", poor, workers=1)
    config = TrainConfig(
        init=tmp_path / "poor",
        iterations=6,
        horizon=60,
        batch=720,
        minibatch=90,
        learning_rate=5e-3,
    )
    train(["grid:2x3"], tmp_path / "tuned", config, SHORT, workers=2)
    record, best = (
        load_checkpoint(tmp_path / "tuned").training["validation"],
        weights(tmp_path / "tuned"),
    )
    assert np.mean(record["best"]) < 0.8 * np.mean(record["start"])
    train(["grid:2x3"], tmp_path / "tuned", config, SHORT, workers=1)
    torch.testing.assert_close(weights(tmp_path / "tuned"), best, rtol=0, atol=0)


@pytest.mark.parametrize(("given", "kept"), [(None, 2), (0, 0), (3, 3)])
def test_the_gates_stay_unless_others_are_given(tmp_path, grid, given, kept):
    tiny = TrainConfig(iterations=1, horizon=2, batch=4, keep_best=False)
    first = replace(tiny, bus_gate=2, spill_gate=2)
    train(["grid:2x3"], tmp_path / "a", first, workers=1)
    second = replace(tiny, init=tmp_path / "a", bus_gate=given, spill_gate=given)
    train(["grid:2x3"], tmp_path / "b", second, workers=1)
    policy = load_policy(tmp_path / "b")
    with SignalEnv(grid) as env:
        policy.reset(env.graph)
        observation, _ = env.reset(seed=0)
    counts = observation["counts"].copy()
    counts[0, [Count.BUSES_HALTED, Count.BUSES_ARRIVING_10, Count.BUSES_BEYOND]] = 1
    counts[1:3, Count.SPILLED] = 10, 19
    without, with_them = (
        policy.inputs(observation | {"counts": c})[1][:, -1]
        for c in (observation["counts"], counts)
    )
    assert (with_them / without)[:3] == pytest.approx([1 + kept * np.log(4), 1, 1 + kept * 3])


def test_the_costs_stay_unless_others_are_given(tmp_path):
    tiny = TrainConfig(iterations=1, horizon=2, batch=4, keep_best=False)
    first = replace(tiny, bus_priority=4, impatience=1, spillback=3)
    train(["grid:2x3"], tmp_path / "a", first, workers=1)
    for iterations in 1, 2:
        second = replace(tiny, init=tmp_path / "a", impatience=0, iterations=iterations)
        train(["grid:2x3"], tmp_path / "b", second, workers=1)
    costs = {"bus_priority": 4, "impatience": 0, "spillback": 3, "crowding": 0.1}
    assert costs.items() <= load_checkpoint(tmp_path / "b").training["settings"].items()


def test_weights_for_other_features_are_refused(tmp_path):
    with pytest.raises(InputError, match="trained on the 'default' features"):
        train(["grid:2x3"], tmp_path / "r", TrainConfig(init="pretrained"), EnvConfig.of("paper"))
    assert not (tmp_path / "r").exists()


def test_a_gain_must_stand_out_from_the_seeds_scatter():
    start = [10, 20, 30]
    assert is_better([9, 18, 28], start, start)
    assert not is_better([7, 24, 28], start, start)
    assert not is_better([9, 18, 28], [8, 17, 27], start)


def test_weights_that_are_no_better_seldom_pass():
    trials = np.random.default_rng(0).normal(100, 8, (2000, 2, 4))
    assert np.mean([is_better(new, start, start) for new, start in trials]) < 0.035


def test_a_long_scenario_is_validated_on_windows_and_on_seeds_of_its_own(grid):
    day = plan_validation([replace(grid, end=86400)], EnvConfig(), 3)
    assert [(e.scenario.begin, e.config.duration) for e in day] == [
        (begin, 4500) for begin in (0, 40950, 81900)
    ]
    whole = plan_validation([grid], EnvConfig(), 3)
    assert {(e.scenario.begin, e.config.duration) for e in whole} == {(0, 1800)}
    assert all(100_000 < episode.seed < 1_000_000 for episode in whole)
