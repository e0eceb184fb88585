from types import SimpleNamespace

import numpy as np
import pytest

from hetero_agents import TrainConfig
from hetero_agents.advantages import estimate, gae

WIRING = SimpleNamespace(junction=np.array([0, 0, 1]))


def by_movement(rewards, values):
    rewards = np.array(rewards, float)
    rollout = SimpleNamespace(
        wiring=WIRING,
        interval=5,
        by_movement=True,
        actions=np.zeros((2, rewards.shape[1])),
        rewards=rewards,
        values=np.array(values, float),
    )
    return estimate(rollout, TrainConfig(gamma=0.5, gae_lambda=0))


def test_gae_by_hand():
    # δ = (1 + 0.5·2 − 1, 2 + 0.5·4 − 2) = (1, 2), and the last value is bootstrapped.
    rewards, values = np.array([[1.0, 2.0], [0.0, 0.0]]), np.array([[1.0, 2.0, 4.0], [0, 0, 8]])
    assert gae(rewards, values, 0.5, 0.5).tolist() == [[1.5, 2.0], [1.0, 4.0]]


def test_a_junction_sums_its_movements():
    advantages, targets = by_movement([[-1], [-2], [-8]], np.zeros((3, 2)))
    assert targets.ravel().tolist() == [-1, -2, -8]
    assert advantages.ravel() == pytest.approx(np.array([-3, -8]) / np.sqrt(2))


def test_a_car_off_a_long_queue_earns_its_credit_though_the_critic_sees_no_change():
    advantages, targets = by_movement([[-99, -98], [0, 0], [0, 0]], np.zeros((3, 3)))
    assert advantages[0, 1] == pytest.approx(1 / np.sqrt(2 + 99))
    assert targets[0, 1] == pytest.approx(1 / np.sqrt(1 + 99))


def test_a_critic_that_foresaw_a_queue_clearing_leaves_no_advantage():
    # From r = −3 the value is −3 + √4 · 1.5 = 0, and nothing is lost after.
    advantages, targets = by_movement([[-3, 0], [0, 0], [0, 0]], [[0, 1.5, 0], [0] * 3, [0] * 3])
    assert advantages[:, 1].tolist() == [0, 0] and targets[0, 1] == 1.5
