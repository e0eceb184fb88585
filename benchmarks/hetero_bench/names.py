"""From the name of an agent on the command line to the agent."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import hetero_agents
from hetero_agents import (
    AdvancedMaxPressure,
    Agent,
    Anticipatory,
    FixedTime,
    MaxPressure,
    Queue,
    RandomAgent,
)
from hetero_tsc import REFERENCES, InputError, unknown

_BASELINES: dict[str, Callable[[], Agent]] = {
    "fixed-time": FixedTime,
    "queue": Queue,
    "max-pressure": MaxPressure,
    "advanced-mp": AdvancedMaxPressure,
    "anticipatory": Anticipatory,
}
AGENTS = (*REFERENCES, "random", *_BASELINES, "pretrained")


def make_agent(name: str, seed: int = 0, sample: bool = False) -> Agent:
    """A baseline, ``pretrained``, the path of a checkpoint or run, or ``module:Class``."""
    if name in _BASELINES:
        return _BASELINES[name]()
    if name == "random":
        return RandomAgent(seed)
    if name == "pretrained" or Path(name).expanduser().exists():
        return hetero_agents.load_policy(name, sample, seed)
    if found := re.fullmatch(r"([\w.]+):(\w+)", name):
        return _users_agent(*found.groups())
    if "/" in name or name.endswith(".safetensors"):
        raise InputError(f"there is no checkpoint at {name}")
    raise unknown("agent", name, AGENTS)


def check_agent(name: str) -> None:
    """Raise now what a run would raise later."""
    if name not in REFERENCES:
        make_agent(name)


def _users_agent(module: str, attribute: str) -> Agent:
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load agent {module}:{attribute}: {error}") from None
    if not isinstance(agent := kind(), Agent):
        raise InputError(f"{module}:{attribute} is no Agent: it needs methods reset and act")
    return agent
