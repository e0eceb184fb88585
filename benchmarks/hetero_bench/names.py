"""What the names of agents and networks on the command line stand for."""

import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import hetero_agents
from hetero_agents import (
    AdvancedMaxPressure,
    Agent,
    Anticipatory,
    FixedTime,
    MaxPressure,
    PaperFixedTime,
    PaperMaxPressure,
    PaperQueue,
    Queue,
    RandomAgent,
    checkpoint_file,
)
from hetero_tsc import REFERENCES, Attachment, InputError, unknown

_BASELINES: dict[str, Callable[[], Agent]] = {
    "fixed-time": FixedTime,
    "queue": Queue,
    "max-pressure": MaxPressure,
    "advanced-mp": AdvancedMaxPressure,
    "anticipatory": Anticipatory,
}
_PAPER_BASELINES: dict[str, Callable[[], Agent]] = {
    "fixed-time": PaperFixedTime,
    "queue": PaperQueue,
    "max-pressure": PaperMaxPressure,
}
_MAX_NETS = 10_000
AGENTS = (*REFERENCES, "random", *_BASELINES, "pretrained")


def make_agent(
    given: str,
    seed: int = 0,
    sample: bool = False,
    preset: str = "default",
    source: Attachment | None = None,
) -> Agent:
    """A baseline, ``pretrained``, the path of a checkpoint or run, or ``module:Class``.

    ``source`` is its ``source_of``, which on another machine stands in for what the name points to.
    """
    name, variant = split_variant(given)
    if name in _PAPER_BASELINES and (variant or preset) == "paper":
        return _PAPER_BASELINES[name]()
    if name in _BASELINES:
        return _BASELINES[name]()
    if name == "random":
        return RandomAgent(seed)
    if found := _as_class(name):
        return _users_agent(found[1], found[2], source)
    if source or name == "pretrained" or Path(name).expanduser().exists():
        weights = source.path if source else name
        return hetero_agents.load_policy(weights, sample or variant == "sample", seed)
    if "/" in name or name.endswith(".safetensors"):
        raise InputError(f"there is no checkpoint at {name}")
    raise unknown("agent", given, AGENTS)


def source_of(given: str) -> Attachment | None:
    """An agent's weights, or the module or package that holds a user's class."""
    name, _ = split_variant(given)
    if name in AGENTS[:-1]:
        return None
    path = checkpoint_file(name)
    if found := _as_class(name):
        with suppress(ValueError):  # a script's __main__ has no spec
            if spec := find_spec(found[1].partition(".")[0]):
                path = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or name))
    return Attachment(path) if path.exists() else None


def split_variant(given: str) -> tuple[str, str]:
    """``NAME@sample`` is a policy that samples; ``@paper`` or ``@default``, a baseline's form."""
    name, _, variant = given.rpartition("@")
    is_form = variant in ("paper", "default") and name in _PAPER_BASELINES
    is_mode = variant == "sample" and name not in ("", *AGENTS[:-1])
    return (name, variant) if is_form or is_mode else (given, "")


def check_agent(name: str) -> None:
    """Raise now what a run would raise later."""
    if name not in REFERENCES:
        make_agent(name)


def expand_nets(nets: Iterable[str]) -> list[str]:
    """``random:0-99`` stands for a hundred generated networks, and ``grid:4x4:0-4`` for five."""
    expanded = []
    for net in nets:
        if found := re.fullmatch(r"([a-z]+|grid:\w+):(\d+)-(\d+)", net):
            first, last = int(found[2]), int(found[3])
            if not 0 <= last - first < _MAX_NETS:
                raise InputError(f"{net} must stand for 1 to {_MAX_NETS:,} networks")
            expanded += [f"{found[1]}:{seed}" for seed in range(first, last + 1)]
        else:
            expanded.append(net)
    return expanded


def _as_class(name: str) -> re.Match[str] | None:
    """The two parts of ``module:Class``, unless a file has that name."""
    return None if Path(name).exists() else re.fullmatch(r"(\w[\w.]*):(\w+)", name)


def _users_agent(module: str, attribute: str, source: Attachment | None) -> Agent:
    if source and str(source.path.parent) not in sys.path:
        sys.path.append(str(source.path.parent))
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load agent {module}:{attribute}: {error}") from None
    if not isinstance(agent := kind(), Agent):
        raise InputError(f"{module}:{attribute} is no Agent: it needs methods reset and act")
    return agent
