"""Start-up times, and how cost grows with the network."""

import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium as gym
from benchmarks.speed.common import Row, afresh, public, resco, timed

import hetero_agents
import hetero_tsc


def start() -> Iterator[Row]:
    commands = {
        "import hetero_tsc": [sys.executable, "-c", "import hetero_tsc"],
        "hetero-tsc --help": [str(Path(sys.executable).with_name("hetero-tsc")), "--help"],
    }
    for name, command in commands.items():
        call = partial(subprocess.run, command, check=True, capture_output=True)
        yield name, f"{median(timed(call) for _ in range(5)):.2f} s", "< 0.5 s"
    for net, target in ((resco("cologne8"), 1), (public("sumo/vienna/osm.sumocfg"), 10)):
        seconds = median(afresh(_make_and_reset, net) for _ in range(3))
        yield f"gym.make and first reset, {net.parent.name}", f"{seconds:.2f} s", f"< {target} s"


def _make_and_reset(net: Path) -> float:
    return timed(lambda: gym.make("HeteroTSC-v0", net=net).reset(seed=0))


def scale() -> Iterator[Row]:
    small, large = (afresh(_on_grid, name) for name in ("grid:10x10", "grid:32x32"))
    for key, unit in (("step time", "µs"), ("set-up time", "ms"), ("memory", "kB")):
        result = f"{large[key] / small[key]:.2f}× ({large[key]:.1f} {unit})"
        yield f"{key} per signal, 32×32 over 10×10", result, "≤ 1.5×"
    yield "policy decision for 1,020 signals, one core", f"{large['decision']:.0f} ms", "< 50 ms"
    yield "peak memory on 32×32", f"{large['peak']:.2f} GB", "< 2 GB"


def _on_grid(name: str) -> dict[str, float]:
    """Our own cost. Both grids start equally full, so that both have the same cars per signal."""
    scenario, config = (
        hetero_tsc.load_scenario(name),
        hetero_tsc.EnvConfig(interval=5, occupancy=(0.04, 0.04)),
    )
    signals, sumo, stepping = len(scenario.net.lights), hetero_tsc.tools.libsumo(), []
    set_up = timed(lambda: hetero_tsc.parallel_env(scenario, config=config))
    sumo_step = sumo.simulation.step
    sumo.simulation.step = lambda until: stepping.append(timed(partial(sumo_step, until)))
    policy = hetero_agents.load_policy()
    tracemalloc.start()
    env = hetero_tsc.parallel_env(scenario, config=config)
    observations, _ = env.reset(seed=0)
    memory, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    policy.reset(env.graph)
    decisions, steps = [], []
    for _ in range(120):  # enough for a growing heap to show
        began = time.perf_counter()
        actions: Any = policy.act(observations)
        decided = time.perf_counter()
        stepping.clear()
        observations, *_ = env.step(actions)
        decisions.append(decided - began)
        steps.append(time.perf_counter() - decided - sum(stepping))
    return {
        "step time": 1e6 * median(steps) / signals,
        "set-up time": 1e3 * set_up / signals,
        "memory": memory / 1e3 / signals,
        "decision": 1e3 * median(decisions),
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
