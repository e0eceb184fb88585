"""A light's own signal program: its green phases and its clearance times."""

from dataclasses import dataclass
from itertools import product
from statistics import median

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen.files import Element, seconds

RED, YIELDING, PROTECTED = 0, 1, 2
# A signal that is off (`o`, `O`) lets traffic go as `g` and `G` do. `s`, right on red, is red.
_RANKS = {"g": YIELDING, "o": YIELDING, "G": PROTECTED, "O": PROTECTED}
_SHORTEST_OWN_GREEN_S = 10.0  # a shorter stage that starts nothing only clears the one before


@dataclass(frozen=True)
class Stage:
    """One ``<phase>`` of a program, transitions included."""

    state: str
    duration: float  # s
    attributes: dict[str, str]

    @property
    def is_transition(self) -> bool:
        return any(signal in "yYu" for signal in self.state)


@dataclass(frozen=True)
class Program:
    """A ``<tlLogic>``."""

    kind: str
    offset: str
    stages: tuple[Stage, ...]
    parameters: dict[str, str]


def read_program(element: Element) -> Program:
    stages = tuple(
        Stage(phase.attrib["state"], seconds(phase.attrib["duration"]), dict(phase.attrib))
        for phase in element.iter("phase")
    )
    parameters = {p.get("key"): p.get("value", "") for p in element.iter("param")}
    return Program(element.get("type", "static"), element.get("offset", "0"), stages, parameters)


def ranks(state: str) -> NDArray[np.int8]:
    """RED, YIELDING or PROTECTED for each signal."""
    return np.array([_RANKS.get(signal, RED) for signal in state], np.int8)


def green_stages(program: Program) -> list[int]:
    """The stages that serve traffic, as opposed to yellows and clearances."""
    steady = [i for i, stage in enumerate(program.stages) if not stage.is_transition]
    found = []
    for before, index in zip(steady[-1:] + steady, steady):
        stage = program.stages[index]
        shown = ranks(stage.state)
        gains = (shown > ranks(program.stages[before].state)).any()
        if shown.any() and (gains or before == index or stage.duration >= _SHORTEST_OWN_GREEN_S):
            found.append(index)
    return found


def green_states(program: Program) -> list[str]:
    """The program's green phases, in order."""
    if program.kind == "NEMA":
        return _ring_pairs(program)
    return [program.stages[index].state for index in green_stages(program)]


def shown_states(program: Program) -> list[str]:
    """Every state that the program can show."""
    return _ring_pairs(program) if program.kind == "NEMA" else [s.state for s in program.stages]


def _ring_pairs(program: Program) -> list[str]:
    """A NEMA controller shows one stage of each ring, both on one side of the barrier."""

    def names(key: str) -> list[str]:
        return [name.strip() for name in program.parameters.get(key, "").split(",")]

    states = {stage.attributes.get("name"): stage.state for stage in program.stages}
    second = "barrier2Phases" if program.parameters.get("barrier2Phases") else "coordinatePhases"
    sides: list[list[list[str]]] = [[], []]
    for ring, *ends in zip((names("ring1"), names("ring2")), names(second), names("barrierPhases")):
        for side, end, other in zip(sides, ends, ends[::-1]):
            if end in ring and other in ring:
                start = ring.index(other) + 1
                turned = ring[start:] + ring[:start]
                side.append([states[n] for n in turned[: turned.index(end) + 1] if n in states])
    pairs = [
        "".join(max(signals, key=lambda s: _RANKS.get(s, RED)) for signals in zip(*pair))
        for side in sides
        for pair in product(*filter(None, side))
        if pair
    ]
    return list(dict.fromkeys(pairs)) or list(states.values())


def own_clearance(
    program: Program, vehicle_signals: list[int], foes: NDArray[np.bool_]
) -> tuple[float, float]:
    """The longest vehicle yellow, and the median gap from a yellow's end to a foe's green, in s.

    ``foes`` is [signals, signals]. A foe that goes from `g` to `G` counts as getting green.
    """
    if program.kind == "NEMA":
        yellows = [seconds(stage.attributes.get("yellow", "0")) for stage in program.stages]
        reds = [seconds(stage.attributes.get("red", "0")) for stage in program.stages]
        return max(yellows), median(reds)
    stages = program.stages * 2  # twice round, for what spans the cycle's end
    count = len(program.stages)
    shown = np.array([ranks(stage.state) for stage in stages])
    foe_starts = (shown > np.roll(shown, 1, axis=0)) @ foes  # [stages, signals]
    starts = np.cumsum([0.0] + [stage.duration for stage in stages])
    longest, gaps = 0.0, []
    for signal in vehicle_signals:
        yellow = [stage.state[signal] in "yY" for stage in stages]
        for first in range(count):
            if yellow[first] and not yellow[first - 1]:
                end = yellow.index(False, first)
                longest = max(longest, starts[end] - starts[first])
                following = np.flatnonzero(foe_starts[end:, signal])
                if len(following):
                    gaps.append(starts[end + following[0]] - starts[end])
    return float(longest), float(median(gaps)) if gaps else 0.0
