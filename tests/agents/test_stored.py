"""What version 0.1.0 wrote, in tests/stored, opens whole."""

import json
import shutil

import pytest

from helpers import ROOT, cli, run
from hetero_agents import load_policy
from hetero_agents.checkpoint import load_checkpoint

STORED = ROOT / "tests" / "stored"
COMMAND = "train", "grid:2x3", "--width", 4, "--blocks", 1, "--batch", 640, "--imitation", 1


def test_a_policy_of_format_1_controls_as_it_did():
    (then,) = json.loads((STORED / "results-1.json").read_text())
    _, metrics = run("grid:2x3", load_policy(STORED / "run-1"), interval=5, duration=300)
    assert metrics.delay_s == pytest.approx(then["delay_s"])


def test_a_run_of_format_1_carries_on_by_its_own_command(tmp_path):
    out = shutil.copytree(STORED / "run-1", tmp_path / "run")
    for iterations in 3, 4:
        done = cli(*COMMAND, "--out", out, "--iterations", iterations, "--workers", 1)
        assert done.returncode == 0, done.stderr
    training = load_checkpoint(out).training
    assert (training["settings"]["interval"], training["samples"]) == (5, 4 * 640)
    assert len((out / "curves.csv").read_text().splitlines()) == 5
