"""A light's set of phases: protected, permissive or native."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from hetero_phasegen.cliques import maximal_cliques, members
from hetero_phasegen.conflicts import (
    Flags,
    atomic_groups,
    conflicts,
    has_yield_cycle,
    licences,
    link_ranks,
    open_links,
    state_of,
)
from hetero_phasegen.net import Light
from hetero_phasegen.programs import green_states, ranks

PhaseSet = Literal["permissive", "protected", "native"]
MAX_PHASES = 64
_MAX_CLIQUES = 2000  # those of a joined light multiply, so the search has to stop somewhere
_MAX_SEEDED_CLIQUES = 50


@dataclass(frozen=True)
class Phases:
    states: tuple[str, ...]  # SUMO state strings of `G`, `g` and `r`
    fallback: str = ""  # why the native phases stand in for synthesised ones


def build_phases(light: Light, kind: PhaseSet) -> Phases:
    """Phases that together serve every link that the own program serves."""
    if kind == "native":
        return Phases(_native(light))
    if not light.regulated:
        return Phases(_native(light), "the junction has no right-of-way data")
    clash = conflicts(light)
    graphs = [clash] if kind == "protected" else [clash, clash & ~licences(light)]
    groups = atomic_groups(light)
    native = link_ranks(light, green_states(light.program)) > 0
    found = {
        green.tobytes(): green
        for graph in graphs
        for green in _maximal_sets(groups, graph, native)
        if not has_yield_cycle(light, green)
    }
    greens = np.array(sorted(found.values(), key=_paper_order), bool).reshape(-1, len(light.links))
    unserved = np.flatnonzero(open_links(light) & ~greens.any(axis=0))
    if len(unserved):
        signal = light.links[unserved[0]].signal
        why = f"signal {signal} shares lanes or signals with links that conflict with each other"
        return Phases(_native(light), why)
    if not len(greens):
        return Phases(_native(light))
    return Phases(tuple(state_of(light, green) for green in _capped(greens, native)))


def _maximal_sets(groups: Flags, clash: Flags, native: Flags) -> Iterator[Flags]:
    """Maximal sets of groups without a clash, each as [links]."""
    group_clash = groups @ clash @ groups.T
    usable = _mask(~group_clash.diagonal())
    neighbours = [_mask(~row) & ~(1 << group) for group, row in enumerate(group_clash)]
    cliques = list(islice(maximal_cliques(neighbours, usable), _MAX_CLIQUES))
    if len(cliques) == _MAX_CLIQUES:
        # Cut short: make sure of the sets that the cap will ask for.
        seeds = [_mask(groups @ green) for green in native] + [1 << g for g in members(usable)]
        for seed in seeds:
            cliques += islice(maximal_cliques(neighbours, usable, seed), _MAX_SEEDED_CLIQUES)
    for clique in cliques:
        yield np.asarray(groups[list(members(clique))].any(axis=0))


def _capped(greens: Flags, native: Flags) -> Flags:
    """The smallest superset of each native green, those that serve the rest, then the largest."""
    if len(greens) <= MAX_PHASES:
        return greens
    kept: dict[int, None] = {}
    for green in native[: MAX_PHASES // 2]:
        supersets = np.flatnonzero(greens[:, green].all(axis=1))
        kept.update(dict.fromkeys(supersets[-1:].tolist()))
    while (missing := greens.any(axis=0) & ~greens[list(kept)].any(axis=0)).any():
        kept[int(greens[:, missing].sum(axis=1).argmax())] = None
    others = [index for index in range(len(greens)) if index not in kept]
    return greens[sorted([*kept, *others[: max(0, MAX_PHASES - len(kept))]])]


def _native(light: Light) -> tuple[str, ...]:
    """The own greens. A link that goes only on red or in transitions joins those where it fits."""
    states = green_states(light.program)
    if not light.regulated:  # only the own program knows who yields
        letters = np.array(list("rgG"))
        own = ("".join(letters[ranks(state)]) for state in states)
        return tuple(dict.fromkeys(own)) or ("r" * light.signals,)
    greens = list(link_ranks(light, states) > 0)
    clash = conflicts(light) & ~licences(light)
    signals = np.array([link.signal for link in light.links])
    for link in np.flatnonzero(open_links(light)):
        if not any(green[link] for green in greens):
            added = signals == signals[link]
            fitting = [green for green in greens if not clash[added][:, green].any()]
            for green in fitting:
                green |= added
            if not fitting:
                greens.append(added)
    own = (state_of(light, green) for green in greens)
    return tuple(dict.fromkeys(own)) or ("r" * light.signals,)


def _paper_order(green: Flags) -> tuple[int, list[int]]:
    return -int(green.sum()), np.flatnonzero(green).tolist()


def _mask(flags: Iterable[np.bool_]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)
