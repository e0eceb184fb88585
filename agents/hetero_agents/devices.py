"""Where the learner runs."""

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
