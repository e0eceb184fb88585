"""The cost of a step: over bare libsumo, beside sumo-rl, and through each view."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import batched, islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from benchmarks.speed.common import Row, afresh, resco
from numpy.typing import ArrayLike, NDArray

import hetero_tsc
from hetero_agents import GymAdapter, MaxPressure
from hetero_bench.audit import read_states
from hetero_tsc import Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import libsumo

TARGETS = {"cologne8": 1.3, "grid4x4": 1.3, "ingolstadt21": 1.15}
_INTERVAL_S = 5  # sumo-rl's
_LAP = 12  # decisions
_ROUNDS = 9
_PEER_SETTINGS = {"phases": "native", "yellow": 3, "all_red": 0, "duration": 900}
type Changes = list[tuple[float, str, str]]  # time, light, state
type Laps = NDArray[np.float64]  # s that each simulated minute took


@dataclass
class Recording:
    """An episode under max pressure, to be run again with the agent's time left out."""

    scenario: Scenario
    settings: dict[str, Any]
    ids: list[str]
    actions: list[Any]
    changes: Changes
    vehicles: int  # on the road at the end: a replay that differs is not the same traffic


def record(net: Path, **settings: Any) -> Recording:
    scratch, scenario, actions = Scratch(), hetero_tsc.load_scenario(net), []
    settings["interval"] = _INTERVAL_S
    env = hetero_tsc.SignalEnv(scenario, outputs=scratch.path, **settings)
    observation, _ = env.reset(seed=0)
    act, is_over = GymAdapter(MaxPressure(), env.graph), False
    while not is_over:
        actions.append(act(observation))
        observation, _, _, is_over, _ = env.step(actions[-1])
    vehicles = libsumo().vehicle.getIDCount()
    env.close()
    changes = _changes(scratch.path / "tls_states.xml")
    return Recording(scenario, settings, env.graph.ids, actions, changes, vehicles)


def _changes(tls_states: Path) -> Changes:
    histories = read_states(tls_states).items()
    return sorted((at, light, state) for light, history in histories for at, state in history)


def _best(rounds: ArrayLike) -> NDArray[np.float64]:
    """[rounds, N, laps] to [N] s. Each round does the same work, so each lap's best time counts.

    On a shared machine, hardly a whole episode goes undisturbed.
    """
    best: NDArray[np.float64] = np.array(rounds, np.float64).min(axis=0).sum(axis=1)
    return best


def bare(recording: Recording, reading: bool = False) -> Laps:
    """libsumo alone, showing the same states, with no output.

    With ``reading`` it also asks, at each decision, for what any count by movement needs.
    """
    sumo, scenario = libsumo(), recording.scenario
    options = "--seed=0", "--time-to-teleport=-1", "--collision.action=none", "--no-warnings"
    sumo.start(["sumo", "-c", scenario.name, *options])
    step, show, vehicle = (
        sumo.simulation.step,
        sumo.trafficlight.setRedYellowGreenState,
        sumo.vehicle,
    )
    decisions = [
        (scenario.begin + _INTERVAL_S * (n + 1), "", "") for n in range(len(recording.actions))
    ]
    ends = decisions[_LAP - 1 :: _LAP]
    events = sorted(recording.changes + (decisions if reading else ends))
    now, marks, lap_ends = scenario.begin, [time.perf_counter()], {at for at, _, _ in ends}
    for at, light, state in events:
        if at > now:
            step(now := at)
        if light:
            show(light, state)
            continue
        if reading:
            names = vehicle.getIDList()
            for read in (vehicle.getSpeed, vehicle.getLaneID, vehicle.getNextTLS):
                list(map(read, names))
        if at in lap_ends:
            marks.append(time.perf_counter())
    assert sumo.vehicle.getIDCount() == recording.vehicles, "the replay has other traffic"
    sumo.close()
    return np.diff(marks)


def _stepping(env: Any, actions: list[Any]) -> Laps:
    marks = [time.perf_counter()]
    for lap in batched(actions, _LAP, strict=True):
        for action in lap:
            env.step(action)
        marks.append(time.perf_counter())
    return np.diff(marks)


def ours(recording: Recording, view: str = "gymnasium") -> Laps:
    return next(episodes(recording, view))


def episodes(recording: Recording, view: str) -> Iterator[Laps]:
    """Each of one env's episodes. The first also fills its tables of routes."""
    actions, settings = recording.actions, {**recording.settings, "worker": view == "worker"}
    if view == "pettingzoo":
        env: Any = hetero_tsc.parallel_env(recording.scenario, **settings)
        actions = [dict(zip(recording.ids, action.tolist())) for action in actions]
    else:
        env = gym.make("HeteroTSC-v0", net=recording.scenario, **settings)
    while True:
        env.reset(seed=0)
        seconds = _stepping(env, actions)
        env.close()
        yield seconds


