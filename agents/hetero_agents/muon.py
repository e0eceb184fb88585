"""Muon (Jordan et al., 2024), with steps as large as Adam's (Liu et al., 2025).

torch's own computes in bfloat16, one matrix at a time. A processor that has to emulate that spends
a third of each update there.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_ADAMS_RMS = 0.2
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # they take singular values to about 0.7 to 1.2


class Muon(torch.optim.Optimizer):
    """Steps along the Nesterov momentum of each matrix, with its singular values evened out."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            directions = _evened(torch.stack([self._momentum(matrix) for matrix in matrices]))
            for matrix, direction in zip(matrices, directions):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * _ADAMS_RMS * max(shape) ** 0.5)

    def _momentum(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
        return matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


def _evened(matrices: Tensor) -> Tensor:
    """[N, rows, columns]. Each round maps every singular value σ to aσ + bσ³ + cσ⁵."""
    if matrices.shape[1] > matrices.shape[2]:
        return _evened(matrices.mT).mT
    a, b, c = _QUINTIC
    x: Tensor = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    for _ in range(_ROUNDS):
        square = x @ x.mT
        x = x.baddbmm(square.baddbmm(square, square, beta=b, alpha=c), x, beta=a)
    return x
