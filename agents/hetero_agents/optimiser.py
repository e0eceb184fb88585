"""The gradient step: Muon for the weight matrices, and Adam for the rest.

Both are functions here, since torch's optimiser classes import its compiler, which takes seconds.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hetero_agents.muon import muon

_MUON_RATE = 2.5  # times Adam's: its steps move the policy less for their size
_MUON_DECAY = 0.05  # its steps never shrink, so the weights would grow without end
_HEAD = 2  # rows; a matrix that gives only the scores or a value has no directions to even out


class Optimiser:
    """Muon steps equally far in every direction of a matrix, and so learns from fewer samples.

    ``moments`` are by "parameter/moment", and given for a run that carries on.
    """

    def __init__(self, model: nn.Module, use_muon: bool, moments: dict[str, Tensor]) -> None:
        self.rate = 1e-3  # Adam's
        self._named: dict[str, Tensor] = dict(model.named_parameters())
        self._matrices = {
            n for n, p in self._named.items() if use_muon and p.ndim == 2 and min(p.shape) > _HEAD
        }
        self.moments = {
            key: moment.to(self._named[key.partition("/")[0]].device)
            for key, moment in moments.items()
        }

    @torch.no_grad()
    def step(self) -> None:
        """A parameter without a gradient stays as it is."""
        gradients = {n: p.grad for n, p in self._named.items() if p.grad is not None}
        matrices = {n: self._named[n] for n in gradients if n in self._matrices}
        others = {n: self._named[n] for n in gradients if n not in self._matrices}
        muon(
            list(matrices.values()),
            [gradients[name] for name in matrices],
            self._moment("momentum_buffer", matrices),
            self.rate * _MUON_RATE,
            _MUON_DECAY,
        )
        adam(
            list(others.values()),
            [gradients[name] for name in others],
            self._moment("exp_avg", others),
            self._moment("exp_avg_sq", others),
            [],
            self._moment("step", {name: p.new_zeros(()) for name, p in others.items()}),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _moment(self, kind: str, like: dict[str, Tensor]) -> list[Tensor]:
        """Each starts as zeros."""
        keyed = {f"{name}/{kind}": tensor for name, tensor in like.items()}
        self.moments |= {k: torch.zeros_like(t) for k, t in keyed.items() if k not in self.moments}
        return [self.moments[key] for key in keyed]
