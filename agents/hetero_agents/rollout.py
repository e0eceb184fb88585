"""Experience: how a worker runs an episode, and what the learner is charged for it."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_agents.config import TrainConfig
from hetero_agents.episodes import Episode
from hetero_agents.model import Model
from hetero_agents.policy import Policy, long_spill
from hetero_agents.rules import Anticipatory
from hetero_agents.topology import Wiring
from hetero_tsc import Count, SignalEnv


@dataclass(frozen=True)
class Job:
    episode: Episode
    model: Model  # on the CPU
    config: TrainConfig
    imitate: bool = False  # label each step with the teacher's choice


@dataclass(frozen=True)
class Rollout:
    """T decisions on one network. Arrays have nodes first, then time."""

    wiring: Wiring
    interval: float  # s
    delay: float  # s per vehicle
    reward: float  # the env's, as a mean
    by_movement: bool  # the rewards and values are the M movements', not the junctions'
    lane_groups: NDArray[np.float32]  # [L, T, F_L]
    movements: NDArray[np.float32]  # [M, T, F_M]
    masks: NDArray[np.int8]  # [sum of |P_j|, T]
    actions: NDArray[np.intp]  # [J, T]; the teacher's, when imitating
    log_probs: NDArray[np.float64]  # [J, T]
    rewards: NDArray[np.float64]  # [J or M, T]
    values: NDArray[np.float32]  # [J or M, T + 1]: a time limit is no end to the critic


def collect(job: Job) -> Rollout:
    """Run the policy, sampling, for ``horizon`` decisions."""
    rng = np.random.default_rng(job.episode.seed)
    with closing(SignalEnv(job.episode.scenario, config=job.episode.config, trips=True)) as env:
        policy, teacher = Policy(job.model, env.graph.features), Anticipatory()
        policy.reset(env.graph)
        teacher.reset(env.graph)
        observation, _ = env.reset(seed=job.episode.seed)
        scores, value = policy.infer(*(seen := policy.inputs(observation)))
        steps, values, earned = [], [value], 0.0
        for _ in range(job.config.horizon):
            logits = policy.incidence.logits(scores)
            action = label = policy.incidence.sample(logits, observation, rng)
            if job.imitate:  # half the time the pupil drives, and so meets its own mistakes
                label = teacher.choose(observation)
                action = np.where(rng.random(len(label)) < 0.5, label, action)
            log_prob = policy.incidence.log_probs(logits, observation, label)
            mask = observation["action_mask"]
            observation, reward, _, _, info = env.step(action)
            rewards = _rewards(job, env, observation["counts"], info)
            steps.append((*seen, mask, label, log_prob, rewards))
            earned += reward / job.config.horizon
            scores, value = policy.infer(*(seen := policy.inputs(observation)))
            values.append(value)
        columns: list[Any] = [
            np.ascontiguousarray(np.stack(c, axis=1)) for c in (*zip(*steps), values)
        ]
        delay, by_movement = env.metrics().delay_s, job.model.config.by_movement
        return Rollout(policy.wiring, env.graph.interval, delay, earned, by_movement, *columns)


def _rewards(job: Job, env: SignalEnv, counts: Any, info: dict[str, Any]) -> Any:
    """[M or J]. Only the default reward can be taken apart by movement; any other is shared out.

    With a cost linear in the queues, an overloaded junction does best by starving its narrowest
    approach, whose queue then blocks the roads behind it. ``crowding`` and ``impatience`` charge
    for that, and ``spillback`` for those whom the queue blocks on their way elsewhere.
    """
    graph, costs = env.graph, job.config.costs
    people = costs["bus_priority"] * (counts[:, Count.BUSES_HALTED] + counts[:, Count.BUSES_BEYOND])
    people += costs["walker_priority"] * counts[:, Count.HALTED] * graph.is_crossing
    if not job.model.config.by_movement:
        return info["rewards"] - np.bincount(graph.junction_of, people)
    if env.config.reward != "default":
        return (info["rewards"] / graph.movement_counts)[graph.junction_of] - people
    wait = np.minimum(counts[:, Count.UNSERVED], 2 * graph.max_red)  # a lock has no end
    waiting = counts[:, Count.HALTED] * wait / 60  # vehicle minutes
    lost = info["time_lost"] + people + costs["impatience"] * waiting
    lost += costs["spillback"] * long_spill(counts)
    return -lost * np.sqrt(1 + costs["crowding"] * lost / graph.lanes)
