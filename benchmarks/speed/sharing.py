"""Users' programs with the libraries' own threads: alone, and beside a copy of themselves."""

import subprocess
import sys
from collections.abc import Iterator
from statistics import fmean, median

from benchmarks.speed.common import Row, public, resco

_ROUNDS = 3
_LOOP = """
import sys, time, hetero_tsc, hetero_agents
env = hetero_tsc.parallel_env(sys.argv[1], duration=int(sys.argv[2]))
agent = hetero_agents.load_policy()
observations, _ = env.reset(seed=0)
agent.reset(env.graph)
began = time.perf_counter()
while env.agents:
    observations, *_ = env.step(agent.act(observations))
print(time.perf_counter() - began)
"""
_TRAINING = """
import tempfile, hetero_agents
config, rows = hetero_agents.TrainConfig(iterations=3, horizon=100, batch=3300), []
with tempfile.TemporaryDirectory() as out:
    hetero_agents.train(["grid:3x3"], out, config, report=lambda _, row: rows.append(row))
print(rows[-1]["seconds"] - rows[0]["seconds"])
"""


def shared() -> Iterator[Row]:
    """On two cores, a loop needs one and a training both."""
    programs = {
        "the policy, 10 minutes of cologne8": (_LOOP, str(resco("cologne8")), "600"),
        "the policy, 2 minutes of Vienna": (_LOOP, str(public("sumo/vienna/osm.sumocfg")), "120"),
        "two small iterations of training": (_TRAINING,),
    }
    for name, program in programs.items():
        rounds = [[_seconds(program, copies) for copies in (1, 2)] for _ in range(_ROUNDS)]
        alone, paired = map(median, zip(*rounds))
        yield f"{name}: alone; two at once", f"{alone:.1f} s; {paired:.1f} s", ""


def _seconds(program: tuple[str, ...], copies: int) -> float:
    command = [sys.executable, "-c", *program]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
    return fmean([float(process.communicate()[0]) for process in started])
