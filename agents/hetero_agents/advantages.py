"""From a rollout's rewards and values to each junction's advantages, and the critic's targets."""

import numpy as np
from numpy.typing import NDArray

from hetero_agents.config import TrainConfig
from hetero_agents.rollout import Rollout
from hetero_agents.topology import Indices, Wiring

Series = NDArray[np.floating]  # [nodes, time]
_DISCOUNT_PERIOD_S = 5.0
_NEIGHBOURS = 0.5  # how much a junction minds the movements just before and after its own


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
    wiring, junctions = rollout.wiring, len(rollout.actions)
    advantages = _sums(own, wiring.junction, junctions) + _NEIGHBOURS * _next_door(own, wiring)
    busy = _sums(np.abs(values[:, :-1]), wiring.junction, junctions)
    return advantages / np.sqrt(2 + busy), rollout.values[:, :-1] + own / spread[:, :-1]


def _next_door(values: Series, wiring: Wiring) -> Series:
    """[J, T]: sums over other junctions' movements that feed a junction's own, or follow them."""
    junctions = len(wiring.incidences)
    total = np.zeros((junctions, values.shape[1]))
    for ours, theirs in (wiring.source, wiring.target), (wiring.target, wiring.source):
        owner = np.full(len(wiring.kept), -1)
        owner[ours] = wiring.junction
        is_other = (owner[theirs] >= 0) & (owner[theirs] != wiring.junction)
        total += _sums(values[is_other], owner[theirs[is_other]], junctions)
    return total


def _sums(values: Series, index: Indices, size: int) -> Series:
    total = np.zeros((size, values.shape[1]))
    np.add.at(total, index, values)
    return total
