"""A minibatch's gradient, as the sum of passes over its parts that run side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetero_agents.devices import one_thread
from hetero_agents.heap import keep_freed_blocks
from hetero_agents.model import Model, UsersModel
from hetero_agents.topology import Indices

type Terms = dict[str, Tensor]  # they add up over the parts; "loss" is the one to descend
_MOST_SAMPLES = 1024  # a pass over many more leaves the cache, and takes longer for each
_FEWEST_SAMPLES = 256  # a pass over fewer spends too much of its time in Python


@dataclass(frozen=True)
class Passes:
    model: nn.Module
    count: int
    run: Callable[..., Iterator[Any]] = map

    def backward(self, terms_of: Callable[[Indices], Terms], times: Indices) -> dict[str, float]:
        """Set the model's gradients, and return the terms. Sums keep their order in every run."""
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        parts = np.array_split(times, min(self.count, len(times)))
        terms, gradients = zip(*self.run(partial(_one_pass, terms_of, weights), parts))
        for weight, *shares in zip(weights, *gradients):
            used = [share for share in shares if share is not None]
            weight.grad = sum(used, torch.zeros_like(weight)) if used else None
        return {name: sum(part[name].item() for part in terms) for name in terms[0]}


@contextmanager
def passes(model: Model, junctions: int, snapshots: int) -> Iterator[Passes]:
    """For minibatches of about so many ``snapshots``.

    On a CPU, as many threads as torch would use take whole passes, and so seldom have to wait.
    Torch's own threads remain where there are too few snapshots to share out, and for a user's
    module, which may hold state or draw random numbers.
    """
    keep_freed_blocks()
    count = max(1, junctions * snapshots // _MOST_SAMPLES)
    threads = min(torch.get_num_threads(), max(1, junctions * snapshots // _FEWEST_SAMPLES))
    if next(model.parameters()).device.type != "cpu":
        yield Passes(model, 1)
    elif snapshots < threads or isinstance(model, UsersModel):
        yield Passes(model, count)
    else:
        with one_thread(), ThreadPoolExecutor(threads, "pass", torch.set_num_threads, (1,)) as pool:
            yield Passes(model, threads * -(-count // threads), pool.map)


def _one_pass(
    terms_of: Callable[[Indices], Terms], weights: list[nn.Parameter], times: Indices
) -> tuple[Terms, tuple[Tensor | None, ...]]:
    terms = terms_of(times)
    return terms, torch.autograd.grad(terms.pop("loss"), weights, allow_unused=True)
