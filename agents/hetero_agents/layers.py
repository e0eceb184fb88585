"""The model's layers as plain functions of [nodes, B, features].

On a small network, calls to torch's modules would cost as much as their arithmetic.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_MANY_ROWS = 1000  # below this, oneDNN takes longer to start than it saves
_MANY_VALUES = 20_480  # up to this, torch convolves by a slow kernel of its own


class Affine(NamedTuple):
    """torch's ``linear``, by the faster of its two libraries.

    On a CPU that goes to MKL, which leaves AMD's AVX-512 unused. oneDNN does not, and torch sends
    it a 1 × 1 convolution, if that is dilated. Updates reach it anyway, through bfloat16.
    """

    weight: Tensor
    bias: Tensor | None = None

    @classmethod
    def of(cls, layer: Any) -> Affine:
        return cls(layer.weight, layer.bias)

    def __call__(self, values: Tensor) -> Tensor:
        weight, bias = self
        if torch.is_grad_enabled():
            # Given a bias, torch returns a view, and each change in place to a view costs copies.
            mapped = functional.linear(values, weight)
            return mapped if bias is None else mapped.add_(bias.to(mapped.dtype))
        if values.shape[0] < _MANY_ROWS or values.numel() <= _MANY_VALUES or not values.is_cpu:
            return functional.linear(values, weight, bias)
        image = values.reshape(1, 1, -1, values.shape[-1]).permute(0, 3, 1, 2)  # channels last
        mapped = torch.conv2d(image, weight[..., None, None], bias, dilation=2)
        return mapped.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


class Norm(NamedTuple):
    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: Any) -> Norm:
        return cls(layer.weight, layer.bias)

    def __call__(self, values: Tensor) -> Tensor:
        return torch.layer_norm(values, self.weight.shape, self.weight, self.bias)
