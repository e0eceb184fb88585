"""The vector view: copies of the Gymnasium env that step at the same time."""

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
        resets = self._autoreset_envs & (self.autoreset_mode == AutoresetMode.NEXT_STEP)
        for env, action, will_reset in zip(self._views, actions, resets):
            if not will_reset:
                env.send(action)
        return super().step(actions)
