"""Muon (Jordan et al., 2024), with steps as large as Adam's (Liu et al., 2025).

torch's own computes in bfloat16, one matrix at a time. A processor that has to emulate that spends
a third of each update there.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_ADAMS_RMS = 0.2
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # they take singular values to about 0.7 to 1.2


def muon(
    matrices: Sequence[Tensor],
    gradients: Sequence[Tensor],
    momenta: Sequence[Tensor],
    rate: float,
    weight_decay: float,
) -> None:
    """Step along the Nesterov momentum of each matrix, with its singular values evened out."""
    by_shape = defaultdict(list)
    for matrix, gradient, momentum in zip(matrices, gradients, momenta):
        nesterov = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        by_shape[matrix.shape].append((matrix, nesterov))
    for shape, pairs in by_shape.items():
        alike, directions = zip(*pairs)
        for matrix, direction in zip(alike, _evened(torch.stack(directions))):
            matrix.mul_(1 - rate * weight_decay)
            matrix.sub_(direction, alpha=rate * _ADAMS_RMS * max(shape) ** 0.5)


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
