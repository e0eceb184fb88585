"""The settings of training. It needs no torch, so that the command line starts quickly."""

import os
from dataclasses import dataclass
from typing import Any

from hetero_tsc import check_ranges, configure, setting

COSTS = {
    "bus_priority": 0.0,
    "walker_priority": 0.0,
    "crowding": 0.1,
    "impatience": 0.0,
    "spillback": 0.0,
}


def _cost(name: str, meaning: str) -> Any:
    return setting(None, f"{meaning} (default: {COSTS[name]:g}, or as in --init).", 0, 100)


@dataclass(frozen=True)
class TrainConfig:
    """A sample is one junction at one decision."""

    minutes: float | None = setting(None, "Stop after this long (default: 10).", 0.001)
    iterations: int | None = setting(None, "Stop after this many iterations.", 1)
    seed: int = setting(0, "Seeds the weights, the traffic and the sampling.", 0, 2**31)
    init: str | None = setting(None, "Fine-tune these weights: `pretrained`, or a path.")
    validation_seeds: int = setting(4, "With --init: episodes per network and validation.", 2, 1000)
    keep_best: bool = setting(True, "With --init: hand back the best weights, not the latest.")
    imitation: int = setting(4, "First iterations, in which it imitates `anticipatory`.", 0)
    demand_spread: float = setting(0.15, "Each rollout's demand varies by this share.", 0, 0.99)
    vary_rules: bool = setting(False, "Draw the phases, timing and sensing anew for each rollout.")
    bus_priority: float | None = _cost("bus_priority", "A halted bus costs so many more cars")
    walker_priority: float | None = _cost("walker_priority", "And so does a waiting person")
    bus_gate: float | None = setting(None, "Scores grow by this × log1p(buses).", 0, 100)
    crowding: float | None = _cost("crowding", "Time lost x costs x √(1 + crowding x / lanes)")
    impatience: float | None = _cost("impatience", "A queue costs this share more per minute")
    spillback: float | None = _cost("spillback", "Each SPILLED car over 10 costs so many more")
    spill_gate: float | None = setting(None, "Scores grow by this × √(SPILLED − 10).", 0, 100)
    horizon: int = setting(300, "Decisions per rollout.", 2)
    batch: int = setting(16_384, "Samples per iteration.", 1)
    minibatch: int = setting(1024, "Samples per gradient step.", 1)
    epochs: int = setting(2, "Passes over each iteration's samples.", 1)
    learning_rate: float = setting(6e-4, "Adam's, at the start; with --init, 0.3 of it.", 1e-9, 1)
    final_rate: float = setting(0.05, "Share of the learning rate left at the end.", 0, 1)
    gamma: float = setting(0.95, "Discount per 5 s.", 0, 1)
    gae_lambda: float = setting(0.8, "GAE's decay per 5 s.", 0, 1)
    clip: float = setting(0.2, "PPO's limit on the probability ratio.", 0.001, 1)
    entropy: float = setting(0.003, "Weight of the entropy bonus.", 0, 10)
    value_weight: float = setting(0.5, "Weight of the critic's squared error.", 0, 1000)
    reward_scale: float = setting(0.2, "Factor on the rewards, if values are per junction.", 1e-9)
    max_kl: float = setting(0.1, "An update ends once the policy has moved this far.", 1e-9)
    max_gradient: float = setting(0.5, "Limit on the gradient's norm.", 1e-9)
    width: int = setting(64, "Of the GNN's hidden states.", 1, 2048)
    blocks: int = setting(2, "Rounds of message passing.", 1, 16)
    muon: bool = True  # for the weight matrices, in place of Adam
    per_rollout: bool = True  # advantages are standardised per rollout
    residual: bool = True  # these seven are as in ModelConfig
    junction_mean: bool = True
    standardise: bool = False
    foe_mean: bool = True
    gated: bool = True  # if the env has the default features
    weighted: bool = True  # likewise
    by_movement: bool = True  # if the env has the default reward

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.init is not None:
            object.__setattr__(self, "init", os.fspath(self.init))

    @classmethod
    def of(cls, preset: str = "default", **settings: Any) -> TrainConfig:
        config: TrainConfig = configure(cls, _PRESETS, preset, settings)
        return config

    @property
    def costs(self) -> dict[str, float]:
        return COSTS | {name: value for name in COSTS if (value := getattr(self, name)) is not None}

    def progress(self, iterations: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1. With two limits, the nearer counts."""
        minutes = self.minutes or (None if self.iterations else 10.0)
        by_time = seconds / (60 * minutes) if minutes else 0.0
        return min(1.0, max(by_time, iterations / self.iterations if self.iterations else 0.0))


_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "iterations": 60,
        "imitation": 0,
        "demand_spread": 1 / 7,  # 0.6 to 0.8 at a scale of 0.7
        "crowding": 0.0,
        "horizon": 200,
        "batch": 107_200,
        "minibatch": 16_384,
        "epochs": 4,
        "learning_rate": 2e-4,
        "final_rate": 1.0,
        "gamma": 0.99,
        "gae_lambda": 0.95,
        "clip": 0.1,
        "entropy": 0.001,
        "reward_scale": 1.0,
        "max_kl": 0.03,
        "muon": False,
        "per_rollout": False,
        "residual": False,
        "junction_mean": False,
        "standardise": True,
        "foe_mean": False,
        "gated": False,
        "weighted": False,
        "by_movement": False,
    },
}
