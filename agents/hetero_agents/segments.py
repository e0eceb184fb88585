"""Reductions over the first axis by group: torch-scatter's if it is installed, else torch's."""

from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor

scatter = import_module("torch_scatter") if find_spec("torch_scatter") else None


def segment_sum(values: Tensor, index: Tensor, size: int) -> Tensor:
    """Row i is the sum of the rows of ``values`` whose ``index`` is i; 0 if there are none."""
    if scatter:
        summed: Tensor = scatter.scatter_sum(values, index, dim=0, dim_size=size)
        return summed
    return values.new_zeros(size, *values.shape[1:]).index_add_(0, index, values)


def segment_max(values: Tensor, index: Tensor, size: int) -> Tensor:
    """As ``segment_sum``, with the largest in place of the sum."""
    if scatter:
        largest: Tensor = scatter.scatter_max(values, index, dim=0, dim_size=size)[0]
        return largest
    spread = index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    empty = values.new_zeros(size, *values.shape[1:])
    return empty.scatter_reduce_(0, spread, values, "amax", include_self=False)


def segment_log_softmax(values: Tensor, index: Tensor, size: int) -> Tensor:
    shifted = values - segment_max(values.detach(), index, size).index_select(0, index)
    return shifted - torch.log(segment_sum(shifted.exp(), index, size)).index_select(0, index)


class Bags:
    """Sums of chosen rows, in one pass that copies none. ``index`` is sorted: each row's bag."""

    def __init__(
        self, rows: Tensor, index: Tensor, size: int, weights: Tensor | None = None
    ) -> None:
        self._rows, self._weights = rows, weights
        self._starts = torch.searchsorted(index, torch.arange(size, device=index.device))

    def sum(self, values: Tensor) -> Tensor:
        """[N, B, F] to [size, B, F]."""
        weights = None if self._weights is None else self._weights.to(values.dtype)
        # torch's fast kernel only sums, and its wrapper in `functional` only adds checks.
        sums = torch.embedding_bag(
            values.flatten(1), self._rows, self._starts, per_sample_weights=weights
        )[0]
        return sums.view(len(sums), *values.shape[1:])
