"""What versions 0.1.0 to 0.8.0 wrote, in tests/stored, opens whole."""

import json
import shutil

import pytest

from helpers import ROOT, run
from hetero_agents import load_policy
from hetero_agents.checkpoint import load_checkpoint
from hetero_bench.cli import cli

STORED = ROOT / "tests" / "stored"
COMMAND = "train", "grid:2x3", "--width", 4, "--blocks", 1, "--batch", 640, "--imitation", 1


@pytest.mark.parametrize(("version", "interval"), [(1, 5), *((n, 2) for n in range(2, 8))])
def test_a_policy_controls_as_it_did(version, interval):
    (then,) = json.loads((STORED / f"results-{version}.json").read_text())
    policy = load_policy(STORED / f"run-{version}")
    _, metrics = run("grid:2x3", policy, interval=interval, duration=300)
    assert metrics.delay_s == pytest.approx(then["delay_s"])


@pytest.mark.parametrize(
    ("version", "interval", "samples"), [(1, 5, 640), *((n, 2, 600) for n in range(2, 8))]
)
def test_a_run_carries_on_by_its_own_command(tmp_path, version, interval, samples):
    out = shutil.copytree(STORED / f"run-{version}", tmp_path / "run")
    for iterations in 3, 4:
        arguments = *COMMAND, "--out", out, "--iterations", iterations, "--workers", 1
        cli.main(list(map(str, arguments)), standalone_mode=False)  # here, where torch is loaded
    state = load_checkpoint(out / "state.safetensors")
    adam, muon = {"step", "exp_avg", "exp_avg_sq"}, {"momentum_buffer"} if version >= 4 else set()
    assert {key.partition("/")[2] for key in state.extras} == adam | muon
    training = state.training
    assert training["settings"]["crowding"] == (0.1 if version >= 5 else 0)
    assert (training["settings"]["interval"], training["samples"]) == (interval, 4 * samples)
    assert len((out / "curves.csv").read_text().splitlines()) == 5
