"""A real cluster whose nodes cannot see our files. test_cluster.py runs this in a namespace."""

import csv
import json
import shutil
import socket
import subprocess
import time

import pytest
import torch
from benchmarks.local_cluster import ADDRESS, two_nodes

from helpers import cli, command, write_config, write_routes
from hetero_agents.checkpoint import load_checkpoint

RAY = ("--ray", ADDRESS)
SWEEP = """
[train.mine]
nets = ["grid:2x3", "city.sumocfg"]
iterations = 2
imitation = 1
horizon = 20
batch = 120

[study.both]
scenarios = ["grid:2x3"]
agents = ["mine"]
duration = 60
seeds = 2
"""
STUCK = """
import os, pathlib, time
from hetero_agents import Queue

class Stuck(Queue):
    def reset(self, graph):
        if os.environ.get("NODE_NAME") == "second":
            pathlib.Path({0!r}).touch()
            time.sleep(600)
        while "NODE_NAME" in os.environ and not os.path.exists({0!r}):
            time.sleep(0.1)
        super().reset(graph)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory, crossroads):
    folder = tmp_path_factory.mktemp("home")
    shutil.copy(crossroads, folder / "n, 1.net.xml")
    shutil.copy(crossroads, folder / "n.net.xml")
    flow = '<flow id="{0}" end="200" probability="0.2" from="{0}0A0" to="A0right0"/>'
    write_routes(folder / "r.rou.xml", flow.format("left"), flow.format("top"))
    write_config(folder / "city.sumocfg", net_file="n.net.xml", route_files="r.rou.xml", end=200)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder))  # where generated networks lie
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module")
def second(home):
    with two_nodes(hidden=home) as node:
        yield node


def figures(file):
    return [{**record, "wall_s": 0} for record in json.loads(file.read_text())]


def succeeds(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def test_a_sweep_trains_and_evaluates_as_it_does_locally(home, second):
    (home / "s.toml").write_text(SWEEP)
    results = []
    for out, options in ("here", ()), ("there", RAY):
        succeeds("sweep", "s.toml", "--out", out, *options)
        with (home / out / "results.csv").open() as stream:
            results.append([{**row, "wall_s": 0} for row in csv.DictReader(stream)])
    assert results[0] == results[1] and len(results[0]) == 2
    here, there = (load_checkpoint(f"{out}/policies/mine") for out in ("here", "there"))
    torch.testing.assert_close(here.model.state_dict(), there.model.state_dict(), rtol=0, atol=0)


def test_a_wrong_address_ends_in_one_line(home):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in "127.0.0.1:1", f"127.0.0.1:{silent.getsockname()[1]}", "127.0.0.1":
            done = cli("compare", "city.sumocfg", "--agents", "own", "--ray", address)
            (line,) = done.stderr.splitlines()
            assert done.returncode and f"no Ray cluster at '{address}'" in line


def test_a_node_that_stops_in_mid_run_loses_nothing(home, second, tmp_path):
    (home / "mine.py").write_text(STUCK.format(str(begun := tmp_path / "begun")))
    compare = "compare", "n, 1.net.xml", "--routes", "r.rou.xml", "--agents", "mine:Stuck,own"
    kept = "--outputs", "kept", "--report", "page.html"
    succeeds(*compare, "--json", "here.json")
    with subprocess.Popen(command(*compare, "--json", "there.json", *kept, *RAY)) as process:
        while not begun.exists() and process.poll() is None:
            time.sleep(0.1)
        second.kill()
    assert process.returncode == 0 and begun.exists()
    assert figures(home / "there.json") == figures(home / "here.json")
    assert len(list(home.glob("kept/*/*.xml"))) == 12 and (home / "page.html").exists()
