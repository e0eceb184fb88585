"""A network with its demand, ready to run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from hetero_phasegen import Net
from hetero_tsc.scratch import Scratch

GENERATED_DEMAND = "the demand is generated, not measured"
GUESSED_PROGRAMS = "the own programs are netconvert's guesses, not a real plan"


class Demand(Protocol):
    """Traffic that is drawn anew for each episode."""

    def write(
        self, path: Path, rng: np.random.Generator, begin: float, end: float, scale: float
    ) -> None: ...


@dataclass(frozen=True, eq=False)
class Scenario:
    """It can be pickled, and its files last for as long as the original object does."""

    name: str
    net: Net
    net_file: Path
    scratch: Scratch
    routes: tuple[Path, ...] = ()
    additionals: tuple[Path, ...] = ()
    timetables: frozenset[Path] = frozenset()  # the additionals that switch programs by time
    demand: Demand | None = None
    begin: float = 0.0  # s
    end: float = 3600.0  # s
    step_length: float = 1.0  # s
    options: dict[str, str] = field(default_factory=dict)  # the rest of the user's config
    goals: tuple[str, ...] = ()  # edges on which trips end
    notes: tuple[str, ...] = ()  # what any report on it must say
