"""What a run starts from: fresh weights, another checkpoint's, or its own stored state."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import torch

from hetero_agents.checkpoint import Checkpoint, load_checkpoint
from hetero_agents.config import COSTS, TrainConfig
from hetero_agents.model import ModelConfig, build_model
from hetero_agents.policy import FURTHER, Policy
from hetero_tsc import Count, EnvConfig, InputError, Scenario, SignalEnv

_GATES = "bus_gate", "spill_gate"


def first_state(
    scenario: Scenario, env: EnvConfig, config: TrainConfig, module: torch.nn.Module | None
) -> Checkpoint:
    progress = {"iteration": 0, "samples": 0, "seconds": 0.0}
    with SignalEnv(scenario, config=env) as probe:
        spaces: Any = probe.observation_space
    gates = {name: value for name in _GATES if (value := getattr(config, name)) is not None}
    if config.init:
        given = load_checkpoint(config.init, module)
        Policy(given.model, given.features).reset(probe.graph)  # refuses other features
        given.model.config = replace(given.model.config, **gates)
        # Under other costs, training would undo what these weights have learnt to favour.
        theirs = given.training.get("settings", {})
        costs = {name: theirs[name] for name in COSTS if name in theirs}
        return Checkpoint(given.model, given.features, {**progress, "defaults": costs})
    counts = len(Count) - FURTHER if env.features == "default" and module is None else 0
    gated, weighted = config.gated and counts > 0, config.weighted and counts > 0
    model = ModelConfig(
        lane_features=spaces["lane_groups"].shape[1],
        movement_features=spaces["movements"].shape[1] + counts + 2 * weighted + gated,
        width=config.width,
        blocks=config.blocks,
        scores=1 if env.phases == "protected" and not config.vary_rules else 2,
        residual=config.residual,
        junction_mean=config.junction_mean,
        standardise=config.standardise,
        counts=counts,
        gated=gated,
        weighted=weighted,
        foe_mean=config.foe_mean,
        by_movement=config.by_movement and env.reward == "default",
        **gates,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return Checkpoint(build_model(model, module), probe.graph.features, progress)


def with_stored_defaults(settings: Any, state: Checkpoint) -> Any:
    """A config in which what is left at its default is as it was when the run began."""
    stored, defaults = state.training.get("defaults", {}), vars(type(settings)())
    unchanged = (name for name, value in vars(settings).items() if value == defaults[name])
    return replace(settings, **{name: stored[name] for name in unchanged if name in stored})


def record_settings(
    state: Checkpoint,
    nets: Sequence[str | os.PathLike[str]],
    routes: str | None,
    env: EnvConfig,
    config: TrainConfig,
    out: object,
) -> None:
    """Only the budget may differ from before. A user's function is recorded by its name."""
    settings = {"nets": [os.fspath(net) for net in nets], "routes": routes, **asdict(config)}
    settings |= config.costs | {item.name: getattr(env, item.name) for item in fields(env)}
    text = json.dumps(settings, default=lambda f: getattr(f, "__name__", type(f).__name__))
    now = json.loads(text, parse_constant=str)
    before = {"init": None, **state.training.get("settings", now)}
    for name in sorted(before.keys() - {"minutes", "iterations"}):
        if before[name] != now.get(name):
            raise InputError(
                f"{out} holds a run with other settings ({name} was {str(before[name])[:80]}): "
                "repeat its command to carry on, or choose a new folder"
            )
    state.training["settings"] = now
