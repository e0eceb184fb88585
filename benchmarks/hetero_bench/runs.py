"""One agent on one scenario and seed, and many of those at once."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from hetero_bench.names import make_agent, source_of
from hetero_tsc import (
    REFERENCES,
    Attachment,
    EnvConfig,
    Executor,
    Metrics,
    Records,
    Scenario,
    SimulationError,
    parallel_env,
    run_reference,
)

RESULTS_VERSION = 1
SCORES_FILE = "scores.npz"  # in a trace: a policy's decisions
_MONITORED = Records(monitor=True)
type Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    config: EnvConfig
    agent: str
    seed: int
    sample: bool = False
    preset: str = "default"  # picks the form of the baselines that the paper has too
    records: Records = _MONITORED
    source: Attachment | None = field(init=False)  # travels with it to another machine

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", source_of(self.agent))


def execute(run: Run) -> Record:
    """Run the episode, and return what ``--json`` writes of it."""
    began = time.perf_counter()
    if run.agent in REFERENCES:
        metrics = run_reference(run.agent, run.scenario, run.config, run.seed, run.records)
    else:
        metrics = _drive(run)
    settings = {item.name: getattr(run.config, item.name) for item in fields(run.config)}
    return {
        "scenario": run.scenario.name,
        "agent": run.agent,
        "seed": run.seed,
        **asdict(metrics),
        "wall_s": time.perf_counter() - began,
        "notes": list(run.scenario.notes),
        "settings": {k: None if v == math.inf else v for k, v in settings.items()}
        | {"sample": run.sample, "preset": run.preset},
        "versions": versions(),
        "format_version": RESULTS_VERSION,
    }


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("hetero-tsc", "libsumo")}


def run_all(pool: Executor, runs: Sequence[Run]) -> Iterator[tuple[Run, Record | SimulationError]]:
    """Yield each run as it ends, with its record or with what stopped its simulation."""
    for number, future in pool.run(execute, runs):
        error = future.exception()
        yield runs[number], error if isinstance(error, SimulationError) else future.result()


def _drive(run: Run) -> Metrics:
    agent = make_agent(run.agent, run.seed, run.sample, run.preset, run.source)
    config = replace(run.config, features=getattr(agent, "features", run.config.features))
    kept = asdict(run.records)
    render_mode = "human" if kept.pop("gui") else None
    trace, decisions = run.records.trace, []
    with closing(parallel_env(run.scenario, config=config, render_mode=render_mode, **kept)) as env:
        observations, infos = env.reset(seed=run.seed)
        agent.reset(env.graph)
        while env.agents:
            actions = agent.act(observations)
            if trace and isinstance(scores := getattr(agent, "scores", None), np.ndarray):
                mask = np.concatenate([seen["action_mask"] for seen in observations.values()])
                chosen = [actions[name] for name in env.agents]
                decisions.append((infos[env.agents[0]]["time"], scores, chosen, mask))
            observations, *_, infos = env.step(actions)
        metrics = env.metrics()
    if trace and decisions:
        columns: dict[str, Any] = dict(
            zip(("times", "scores", "actions", "masks"), zip(*decisions))
        )
        np.savez(trace / SCORES_FILE, **columns)
    return metrics