def sumo_rl(recording: Recording, with_libsumo: bool, tls_states: Path | None) -> tuple[Laps, int]:
    """The same actions at its defaults, and the vehicles at the end."""
    import sumo  # sets SUMO_HOME, which sumo-rl needs

    os.environ["SUMO_HOME"] = sumo.SUMO_HOME
    if with_libsumo:
        os.environ["LIBSUMO_AS_TRACI"] = "quiet"
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    from sumo_rl import SumoEnvironment

    scenario, more = recording.scenario, "--no-step-log --collision.action=none"
    if tls_states:
        event = f'<timedEvent type="SaveTLSStates" dest="{tls_states}"/>'
        tls_states.with_name("save.xml").write_text(f"<additional>{event}</additional>")
        more += f" -a {tls_states.with_name('save.xml')}"
    env = SumoEnvironment(
        *(str(scenario.net_file), str(scenario.routes[0])),
        begin_time=int(scenario.begin),
        yellow_time=3,
        sumo_seed=0,
        sumo_warnings=False,
        additional_sumo_cmd=more,
    )
    env.reset()
    sizes = [env.traffic_signals[light].num_green_phases for light in recording.ids]
    actions = [dict(zip(recording.ids, (action % sizes).tolist())) for action in recording.actions]
    seconds = _stepping(env, actions)
    vehicles = env.sumo.vehicle.getIDCount()
    env.close()
    return seconds, vehicles


def step() -> Iterator[Row]:
    for name, target in TARGETS.items():
        recording = record(resco(name), duration=1800)
        rounds = [
            (*islice(episodes(recording, "gymnasium"), 2), bare(recording, True), bare(recording))
            for _ in range(_ROUNDS)
        ]
        best = _best(rounds)
        first, again, reads, _ = best / best[-1]
        floor = 1000 * best[-1] / len(recording.actions)
        yield f"step over bare SUMO ({floor:.2f} ms), {name}", f"{first:.2f}×", f"≤ {target}×"
        yield "… the same episode again", f"{again:.2f}×", ""
        yield "… three reads per vehicle, and nothing else", f"{reads:.2f}×", ""


def peers() -> Iterator[Row]:
    if not find_spec("sumo_rl"):
        yield "beside sumo-rl", "not measured: install the peers extra", ""
        return
    for name in TARGETS:
        recording, scratch = record(resco(name), **_PEER_SETTINGS), Scratch()
        _, vehicles = afresh(sumo_rl, recording, True, states := scratch.path / "states.xml")
        theirs = Recording(
            recording.scenario, {}, [], recording.actions, _changes(states), vehicles
        )
        rounds = [
            (
                ours(recording),
                bare(recording),
                afresh(sumo_rl, recording, True, None)[0],
                bare(theirs),
            )
            for _ in range(_ROUNDS)
        ]
        our, our_floor, their, their_floor = _best(rounds)
        share = (our - our_floor) / (their - their_floor)
        ratios = f"{our / our_floor:.2f}× against {their / their_floor:.2f}×"
        yield f"overhead over sumo-rl's (libsumo), {name}", f"{share:.2f} ({ratios})", "≤ 0.5"
        traci, _ = afresh(sumo_rl, recording, False, None)
        yield f"steps over sumo-rl's (TraCI), {name}", f"{traci.sum() / our:.1f}×", "≥ 5×"


def views() -> Iterator[Row]:
    recording = record(resco("ingolstadt21"), duration=900)
    names = "gymnasium", "pettingzoo", "worker"
    seconds = _best([[ours(recording, view) for view in names] for _ in range(_ROUNDS)])
    each = ", ".join(f"{1000 * s / len(recording.actions):.2f}" for s in seconds)
    spread = seconds.max() / seconds.min() - 1
    yield "Gymnasium, PettingZoo, worker; ingolstadt21", f"{spread:.0%} ({each} ms)", "≤ 10%"


def vector() -> Iterator[Row]:
    with hetero_tsc.Pool(2) as pool:
        for name in ("ingolstadt21", "cologne8"):
            recording = record(resco(name), duration=900)

            def apart(recording: Recording = recording) -> Laps:
                return np.maximum(*(done.result() for _, done in pool.run(ours, [recording] * 2)))

            rounds = [(ours(recording), _two_at_once(recording), apart()) for _ in range(_ROUNDS)]
            one, two, unconnected = _best(rounds)
            yield f"two envs over one, {name}", f"{2 * one / two:.2f}×", "≥ 1.7×"
            yield (
                "… two processes that never wait for each other",
                f"{2 * one / unconnected:.2f}×",
                "",
            )


def _two_at_once(recording: Recording) -> Laps:
    envs: Any = gym.make_vec(
        "HeteroTSC-v0", num_envs=2, net=recording.scenario, **recording.settings
    )
    envs.reset(seed=[0, 0])  # the actions suit this traffic only
    actions = [np.stack([action, action]) for action in recording.actions]
    seconds = _stepping(envs, actions)
    envs.close()
    return seconds
