import csv
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from helpers import command, run
from hetero_agents import RandomAgent, TrainConfig, load_policy, train
from hetero_agents.checkpoint import load_checkpoint
from hetero_tsc import EnvConfig, HeteroError, InputError, default_reward

TINY = TrainConfig(iterations=3, imitation=1, horizon=20, batch=120, final_rate=1)


def curves(folder):
    with (folder / "curves.csv").open() as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("imitation", [0, 2])
def test_training_learns(tmp_path, imitation):
    config = TrainConfig(
        iterations=3 if imitation else 12,
        imitation=imitation,
        horizon=60,
        batch=1200,
        minibatch=128,
    )
    train(["grid:3x3"], tmp_path, config, EnvConfig(demand_scale=0.7), workers=2)
    learned, random = (
        run("grid:4x3", agent, duration=400, demand_scale=0.7)[1].delay_s
        for agent in (load_policy(tmp_path), RandomAgent())
    )
    assert learned < 0.5 * random
    assert any((tmp_path / "tensorboard").glob("events.*"))


def test_a_run_that_is_carried_on_ends_like_one_that_never_stopped(tmp_path):
    train(["grid:2x3"], tmp_path / "whole", TINY, workers=2)
    train(["grid:2x3"], tmp_path / "parts", replace(TINY, iterations=2), workers=1)
    train(["grid:2x3"], tmp_path / "parts", TINY, workers=1)
    whole, parts = (
        load_checkpoint(tmp_path / name).model.state_dict() for name in ("whole", "parts")
    )
    torch.testing.assert_close(whole, parts, rtol=0, atol=0)
    assert not torch.are_deterministic_algorithms_enabled()
    with pytest.raises(InputError, match=r"other settings \(seed was 0"):
        train(["grid:2x3"], tmp_path / "parts", replace(TINY, seed=1), workers=1)
    with pytest.raises(InputError, match="holds other work"):
        train(["grid:2x3"], tmp_path, TINY)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_run_moves_between_a_gpu_and_the_cpu(tmp_path, preset):
    for iterations, device in enumerate(["cuda", "cpu", "auto"], 1):
        config = TrainConfig.of(preset, iterations=iterations, horizon=20, batch=120)
        train(["grid:2x3"], tmp_path, config, EnvConfig.of(preset), workers=1, device=device)
    assert [float(row["samples"]) for row in curves(tmp_path)] == [120, 240, 360]
    assert run("grid:2x3", load_policy(tmp_path), preset=preset, duration=50)[1].vehicles > 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_command_carries_on_after_it_was_stopped(tmp_path, how):
    arguments = command(
        "train", "grid:2x3", "--out", tmp_path, "--horizon", 20, "--batch", 80, "--workers", 1
    )
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        assert process.stderr.readline().startswith("iteration 1:")
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    done = load_checkpoint(tmp_path / "state.safetensors").training["iteration"]
    first = curves(tmp_path)[0]
    subprocess.run([*arguments, "--iterations", str(done + 2)], check=True)
    assert [int(row["iteration"]) for row in curves(tmp_path)] == list(range(1, done + 3))
    assert curves(tmp_path)[0] == first


def test_training_on_a_cpu_does_not_load_torchs_compiler(tmp_path):
    code = """
import sys
from hetero_agents import TrainConfig, train
config = TrainConfig(iterations=1, horizon=2, batch=4)
train(["grid:2x3"], sys.argv[1], config, workers=1, device="cpu")
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_a_killed_worker_costs_one_rollout(tmp_path):
    (fuse := tmp_path / "fuse").touch()

    def fatal_once(traffic):
        if traffic.elapsed and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return default_reward(traffic)

    train(["grid:2x3"], tmp_path / "run", TINY, EnvConfig(reward=fatal_once), workers=1)
    rows = curves(tmp_path / "run")
    assert [row["lost_rollouts"] for row in rows] == ["1", "0", "0"]
    assert list(np.diff([0] + [int(row["samples"]) for row in rows])) == [80, 120, 120]


def test_the_paper_preset_trains_the_papers_model(tmp_path):
    config = TrainConfig.of("paper", iterations=1, horizon=10, batch=40)
    train(["grid:2x3"], tmp_path, config, EnvConfig.of("paper"), workers=1)
    policy = load_policy(tmp_path, sample=True)
    assert sum(parameter.numel() for parameter in policy.model.parameters()) == 110_018
    scale = policy.model.scale_lanes  # of a road's length, and of the constant speed limit
    assert 80 < scale.mean[0] < 200 and scale.deviation[0] > 20 and scale.deviation[3] == 1
    assert run("grid:3x3", policy, preset="paper", duration=50)[1].vehicles > 100


def test_an_unknown_device_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot use device 'abacus'"):
        train(["grid:2x3"], tmp_path, device="abacus")


def test_a_users_own_module_trains_and_loads(tmp_path):
    class Linear(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.score = torch.nn.Linear(44, 1)
            torch.nn.init.zeros_(self.score.weight)

        def forward(self, graph, lane_groups, movements):
            return self.score(movements)

    config = TrainConfig(
        iterations=4, imitation=0, horizon=60, batch=900, minibatch=128, learning_rate=0.02
    )
    train(["grid:3x3"], tmp_path, config, EnvConfig(demand_scale=0.7), module=Linear(), workers=1)
    learned, random = (
        run("grid:3x3", agent, duration=400, demand_scale=0.7)[1].delay_s
        for agent in (load_policy(tmp_path, module=Linear()), RandomAgent())
    )
    assert learned < 0.6 * random
    with pytest.raises(HeteroError, match="holds the weights of a Linear"):
        load_policy(tmp_path)
