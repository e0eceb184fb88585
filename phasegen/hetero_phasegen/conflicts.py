"""Which links of a light must, may and may not be green together. Matrices are [links, links]."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen.net import CROSSING, Light
from hetero_phasegen.programs import PROTECTED, YIELDING, ranks, shown_states

type Flags = NDArray[np.bool_]


def link_ranks(light: Light, states: list[str]) -> NDArray[np.int8]:
    """[states, links]: RED, YIELDING or PROTECTED."""
    by_signal = np.array([ranks(state) for state in states], np.int8).reshape(-1, light.signals)
    return by_signal[:, [link.signal for link in light.links]]


def open_links(light: Light) -> Flags:
    """[links]: those that the own program ever lets go. The others stay red."""
    states = [state.replace("s", "g") for state in shown_states(light.program)]
    return np.asarray(link_ranks(light, states).any(axis=0))


def atomic_groups(light: Light) -> Flags:
    """[groups, links]: open links that share a lane, a signal, or an edge and a target lane."""
    is_open = open_links(light)
    tied = (
        _same(link.lane for link in light.links)
        | _as_one_signal(light)
        | _same((_approach(light, i), link.to_lane) for i, link in enumerate(light.links))
    ) & np.outer(is_open, is_open)
    while ((wider := tied @ tied) != tied).any():
        tied = wider
    return np.unique(tied[is_open], axis=0)[::-1]


def conflicts(light: Light) -> Flags:
    """The paper's conflicts: foes, and links that enter one edge from different edges.

    To those come the two ends of a two-way lane, if the own program never opens both.
    """
    return (light.foes | _merges(light) | _opposed(light)) & ~_exempt(light)


def licences(light: Light) -> Flags:
    """The conflicts that the own program allows, and that SUMO's drivers can resolve."""
    own = _own_ranks(light)
    green = own > 0
    one_gives_way = light.yields & ~light.yields.T & ~light.unseen
    yielding = ((own == YIELDING).T @ green) & one_gives_way
    merging = (green.T @ green) & _merges(light) & ~light.foes
    return np.asarray(yielding | yielding.T | merging)


def has_yield_cycle(light: Light, green: Flags) -> bool:
    """Whether the green links could all wait for each other."""
    waits = (light.yields & ~light.yields.T)[green][:, green]
    while len(waits):
        blocked = waits.any(axis=1)
        if blocked.all():
            return True
        waits = waits[blocked][:, blocked]
    return False


def state_of(light: Light, green: Flags) -> str:
    """The state string that serves ``green`` [links], with `G` only where nothing is in the way."""
    contested = light.yields | (light.foes & ~light.yields.T)
    gives_way = contested[:, green].any(axis=1)
    if light.minor.any():
        own = _own_ranks(light)
        gives_way |= light.minor & (own != PROTECTED).all(axis=0)
    signals = np.array([link.signal for link in light.links])
    state = np.full(light.signals, "r")
    state[signals[green]] = "G"
    state[signals[green & gives_way]] = "g"
    return "".join(state)


def _own_ranks(light: Light) -> NDArray[np.int8]:
    return link_ranks(light, shown_states(light.program))


def _merges(light: Light) -> Flags:
    is_road = np.array([link.turn != CROSSING for link in light.links])
    return np.asarray(_same(link.to_edge for link in light.links) & np.outer(is_road, is_road))


def _opposed(light: Light) -> Flags:
    if not any(link.oncoming for link in light.links):
        return np.zeros_like(light.foes)
    ends = np.array([[b.to_lane in a.oncoming for b in light.links] for a in light.links])
    green = _own_ranks(light) > 0
    return np.asarray((ends | ends.T) & ~(green.T @ green))


def _exempt(light: Light) -> Flags:
    """Links from one edge, or on one signal, run together even if they are foes."""
    approaches = (_approach(light, i) for i in range(len(light.links)))
    return _same(approaches) | _as_one_signal(light)


def _as_one_signal(light: Light) -> Flags:
    """Links on one signal, and both ways of a two-way lane if the own program never parts them.

    Parted, one way's green would lead up to the bonnet of whoever waits at the other's red.
    """
    same = _same(link.signal for link in light.links)
    if not light.head_on.any():
        return same
    green = _own_ranks(light) > 0
    return same | (light.head_on & _same(column.tobytes() for column in green.T))


def _approach(light: Light, index: int) -> str:
    link = light.links[index]
    return link.lane if link.turn == CROSSING else link.from_edge


def _same(keys: Iterable[Hashable]) -> Flags:
    numbers: dict[Hashable, int] = {}
    column = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return np.asarray(column[:, None] == column)
