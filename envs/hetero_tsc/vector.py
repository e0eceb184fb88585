"""The vector view: copies of the Gymnasium env that step at the same time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from hetero_phasegen import InputError
from hetero_tsc.driver import as_scenario
from hetero_tsc.scenarios.load import PathLike, Routes
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.single import SignalEnv


class VectorSignalEnv(SyncVectorEnv):
    """``gym.make_vec("HeteroTSC-v0", num_envs=n, net=...)``.

    The first env runs in this process, while the others run in workers.
    """

    def __init__(
        self,
        num_envs: int,
        net: PathLike | Scenario,
        routes: Routes = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        if num_envs < 1 or settings.get("outputs"):
            raise InputError("a vector env needs num_envs of 1 or more, and takes no outputs")
        coverage = getattr(settings.get("config"), "coverage", settings.get("coverage"))
        make = partial(SignalEnv, as_scenario(net, routes, coverage), **settings)
        makers = [make] + [partial(make, worker=True)] * (num_envs - 1)
        super().__init__(makers, autoreset_mode=autoreset_mode)
        self._views = [env for env in self.envs if isinstance(env, SignalEnv)]
        self.graph = self._views[0].graph

    def step(self, actions: Any) -> Any:
        actions = np.asarray(actions)
        if actions.shape != self.action_space.shape:
            raise InputError(f"actions must have shape {self.action_space.shape}")
        resets = (self._autoreset_envs & (self.autoreset_mode == AutoresetMode.NEXT_STEP)).tolist()
        for index in range(1, self.num_envs):
            if not resets[index]:
                self._views[index].send(actions[index])
        if self._autoreset_envs.any() or self.autoreset_mode == AutoresetMode.SAME_STEP:
            return super().step(actions)
        # Gymnasium's own batching, which suits any space, would add a tenth to a small step.
        seen, rewards, ends, cuts, infos = zip(*map(SignalEnv.step, self._views, actions))
        self._env_obs, self._autoreset_envs = list(seen), np.array(cuts)
        has = {f"_{key}": np.ones(self.num_envs, bool) for key in infos[0]}
        return _batch(seen), np.array(rewards), np.array(ends), np.array(cuts), _batch(infos) | has


def _batch(dicts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {key: np.array([each[key] for each in dicts]) for key in dicts[0]}
