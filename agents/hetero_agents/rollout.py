"""Experience: which episodes an iteration runs, and how a worker runs one."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_agents.config import TrainConfig
from hetero_agents.model import Model
from hetero_agents.policy import Policy
from hetero_agents.rules import Anticipatory
from hetero_agents.topology import Wiring
from hetero_tsc import Count, EnvConfig, Scenario, SignalEnv

_FIRST_SEED = 1_000_000  # those below are left for evaluation
_RULES: dict[str, Sequence[Any]] = {  # what `vary_rules` draws from, besides the interval
    "phases": ("permissive",) * 7 + ("native",) * 2 + ("protected",),
    "yellow": (None, None, None, 3.0, 3.0, 4.0, 5.0),
    "all_red": (None, None, None, 0.0, 0.0, 3.0),
    "min_green": (5.0,) * 9 + (10.0,),
    "sensing": ("routes",) * 3 + ("lanes",),
}


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    config: EnvConfig
    seed: int


@dataclass(frozen=True)
class Job:
    episode: Episode
    model: Model  # on the CPU
    horizon: int
    imitate: bool  # label each step with the teacher's choice
    bus_priority: float = 0.0


@dataclass(frozen=True)
class Rollout:
    """T decisions on one network. Arrays have nodes first, then time."""

    wiring: Wiring
    interval: float  # s
    delay: float  # s per vehicle
    reward: float  # the env's, as a mean
    by_movement: bool  # the rewards and values are the M movements', not the junctions'
    lane_groups: NDArray[np.float32]  # [L, T, F_L]
    movements: NDArray[np.float32]  # [M, T, F_M]
    masks: NDArray[np.int8]  # [sum of |P_j|, T]
    actions: NDArray[np.intp]  # [J, T]; the teacher's, when imitating
    log_probs: NDArray[np.float64]  # [J, T]
    rewards: NDArray[np.float64]  # [J or M, T]
    values: NDArray[np.float32]  # [J or M, T + 1]: a time limit is no end to the critic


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
    intervals = (env.interval,) * 9 + (2.0,) * 6 + (1.0, 3.0, 5.0, 10.0, 10.0)
    rules: dict[str, Any] = _RULES | {"interval": intervals} if config.vary_rules else {}
    env = replace(
        env, **{name: values[int(rng.integers(len(values)))] for name, values in rules.items()}
    )
    # A rollout is shorter than most scenarios, so it starts anywhere in them.
    scenario = window(scenario, env, config.horizon * env.interval, rng.random())
    scale = env.demand_scale * (1 + config.demand_spread * rng.uniform(-1, 1))
    # An interval is rounded up to whole steps, so this is long enough whatever their length.
    duration = config.horizon * (env.interval + scenario.step_length)
    env = replace(env, demand_scale=scale, duration=duration)
    return Episode(scenario, env, int(rng.integers(_FIRST_SEED, 2**31)))


def window(scenario: Scenario, env: EnvConfig, length: float, place: float) -> Scenario:
    """The scenario, begun so that ``length`` s lie from its start (``place`` 0) to its end (1)."""
    spare = max(0, (env.duration or scenario.end - scenario.begin) - length)
    steps = int(place * spare / scenario.step_length)
    return replace(scenario, begin=scenario.begin + steps * scenario.step_length)


def collect(job: Job) -> Rollout:
    """Run the policy, sampling, for ``job.horizon`` decisions."""
    rng = np.random.default_rng(job.episode.seed)
    with closing(SignalEnv(job.episode.scenario, config=job.episode.config, trips=True)) as env:
        policy, teacher = Policy(job.model, env.graph.features), Anticipatory()
        policy.reset(env.graph)
        teacher.reset(env.graph)
        observation, _ = env.reset(seed=job.episode.seed)
        scores, value = policy.infer(*(seen := policy.inputs(observation)))
        steps, values, earned = [], [value], 0.0
        by_movement = job.model.config.by_movement
        for _ in range(job.horizon):
            logits = policy.incidence.logits(scores)
            action = label = policy.incidence.sample(logits, observation, rng)
            if job.imitate:  # half the time the pupil drives, and so meets its own mistakes
                label = teacher.choose(observation)
                action = np.where(rng.random(len(label)) < 0.5, label, action)
            log_prob = policy.incidence.log_probs(logits, observation, label)
            mask = observation["action_mask"]
            observation, reward, _, _, info = env.step(action)
            buses = job.bus_priority * observation["counts"][:, Count.BUSES_HALTED]
            rewards = _rewards(env, info, buses, by_movement)
            steps.append((*seen, mask, label, log_prob, rewards))
            earned += reward / job.horizon
            scores, value = policy.infer(*(seen := policy.inputs(observation)))
            values.append(value)
        columns: list[Any] = [
            np.ascontiguousarray(np.stack(c, axis=1)) for c in (*zip(*steps), values)
        ]
        delay = env.metrics().delay_s
        return Rollout(policy.wiring, env.graph.interval, delay, earned, by_movement, *columns)


def _rewards(env: SignalEnv, info: dict[str, Any], cost: Any, by_movement: bool) -> Any:
    """[M or J], less a ``cost`` [M].

    Only the default reward can be taken apart by movement; any other is shared out equally.
    """
    graph = env.graph
    if not by_movement:
        return info["rewards"] - np.bincount(graph.junction_of, cost)
    if env.config.reward == "default":
        return -info["time_lost"] - cost
    return (info["rewards"] / graph.movement_counts)[graph.junction_of] - cost
