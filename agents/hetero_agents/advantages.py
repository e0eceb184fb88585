"""From a rollout's rewards and values to each junction's advantages, and the critic's targets."""

import numpy as np
from numpy.typing import NDArray

from hetero_agents.config import TrainConfig
from hetero_agents.rollout import Rollout

type Series = NDArray[np.floating]  # [nodes, time]
_DISCOUNT_PERIOD_S = 5.0


def gae(rewards: Series, values: Series, gamma: float, decay: float) -> NDArray[np.float64]:
    """[N, T] advantages from ``rewards`` [N, T] and ``values`` [N, T + 1]."""
    advantages = np.array(rewards + gamma * values[:, 1:] - values[:, :-1], np.float64)
    for step in range(rewards.shape[1] - 2, -1, -1):
        advantages[:, step] += gamma * decay * advantages[:, step + 1]
    return advantages


def estimate(rollout: Rollout, config: TrainConfig) -> tuple[Series, Series]:
    """The advantages [J, T], and what the critic should have said, [J or M, T]."""
    periods = rollout.interval / _DISCOUNT_PERIOD_S  # so values mean the same at any interval
    gamma, decay = config.gamma**periods, config.gae_lambda**periods
    if rollout.by_movement:
        return _by_movement(rollout, gamma, decay)
    advantages = gae(rollout.rewards * config.reward_scale * periods, rollout.values, gamma, decay)
    return advantages, rollout.values[:, :-1] + advantages


def _by_movement(rollout: Rollout, gamma: float, decay: float) -> tuple[Series, Series]:
    """A movement's value is the discounted mean of its rewards to come: r + √(1 + |r|) · critic.

    Here r is its latest reward. With it, a car taken off a long queue earns its whole credit,
    though the queue looks the same after. The roots even out the noise, which grows as a count's.
    """
    latest = np.pad(rollout.rewards, ((0, 0), (1, 0)))
    spread = np.sqrt(1 + np.abs(latest))
    values = latest + spread * rollout.values
    own = gae((1 - gamma) * rollout.rewards, values, gamma, decay)
    starts = rollout.wiring.junction.searchsorted(np.arange(len(rollout.actions)))
    busy = np.add.reduceat(np.abs(values[:, :-1]), starts)
    advantages = np.add.reduceat(own, starts) / np.sqrt(2 + busy)
    return advantages, rollout.values[:, :-1] + own / spread[:, :-1]
