"""Which weights a fine-tuning run hands back: those that do best on seeds kept for the purpose."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from hetero_agents.episodes import Episode, window
from hetero_agents.model import Model
from hetero_agents.policy import Policy
from hetero_tsc import EnvConfig, Executor, Scenario, SignalEnv, SimulationError

_FIRST_SEED = 900_000  # above those of evaluation, below those of training
_LONGEST_S = 4500.0
_MAX_NETS = 16


def plan_validation(scenarios: Sequence[Scenario], env: EnvConfig, seeds: int) -> list[Episode]:
    """Whole episodes, as ``compare`` runs them; of a long one, windows spread over it."""
    episodes = []
    for scenario in scenarios[:: -(-len(scenarios) // _MAX_NETS)]:
        config = replace(
            env, duration=min(env.duration or scenario.end - scenario.begin, _LONGEST_S)
        )
        for number, place in enumerate(np.linspace(0, 1, seeds).tolist()):
            part = window(scenario, env, _LONGEST_S, place)
            episodes.append(Episode(part, config, _FIRST_SEED + number))
    return episodes


def validate(pool: Executor, model: Model, episodes: Sequence[Episode]) -> list[float] | None:
    """The greedy policy's delay in each episode; None if a crash cost one."""
    outcomes = dict(pool.run(_delay, [(model, episode) for episode in episodes]))
    if any(isinstance(future.exception(), SimulationError) for future in outcomes.values()):
        return None
    return [outcomes[number].result() for number in range(len(episodes))]


def is_better(delays: Sequence[float], best: Sequence[float], start: Sequence[float]) -> bool:
    """Less delay than the best so far, and less than at the start beyond its 95% interval.

    Without that margin, the luckiest of many equal checkpoints would win. Delays are compared as
    logarithms, so that each network counts alike.
    """
    new, old, first = np.log1p([delays, best, start])
    gains = first - new
    margin = stdtrit(len(gains) - 1, 0.975) * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(
        new.mean() < old.mean() and np.mean(delays) < np.mean(start) and gains.mean() > margin
    )


def _delay(job: tuple[Model, Episode]) -> float:
    model, episode = job
    with closing(SignalEnv(episode.scenario, config=episode.config, trips=True)) as env:
        policy = Policy(model, env.graph.features)
        policy.reset(env.graph)
        observation, is_over = env.reset(seed=episode.seed)[0], False
        while not is_over:
            observation, _, _, is_over, _ = env.step(policy.choose(observation))
        return env.metrics().delay_s
