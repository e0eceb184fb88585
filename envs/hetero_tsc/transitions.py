"""The way from one signal state to another. Pure: it needs no simulator."""

from dataclasses import dataclass
from itertools import pairwise

from hetero_phasegen import CROSSING, Junction
from hetero_tsc.graph import millis, whole_steps

WALKING_SPEED = 1.2  # m/s
_LOSSES = {("G", "r"), ("g", "r"), ("G", "g")}


@dataclass(frozen=True, slots=True)
class Transition:
    stages: tuple[tuple[str, int], ...]  # each state to show, and for how many ms
    cleared: str  # shown for as long as the new green is held
    target: str
    closed: tuple[str, ...]  # the lanes within the junction of all links that will be red
    watched: tuple[str, ...]  # those of them that cross a new green
    beside_green: tuple[str, ...]  # lanes that lose a movement which the next lane keeps


def plan_transition(junction: Junction, shown: str, target: str, step_length: float) -> Transition:
    """A signal that loses green, or drops from `G` to `g`, shows the yellow and the all-red.

    Crossings end first, so that vehicles keep their green while the last walkers clear.
    """
    links = junction.light.links
    losing = {i for i, change in enumerate(zip(shown, target)) if change in _LOSSES}
    crossings = [link for link in links if link.turn == CROSSING and link.signal in losing]
    yellow, clearance = millis(junction.yellow), millis(junction.yellow + junction.all_red)
    walk = max((link.length for link in crossings), default=0.0) / WALKING_SPEED
    lead = max(0, millis(whole_steps(walk, step_length)) - clearance)
    ends = dict.fromkeys(losing, lead) | {link.signal: 0 for link in crossings}

    def state_at(time: int) -> str:
        colours = list(shown)
        for signal, end in ends.items():
            if time >= end:
                colours[signal] = "y" if time < end + yellow else "r"
        return "".join(colours)

    times = {*ends.values(), *(end + yellow for end in ends.values()), lead + clearance}
    stages = tuple((state_at(time), until - time) for time, until in pairwise(sorted(times)))
    gaining = [(target[link.signal], shown[link.signal]) in _LOSSES for link in links]
    in_the_way = junction.light.foes.dot(gaining)
    closed = {
        lane: is_foe
        for link, is_foe in zip(links, in_the_way.tolist())
        if target[link.signal] == "r" and link.turn != CROSSING
        for lane in link.inside
    }
    watched = tuple(filter(closed.get, closed))
    kept = {
        (x.from_edge, x.to_edge) for x in links if shown[x.signal] != "r" and x.signal not in losing
    }
    beside = {x.lane for x in links if x.signal in losing and (x.from_edge, x.to_edge) in kept}
    cleared = state_at(lead + clearance)
    return Transition(stages, cleared, target, tuple(closed), watched, tuple(sorted(beside)))
