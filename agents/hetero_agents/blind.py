"""The baselines that do not look at the traffic."""

from functools import lru_cache

import numpy as np

from hetero_agents.agent import Actions, JointAgent
from hetero_agents.incidence import Incidence
from hetero_tsc import ControlGraph, Junction, Observation


class RandomAgent(JointAgent):
    """Any legal phase, each as likely as the next."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self, graph: ControlGraph) -> None:
        super().reset(graph)
        self._incidence = Incidence(graph)

    def choose(self, observation: Observation) -> Actions:
        even = np.zeros(len(observation["action_mask"]))
        return self._incidence.sample(even, observation, self._rng)


class FixedTime(JointAgent):
    """A smallest set of phases that serves every link, in a cycle (s) split by lanes served."""

    def __init__(self, cycle: float = 90.0) -> None:
        self._cycle = cycle

    def reset(self, graph: ControlGraph) -> None:
        super().reset(graph)
        plans = [self._plan(junction) for junction in graph.junctions]
        self._slots = np.concatenate(plans)
        self._lengths = np.array(list(map(len, plans)))
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._position = np.zeros(len(plans), np.intp)
        self._incidence = Incidence(graph)

    def choose(self, observation: Observation) -> Actions:
        planned = self._slots[self._firsts + self._position]
        is_legal = observation["action_mask"][self.graph.phase_starts + planned]
        # The plan waits while the signal rules hold it up, so that it never skips a phase.
        self._position = (self._position + is_legal) % self._lengths
        any_legal = self._incidence.greedy(np.zeros(len(observation["action_mask"])), observation)
        return np.where(is_legal, planned, any_legal)

    def _plan(self, junction: Junction) -> Actions:
        """The phase for each decision of one cycle."""
        graph, links = self.graph, junction.light.links
        phases = _smallest_cover(junction.phases)
        states = [junction.phases[phase] for phase in phases]
        lanes = np.array([len({x.lane for x in links if s[x.signal] != "r"}) for s in states])
        shortest = junction.yellow + junction.all_red + graph.min_green
        slots = np.full(len(phases), int(np.ceil(shortest / graph.interval - 1e-6)))
        while slots.sum() < round(self._cycle / graph.interval):
            slots[(lanes / (slots + 0.5)).argmax()] += 1
        return np.repeat(phases, slots)


@lru_cache(maxsize=256)
def _smallest_cover(states: tuple[str, ...]) -> tuple[int, ...]:
    """The fewest phases that give every served signal green; among those, the most green."""
    from scipy.optimize import LinearConstraint, milp  # slow to import

    colours = np.array([list(state) for state in states])
    green = colours != "r"
    if not green.any():
        return (0,)
    worth = green.sum(axis=1) + (colours == "G").sum(axis=1)
    cost = 1 - worth / (2 * (worth.sum() + 1))
    covers = LinearConstraint(green[:, green.any(axis=0)].T, lb=1)
    solution = milp(cost, constraints=covers, integrality=np.ones(len(states)), bounds=(0, 1))
    return tuple(np.flatnonzero(solution.x > 0.5).tolist())
