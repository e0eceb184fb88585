"""Workers: how they start, how they fail, and that nothing is left behind."""

import gc
import operator
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import hetero_tsc
from helpers import children, is_running, write_routes
from hetero_tsc import Pool, WorkerLost

SCRIPT = """
import time, hetero_tsc
envs = [hetero_tsc.parallel_env("grid:2x3") for _ in range(2)]
for env in envs:
    env.reset(seed=0)
print("ready", flush=True)
time.sleep(60)
"""


def test_a_killed_worker_raises_once_and_the_next_reset_works(grid):
    before = children()
    env = hetero_tsc.parallel_env(grid, worker=True)
    env.reset(seed=0)
    (worker,) = children() - before
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(WorkerLost, match="died"):
        env.step(dict.fromkeys(env.agents, 0))
    env.reset(seed=0)
    env.step(dict.fromkeys(env.agents, 0))
    env.close()
    assert children() <= before


def test_a_forgotten_env_takes_its_worker_with_it(grid):
    before = children()
    hetero_tsc.parallel_env(grid, worker=True).reset(seed=0)
    gc.collect()
    assert children() <= before


def test_workers_start_from_an_unguarded_script_and_end_with_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    stale = {**os.environ, "SUMO_HOME": "/nowhere", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, env=stale
    ) as parent:
        assert parent.stdout.readline() == b"ready\n"
        (worker,) = children(parent.pid)
        parent.kill()
    for _ in range(300):
        if not is_running(worker):
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its parent")


def test_an_installed_pyarrow_adds_nothing_to_the_output(tmp_path):
    (installed := tmp_path / "pyarrow-1.0.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: pyarrow\nVersion: 1.0.0\n")
    alone, ours = (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
        for program in ("import libsumo", "import hetero_tsc.tools as t; t.libsumo()")
    )
    assert b"pyarrow" in alone and not ours


def test_a_users_own_simulation_is_left_alone(grid, crossroads):
    sumo = hetero_tsc.tools.libsumo()
    sumo.start(["sumo", "-n", str(crossroads)])
    try:
        env = hetero_tsc.parallel_env(grid)
        env.reset(seed=0)
        env.close()
        assert sumo.trafficlight.getIDList() == ("A0",)
    finally:
        sumo.close()


def test_a_pool_loses_only_the_job_whose_worker_died():
    with Pool(2) as pool:
        outcomes = dict(pool.run(lambda n: os._exit(1) if n == 1 else 6 // n, range(5)))
    assert isinstance(outcomes.pop(0).exception(), ZeroDivisionError)
    assert isinstance(outcomes.pop(1).exception(), WorkerLost)
    assert {n: future.result() for n, future in outcomes.items()} == {2: 3, 3: 2, 4: 1}


def test_a_thousand_resets_leak_nothing(crossroads, tmp_path, monkeypatch):
    routes = write_routes(
        tmp_path / "r.xml", '<trip id="0" depart="0" from="left0A0" to="A0top0"/>'
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    env = hetero_tsc.parallel_env(crossroads, routes)

    def after(resets):
        for seed in range(resets):
            env.reset(seed=seed)
            env.step({"A0": 1})
        gc.collect()
        held = (
            children(),
            len(list(Path("/proc/self/fd").iterdir())),
            len(list(tmp_path.rglob("*"))),
        )
        return held, int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf(
            "SC_PAGESIZE"
        )

    (held, memory), (held_later, memory_later) = after(50), after(1000)
    assert held_later == held and memory_later - memory < 10e6


def test_importing_needs_neither_torch_nor_sumo():
    code = (
        "import sys, hetero_bench.cli; assert not {'torch', 'libsumo', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pool_with_workers_to_spare_keeps_to_the_same_ones():
    with Pool(3) as pool:
        used = {done.result() for _ in range(4) for _, done in pool.run(operator.call, [os.getpid])}
    assert len(used) == 1
