"""Starts what needs Ray, in a network namespace that has only loopback."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks.local_cluster import isolated

from helpers import ROOT


def python(*arguments):
    try:
        subprocess.run(isolated("true"), check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("Ray runs only in a network namespace, and none can be made here")
    done = subprocess.run(
        isolated(sys.executable, *arguments), capture_output=True, text=True, timeout=540
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_on_two_nodes():
    inside = Path(__file__).with_name("on_two_nodes.py")
    assert "skipped" not in python("-m", "pytest", inside, "-p", "no:cacheprovider")


@pytest.mark.extras
def test_rllib_learns():
    printed = python(ROOT / "docs/examples/rllib_ppo.py")
    first, *_, last = map(float, re.findall(r"return (-[\d.]+)", printed))
    assert last > 0.8 * first
