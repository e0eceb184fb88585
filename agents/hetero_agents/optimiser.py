"""The gradient step: Muon for the weight matrices, and Adam for the rest."""

import torch
from torch import Tensor, nn

from hetero_agents.muon import Muon

_MUON_RATE = 2.5  # times Adam's: its steps move the policy less for their size
_MUON_DECAY = 0.05  # its steps never shrink, so the weights would grow without end
_HEAD = 2  # rows; a matrix that gives only the scores or a value has no directions to even out


class Optimiser:
    """Muon steps equally far in every direction of a matrix, and so learns from fewer samples.

    ``moments`` are those of a run that carries on, by "parameter/moment".
    """

    def __init__(self, model: nn.Module, muon: bool, moments: dict[str, Tensor]) -> None:
        self._named = named = dict(model.named_parameters())
        matrices = {n for n, p in named.items() if muon and p.ndim == 2 and min(p.shape) > _HEAD}
        adam = torch.optim.Adam([p for n, p in named.items() if n not in matrices], fused=True)
        self._rates: dict[torch.optim.Optimizer, float] = {adam: 1.0}
        self._owners: dict[str, torch.optim.Optimizer] = dict.fromkeys(named, adam)
        if matrices:
            other = Muon([p for n, p in named.items() if n in matrices], _MUON_DECAY)
            self._rates[other] = _MUON_RATE
            self._owners |= dict.fromkeys(matrices, other)
        for key, tensor in moments.items():
            name, _, moment = key.partition("/")
            self._owners[name].state[named[name]][moment] = tensor.to(named[name].device)

    def set_rate(self, rate: float) -> None:
        for optimiser, factor in self._rates.items():
            optimiser.param_groups[0]["lr"] = rate * factor

    def zero_grad(self) -> None:
        for optimiser in self._rates:
            optimiser.zero_grad()

    def step(self) -> None:
        for optimiser in self._rates:
            optimiser.step()

    def moments(self) -> dict[str, Tensor]:
        return {
            f"{name}/{moment}": tensor
            for name, parameter in self._named.items()
            for moment, tensor in self._owners[name].state.get(parameter, {}).items()
        }
