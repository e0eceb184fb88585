"""The training loop: collect on all cores, update, save, and again."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hetero_agents.checkpoint import Checkpoint
from hetero_agents.config import TrainConfig
from hetero_agents.model import Model, ModelConfig, UsersModel, build_model
from hetero_agents.ppo import update
from hetero_agents.rollout import Episode, Job, Rollout, collect, plan_episodes
from hetero_agents.run_folder import check_usable, open_run
from hetero_tsc import (
    EnvConfig,
    InputError,
    Pool,
    Scenario,
    SignalEnv,
    SimulationError,
    cores,
    load_scenarios,
)

Report = Callable[[float, dict[str, float]], None]


def train(
    nets: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    config: TrainConfig | None = None,
    env: EnvConfig | None = None,
    *,
    module: torch.nn.Module | None = None,
    routes: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    report: Report = lambda progress, row: None,
) -> int:
    """Train on ``nets`` into the folder ``out``, or carry on with the run that is there.

    ``module`` scores the movements in place of our GNN; see ``UsersModel``.
    ``report`` gets the share of the budget spent and the curves' new row after each iteration.
    Returns the number of samples that the run has seen in all.
    """
    started, config, env = time.monotonic(), config or TrainConfig(), env or EnvConfig()
    device = _device(device)
    check_usable(Path(out))
    with Pool(workers or cores()) as pool:
        loaded = dict(load_scenarios(pool, nets, routes, env.coverage))
        scenarios = [loaded[number] for number in range(len(nets))]
        fresh = _fresh_state(scenarios[0], env, config, module)
        settings = _settings(nets, routes, env, config)
        with open_run(Path(out), module) as run:
            state = run.state or fresh
            _check_same(state.training.get("settings", settings), settings, out)
            state.training["settings"] = settings
            optimiser = _optimiser(state, device)
            done = state.training
            started -= done["seconds"]
            while config.progress(done["iteration"], done["seconds"]) < 1:
                row = _iterate(pool, scenarios, env, config, state, optimiser)
                done["seconds"] = row["seconds"] = time.monotonic() - started
                state.extras = _moments(state.model, optimiser)
                run.save(state, row)
                report(config.progress(done["iteration"], done["seconds"]), row)
            run.save_policy(state)  # in case the last run was killed between its two files
            return int(done["samples"])


def _iterate(
    pool: Pool,
    scenarios: list[Scenario],
    env: EnvConfig,
    config: TrainConfig,
    state: Checkpoint,
    optimiser: torch.optim.Optimizer,
) -> dict[str, float]:
    """Collect and update once. Moves ``state`` on, and returns the row for the curves."""
    began, done = time.monotonic(), state.training
    rng = np.random.default_rng([config.seed, done["iteration"]])
    imitate = done["iteration"] < config.imitation
    episodes = plan_episodes(scenarios, env, config, rng)
    if state.model.config.standardise and not done["iteration"]:
        one_each = {episode.scenario.name: episode for episode in episodes}
        _fit_inputs(state.model, _collect_all(pool, state.model, one_each.values(), config, False))
    rollouts = _collect_all(pool, state.model, episodes, config, imitate)
    progress = config.progress(done["iteration"], done["seconds"])
    rate = config.learning_rate * (1 - progress * (1 - config.final_rate))
    optimiser.param_groups[0]["lr"] = rate
    losses = update(state.model, optimiser, rollouts, config, imitate, rng)
    rewards = np.concatenate([rollout.rewards for rollout in rollouts])
    done["iteration"] += 1
    done["samples"] += rewards.size
    return {
        "iteration": done["iteration"],
        "samples": done["samples"],
        "samples_per_s": rewards.size / (time.monotonic() - began),
        "reward": float(rewards.mean()),
        "delay_s": float(np.mean([rollout.delay for rollout in rollouts])),
        "learning_rate": rate,
        "lost_rollouts": len(episodes) - len(rollouts),
        **losses,
    }


def _fit_inputs(model: Model, rollouts: list[Rollout]) -> None:
    gnn = model.critic if isinstance(model, UsersModel) else model
    for scale, name in (gnn.scale_lanes, "lane_groups"), (gnn.scale_movements, "movements"):
        scale.fit(torch.from_numpy(np.concatenate([getattr(r, name) for r in rollouts])).flatten(0, 1))


def _collect_all(
    pool: Pool, model: Model, episodes: Iterable[Episode], config: TrainConfig, imitate: bool
) -> list[Rollout]:
    """A crash of SUMO or of a worker costs one rollout, unless it is the fate of all."""
    model = deepcopy(model).cpu().eval()
    jobs = [Job(episode, model, config.horizon, imitate) for episode in episodes]
    outcomes = [future for _, future in sorted(pool.run(collect, jobs), key=lambda done: done[0])]
    kept = [future for future in outcomes if not isinstance(future.exception(), SimulationError)]
    return [future.result() for future in kept or outcomes]


def _fresh_state(
    scenario: Scenario, env: EnvConfig, config: TrainConfig, module: torch.nn.Module | None
) -> Checkpoint:
    with SignalEnv(scenario, config=env) as probe:
        spaces: Any = probe.observation_space
        model = ModelConfig(
            lane_features=spaces["lane_groups"].shape[1],
            movement_features=spaces["movements"].shape[1],
            width=config.width,
            blocks=config.blocks,
            scores=1 if env.phases == "protected" and not config.vary_rules else 2,
            residual=config.residual,
            junction_mean=config.junction_mean,
            standardise=config.standardise,
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        progress = {"iteration": 0, "samples": 0, "seconds": 0.0}
        return Checkpoint(build_model(model, module), probe.graph.features, progress)


def _settings(
    nets: Sequence[str | os.PathLike[str]], routes: str | None, env: EnvConfig, config: TrainConfig
) -> dict[str, Any]:
    """As they come back from JSON. A user's function is recorded by its name."""
    settings = {"nets": [os.fspath(net) for net in nets], "routes": routes, **asdict(config)}
    settings |= {item.name: getattr(env, item.name) for item in fields(env)}
    text = json.dumps(settings, default=lambda f: getattr(f, "__name__", type(f).__name__))
    return dict(json.loads(text, parse_constant=str))


def _check_same(before: dict[str, Any], now: dict[str, Any], out: object) -> None:
    for name in sorted(before.keys() - {"minutes", "iterations"}):
        if before[name] != now.get(name):
            raise InputError(
                f"{out} holds a run with other settings ({name} was {str(before[name])[:80]}): "
                "repeat its command to carry on, or choose a new folder"
            )


def _device(name: str) -> str:
    if name == "auto":
        best = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        return str(best or "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device '{name}': {str(error).splitlines()[0]}") from None
    return name


def _optimiser(state: Checkpoint, device: str) -> torch.optim.Optimizer:
    state.model.to(device)
    optimiser = torch.optim.Adam(state.model.parameters(), fused=True)
    parameters = dict(state.model.named_parameters())
    for key, tensor in state.extras.items():
        name, _, moment = key.partition("/")
        optimiser.state[parameters[name]][moment] = tensor.to(device)
    return optimiser


def _moments(model: Model, optimiser: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    return {
        f"{name}/{moment}": tensor
        for name, parameter in model.named_parameters()
        for moment, tensor in optimiser.state.get(parameter, {}).items()
    }
