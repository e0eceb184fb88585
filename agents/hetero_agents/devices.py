"""Where torch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hetero_tsc import InputError


def find_device(name: str) -> str:
    if name == "auto":
        best = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        return str(best or "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device '{name}': {str(error).splitlines()[0]}") from None
    return name


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """CUDA sums a node's neighbours in any order, so one seed would not give one run.

    A user's module with an operation that cannot be repeated gets torch's warning, and runs.
    """
    if torch.device(device).type != "cuda":  # setting the mode imports torch's compiler
        yield
        return
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(max(before, 1))
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


@contextmanager
def one_thread() -> Iterator[None]:
    """torch's threads spin while they wait for each other, as they do at every operation.

    On our small tensors they gain little, and on shared cores they take many times as long.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
