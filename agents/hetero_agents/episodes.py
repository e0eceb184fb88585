"""Which episodes an iteration runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetero_agents.config import TrainConfig
from hetero_tsc import EnvConfig, Scenario

_FIRST_SEED = 1_000_000  # those below are left for evaluation
_RULES: dict[str, Sequence[Any]] = {  # what `vary_rules` draws from, besides the interval
    "phases": ("permissive",) * 6 + ("native",) * 3 + ("protected",),
    "yellow": (None, None, None, 3.0, 3.0, 4.0, 5.0),
    "all_red": (None, None, None, 0.0, 0.0, 3.0),
    "min_green": (5.0,) * 9 + (10.0,),
    "sensing": ("routes",) * 3 + ("lanes",),
}
_COARSE = 0.2  # share of rollouts with native phases and 10 s, as is usual in other environments


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    config: EnvConfig
    seed: int


def plan_episodes(
    scenarios: Sequence[Scenario], env: EnvConfig, config: TrainConfig, rng: np.random.Generator
) -> list[Episode]:
    """About ``config.batch`` samples, the most work first, so that no worker waits for long.

    If there is room, each network gives about equally many. If not, they are drawn at random.
    """
    sizes = np.array([len(env.lights or scenario.net.lights) for scenario in scenarios])
    wanted = config.batch / config.horizon  # junctions, over all rollouts
    if sizes.sum() <= wanted:
        counts = np.maximum(1, np.round(wanted / len(sizes) / sizes)).astype(int)
        chosen = np.repeat(np.arange(len(sizes)), counts)
    else:
        order = np.tile(rng.permutation(len(sizes)), 2)
        chosen = order[: max(2, int(np.cumsum(sizes[order]).searchsorted(wanted)) + 1)]
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")]
    episodes = [_episode(scenarios[index], env, config, rng) for index in chosen.tolist()]
    return sorted(episodes, key=_work, reverse=True)


def _work(episode: Episode) -> float:
    """Roughly, the vehicles that it moves. They grow faster than the demand, since they queue."""
    config = episode.config
    return math.sqrt(len(episode.scenario.net.lights)) * config.interval * config.demand_scale**2


def _episode(
    scenario: Scenario, env: EnvConfig, config: TrainConfig, rng: np.random.Generator
) -> Episode:
    env = _with_drawn_rules(env, rng) if config.vary_rules else env
    # A rollout is shorter than most scenarios, so it starts anywhere in them.
    scenario = window(scenario, env, config.horizon * env.interval, rng.random())
    scale = env.demand_scale * (1 + config.demand_spread * rng.uniform(-1, 1))
    # An interval is rounded up to whole steps, so this is long enough whatever their length.
    duration = config.horizon * (env.interval + scenario.step_length)
    env = replace(env, demand_scale=scale, duration=duration)
    return Episode(scenario, env, int(rng.integers(_FIRST_SEED, 2**31)))


def _with_drawn_rules(env: EnvConfig, rng: np.random.Generator) -> EnvConfig:
    intervals = (env.interval,) * 7 + (2.0,) * 7 + (1.0, 3.0, 5.0) + (10.0,) * 3
    rules = {**_RULES, "interval": intervals}
    drawn = {name: values[int(rng.integers(len(values)))] for name, values in rules.items()}
    if rng.random() < _COARSE:
        drawn |= {"phases": "native", "interval": 10.0}
    return replace(env, **drawn)


def window(scenario: Scenario, env: EnvConfig, length: float, place: float) -> Scenario:
    """The scenario, begun so that ``length`` s lie from its start (``place`` 0) to its end (1)."""
    spare = max(0, (env.duration or scenario.end - scenario.begin) - length)
    steps = int(place * spare / scenario.step_length)
    return replace(scenario, begin=scenario.begin + steps * scenario.step_length)
