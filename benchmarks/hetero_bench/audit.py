"""Checks SUMO's own record of the signals, ``tls_states.xml``, against the signal rules."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
from lxml import etree

from hetero_tsc import ControlGraph, Junction

type History = list[tuple[float, str]]  # each state, from the time (s) at which it was first shown
_TOLERANCE_S = 1e-3


@dataclass(frozen=True)
class Violation:
    light: str
    time: float  # s
    rule: str


def audit_signals(tls_states: Path, graph: ControlGraph) -> list[Violation]:
    """Foes both `G`, greens cut short, and yellows or all-reds that are missing or too short."""
    histories = read_states(tls_states)
    return [
        Violation(junction.id, time, rule)
        for junction in graph.junctions
        for time, rule in _faults(junction, histories[junction.id], graph.min_green)
    ]


def read_states(tls_states: Path) -> dict[str, History]:
    histories: dict[str, History] = defaultdict(list)
    for _, record in etree.iterparse(tls_states, tag="tlsState"):
        history, state = histories[record.get("id")], record.get("state")
        if not history or history[-1][1] != state:
            history.append((float(record.get("time")), state))
        record.clear()
        while record.getprevious() is not None:
            del record.getparent()[0]
    return histories


def _faults(junction: Junction, history: History, min_green: float) -> Iterator[tuple[float, str]]:
    if not history:
        yield 0.0, "the light has no record"
    signals = np.array([link.signal for link in junction.light.links])
    foes = junction.light.foes & (signals[:, None] != signals)
    blocked_until = np.full(len(signals), -np.inf)  # by a foe's yellow and all-red
    before = np.full(len(signals), "r")
    for time, state in history:
        colours = np.array(list(state))[signals]
        if foes[colours == "G"][:, colours == "G"].any():
            yield time, "two foes are both G"
        blocked_until[foes[colours == "y"].any(axis=0)] = np.inf
        ended = foes[(before == "y") & (colours != "y")].any(axis=0)
        blocked_until[ended & ~foes[colours == "y"].any(axis=0)] = time + junction.all_red
        starts = np.isin(before, ("r", "y")) & np.isin(colours, ("G", "g"))
        if (blocked_until[starts] > time + _TOLERANCE_S).any():
            yield time, "a green begins before a foe's yellow and all-red are over"
        before = colours
    for signal in set(signals.tolist()):
        shown = groupby(((time, state[signal]) for time, state in history), key=itemgetter(1))
        spans = [(next(group)[0], colour) for colour, group in shown]
        yield from _sequence_faults(spans, junction.yellow, min_green)


def _sequence_faults(
    spans: History, yellow: float, min_green: float
) -> Iterator[tuple[float, str]]:
    green_since = None
    for (start, colour), (end, following) in pairwise(spans):
        if colour == "y" and end - start < yellow - _TOLERANCE_S:
            yield end, "a yellow is too short"
        if colour in "Gg":
            green_since = start if green_since is None else green_since
            if following not in "Gy":
                yield end, "a green ends without yellow"
            if following not in "Gg":
                if end - green_since < min_green - _TOLERANCE_S:
                    yield end, "a green is too short"
                green_since = None
