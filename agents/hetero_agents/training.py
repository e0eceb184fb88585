"""The training loop: collect on all cores, update, save, and again."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from hetero_agents.checkpoint import Checkpoint
from hetero_agents.config import TrainConfig
from hetero_agents.devices import find_device, repeatable
from hetero_agents.episodes import Episode, plan_episodes
from hetero_agents.model import Model, UsersModel
from hetero_agents.optimiser import Optimiser
from hetero_agents.ppo import update
from hetero_agents.rollout import Job, Rollout, collect
from hetero_agents.run_folder import RunFolder, check_usable, open_run
from hetero_agents.state import first_state, record_settings, with_stored_defaults
from hetero_agents.validation import is_better, plan_validation, validate
from hetero_tsc import (
    EnvConfig,
    Executor,
    Pool,
    Scenario,
    SimulationError,
    cores,
    executor,
    load_scenarios,
)

type Report = Callable[[float, dict[str, float]], None]
_FINE_RATE = 0.3  # of the learning rate, for weights that are good already
_BETWEEN_VALIDATIONS = 4.0  # training time, as a multiple of one validation's


def train(
    nets: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    config: TrainConfig | None = None,
    env: EnvConfig | None = None,
    *,
    module: torch.nn.Module | None = None,
    routes: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "auto",
    report: Report = lambda progress, row: None,
) -> int:
    """Train on ``nets`` into the folder ``out``, or carry on with the run that is there.

    ``module`` scores the movements in place of our GNN; see ``UsersModel``.
    ``ray`` is the address of a cluster for the rollouts.
    ``report`` gets the share of the budget spent and the curves' new row after each iteration.
    Returns the number of samples that the run has seen in all.
    """
    started, config, env = time.monotonic(), config or TrainConfig(), env or EnvConfig()
    device = find_device(device)
    check_usable(Path(out))
    with Pool(workers or cores()) as local, executor(ray, local) as pool:
        loaded = dict(load_scenarios(local, nets, routes, env.coverage))
        scenarios = [loaded[number] for number in range(len(nets))]
        fresh = first_state(scenarios[0], env, config, module)
        with open_run(Path(out), module) as run:
            state = run.state or fresh
            env, config = with_stored_defaults(env, state), with_stored_defaults(config, state)
            record_settings(state, nets, routes, env, config, out)
            started -= state.training["seconds"]
            optimiser = Optimiser(state.model.to(device), config.muon, state.extras)
            with repeatable(device):
                _Training(pool, scenarios, env, config, state, optimiser, run, started).go(report)
            return int(state.training["samples"])


@dataclass
class _Training:
    pool: Executor
    scenarios: list[Scenario]
    env: EnvConfig
    config: TrainConfig
    state: Checkpoint
    optimiser: Optimiser
    run: RunFolder
    started: float  # when it would have begun, had it never stopped

    def go(self, report: Report) -> None:
        """The policy in the folder is the latest, or when fine-tuning, the best."""
        done, keeps_best = self.state.training, self.config.init and self.config.keep_best
        if keeps_best and "validation" not in done:
            self._begin_validation()
        while self._progress() < 1:
            row = self._iterate()
            done["seconds"] = time.monotonic() - self.started
            if keeps_best and self._is_validation_due():
                row |= self._validate()
            row["seconds"] = done["seconds"]
            self.state.extras = self.optimiser.moments
            self.run.save(self.state, row)
            if not keeps_best:
                self.run.save_policy(self.state)
            report(self._progress(), row)
        if not keeps_best:  # in case the last run was killed between its two files
            self.run.save_policy(self.state)

    def _progress(self) -> float:
        """Time for a last validation is kept back."""
        done = self.state.training
        reserve = done["validation"]["cost_s"] if "validation" in done else 0.0
        return self.config.progress(done["iteration"], done["seconds"] + reserve)

    def _iterate(self) -> dict[str, float]:
        """Collect and update once. Moves the state on, and returns the row for the curves."""
        began, done, config = time.monotonic(), self.state.training, self.config
        rng = np.random.default_rng([config.seed, done["iteration"]])
        imitate = done["iteration"] < config.imitation and not config.init
        episodes = plan_episodes(self.scenarios, self.env, config, rng)
        if self.state.model.config.standardise and not (done["iteration"] or config.init):
            one_each = {episode.scenario.name: episode for episode in episodes}
            _fit_inputs(self.state.model, self._collect(one_each.values(), False))
        rollouts = self._collect(episodes, imitate)
        rate = config.learning_rate * (1 - self._progress() * (1 - config.final_rate))
        self.optimiser.rate = rate * (_FINE_RATE if config.init else 1)
        losses = update(self.state.model, self.optimiser, rollouts, config, imitate, rng)
        sizes = [rollout.actions.size for rollout in rollouts]
        done["iteration"] += 1
        done["samples"] += sum(sizes)
        return {
            "iteration": done["iteration"],
            "samples": done["samples"],
            "samples_per_s": sum(sizes) / (time.monotonic() - began),
            "reward": float(np.average([rollout.reward for rollout in rollouts], weights=sizes)),
            "delay_s": float(np.mean([rollout.delay for rollout in rollouts])),
            "learning_rate": self.optimiser.rate,
            "lost_rollouts": len(episodes) - len(rollouts),
            **losses,
        }

    def _collect(self, episodes: Iterable[Episode], imitate: bool) -> list[Rollout]:
        """A crash of SUMO or of a worker costs one rollout, unless it is the fate of all."""
        model = self._frozen()
        jobs = [Job(episode, model, self.config, imitate) for episode in episodes]
        outcomes = [future for _, future in sorted(self.pool.run(collect, jobs))]
        kept = [done for done in outcomes if not isinstance(done.exception(), SimulationError)]
        return [future.result() for future in kept or outcomes]

    def _frozen(self) -> Model:
        return deepcopy(self.state.model).cpu().eval()

    def _delays(self) -> list[float] | None:
        episodes = plan_validation(self.scenarios, self.env, self.config.validation_seeds)
        return validate(self.pool, self._frozen(), episodes)

    def _begin_validation(self) -> None:
        self.run.save_state(self.state)
        self.run.save_policy(self.state)
        began, done = time.monotonic(), self.state.training
        if not (delays := self._delays()):
            raise SimulationError("SUMO or a worker died while it ran the first weights")
        done["seconds"] = time.monotonic() - self.started
        times = {"cost_s": time.monotonic() - began, "last_s": done["seconds"]}
        done["validation"] = {"start": delays, "best": delays, "iteration": 0, **times}
        self.run.save_state(self.state)
        self.run.save_policy(self.state)

    def _is_validation_due(self) -> bool:
        done, record = self.state.training, self.state.training["validation"]
        waited = done["seconds"] - record["last_s"]
        return bool(self._progress() >= 1 or waited >= _BETWEEN_VALIDATIONS * record["cost_s"])

    def _validate(self) -> dict[str, float]:
        done, record = self.state.training, self.state.training["validation"]
        delays = self._delays()
        record["last_s"] = done["seconds"] = time.monotonic() - self.started
        if delays and is_better(delays, record["best"], record["start"]):
            record.update(best=delays, iteration=done["iteration"])
            self.run.save_policy(self.state)
        return {"validation_delay_s": float(np.mean(delays))} if delays else {}


def _fit_inputs(model: Model, rollouts: list[Rollout]) -> None:
    gnn = model.critic if isinstance(model, UsersModel) else model
    for scale, name in (gnn.scale_lanes, "lane_groups"), (gnn.scale_movements, "movements"):
        seen = np.concatenate([getattr(rollout, name) for rollout in rollouts])
        scale.fit(torch.from_numpy(seen).flatten(0, 1))
