"""The model's matrix products, by the faster of torch's two libraries."""

import torch
from torch import Tensor
from torch.nn import functional

_MANY_ROWS = 1000  # below this, oneDNN takes longer to start than it saves


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's ``linear`` on [nodes, B, features].

    On a CPU that goes to MKL, which leaves AMD's AVX-512 unused. oneDNN does not, and torch sends
    it a 1 × 1 convolution, if that is dilated. Updates reach it anyway, through bfloat16.
    """
    if torch.is_grad_enabled():
        # Given the bias, torch returns a view. Changing that in place costs copies on the way back.
        mapped = functional.linear(values, weight)
        return mapped if bias is None else mapped.add_(bias.to(mapped.dtype))
    if values.shape[0] < _MANY_ROWS or not values.is_cpu:
        return functional.linear(values, weight, bias)
    image = values.reshape(1, 1, -1, values.shape[-1]).permute(0, 3, 1, 2)  # channels last
    mapped = torch.conv2d(image, weight[..., None, None], bias, dilation=2)
    return mapped.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


class Linear(torch.nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)
