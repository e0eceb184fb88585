"""Controllers for hetero-tsc: baselines, the GNN policy, and its training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hetero_agents.agent import Agent, GymAdapter, JointAgent
from hetero_agents.blind import FixedTime, RandomAgent
from hetero_agents.config import TrainConfig
from hetero_agents.incidence import Incidence
from hetero_agents.paper import PaperFixedTime, PaperMaxPressure, PaperQueue
from hetero_agents.places import checkpoint_file
from hetero_agents.rules import AdvancedMaxPressure, Anticipatory, MaxPressure, Queue, ScoringAgent

if TYPE_CHECKING:
    from hetero_agents.policy import Policy, load_policy
    from hetero_agents.training import train

__all__ = [
    "AdvancedMaxPressure",
    "Agent",
    "Anticipatory",
    "FixedTime",
    "GymAdapter",
    "Incidence",
    "JointAgent",
    "MaxPressure",
    "PaperFixedTime",
    "PaperMaxPressure",
    "PaperQueue",
    "Policy",
    "Queue",
    "RandomAgent",
    "ScoringAgent",
    "TrainConfig",
    "checkpoint_file",
    "load_policy",
    "train",
]
_NEED_TORCH = {"Policy": "policy", "load_policy": "policy", "train": "training"}


def __getattr__(name: str) -> Any:
    """torch takes seconds to load, so only those who use it wait for it."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
