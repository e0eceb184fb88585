"""What tests in several folders need."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import hetero_tsc
from hetero_tsc.tools import run_tool

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("HETERO_TSC_DATA", ROOT.parent / "shared" / "data"))


def data(pattern):
    """The first public file that matches, or a skip."""
    found = sorted(DATA.glob(pattern))
    if not found:
        pytest.skip(f"{pattern} is not under {DATA}; set HETERO_TSC_DATA")
    return found[0]


def netgenerate(path, *options):
    run_tool("netgenerate", *options, "-o", path, "--no-warnings")
    return path


def play(env, agent, seed=0):
    observations, _ = env.reset(seed=seed)
    agent.reset(env.graph)
    while env.agents:
        observations, *_ = env.step(agent.act(observations))
    return env.metrics()


def run(net, agent, seed=0, **settings):
    """One monitored episode: its graph and metrics."""
    env = hetero_tsc.parallel_env(net, monitor=True, **settings)
    try:
        return env.graph, play(env, agent, seed)
    finally:
        env.close()


class Always:
    """An agent with one answer."""

    def __init__(self, phase=0):
        self.phase = phase

    def reset(self, graph):
        pass

    def act(self, observations):
        return dict.fromkeys(observations, self.phase)


def command(*arguments):
    return [sys.executable, "-m", "hetero_bench", *map(str, arguments)]


def cli(*arguments, **keywords):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **keywords)


def children(pid=None):
    """The live processes that a process has started."""
    tasks = Path(f"/proc/{pid or os.getpid()}/task")
    if not tasks.exists():
        pytest.skip("needs /proc")
    return {int(n) for file in tasks.glob("*/children") for n in file.read_text().split()}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def write_routes(path, *elements):
    path.write_text("<routes>\n" + "\n".join(elements) + "\n</routes>\n", encoding="utf-8")
    return path


def write_config(path, **options):
    rows = "".join(f'<{k.replace("_", "-")} value="{v}"/>\n' for k, v in options.items())
    path.write_text(f"<configuration>\n{rows}</configuration>\n", encoding="utf-8")
    return path
