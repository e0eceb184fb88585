"""One episode of SUMO in this process."""

import os
import shutil
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hetero_phasegen import InputError
from hetero_phasegen.files import top_elements
from hetero_tsc.config import EnvConfig
from hetero_tsc.graph import millis, whole_steps
from hetero_tsc.gui import check_display, open_gui
from hetero_tsc.metrics import Metrics, read_metrics
from hetero_tsc.monitor import Monitor
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import SimulationError, first_error, libsumo, write_xml, xml_tree
from hetero_tsc.tracer import EDGES_FILE, SWITCHES_FILE, Tracer, trace_outputs
from hetero_tsc.traffic import CAR_SPACE_M

OUTPUT_FILES = "tripinfo.xml", "tls_states.xml"
# Every vehicle that is due counts, however long it waits, and none is moved on by magic.
_FIXED_OPTIONS = {
    "time-to-teleport": "-1",
    "time-to-teleport.highways": "0",
    "time-to-teleport.disconnected": "-1",
    "time-to-teleport.bidi": "-1",
    "time-to-teleport.ride": "-1",
    "max-depart-delay": "-1",
    "collision.action": "none",  # the default would teleport, and "warn" only costs time
    "random": "false",
    "no-step-log": "true",
    "no-warnings": "true",
    "duration-log.disable": "true",
    "xml-validation": "never",
    "xml-validation.routes": "never",
}
_EVERY_TRIP = {
    "tripinfo-output.write-unfinished": "true",
    "tripinfo-output.write-undeparted": "true",
    "device.tripinfo.probability": "1",
}
_SAFETY = {"statistic-output": "statistics.xml", "collision-output": "collisions.xml"}
_OURS = "hetero-tsc."  # keeps our records apart from the scenario's own outputs


def is_free() -> bool:
    """libsumo holds one simulation per process, and a second start would silently replace it."""
    return not libsumo().simulation.isLoaded()


@dataclass(frozen=True)
class Records:
    """What to keep or show of an episode. Each costs time."""

    trips: bool = False  # enough for delay and throughput
    monitor: bool = False  # the trips, and the metrics that need a look at every second
    outputs: Path | None = None  # the trips, and a folder for SUMO's own records
    trace: Path | None = None  # with ``monitor``, a folder for what a report needs
    gui: bool = False  # show it in sumo-gui

    def __post_init__(self) -> None:
        if self.gui:
            check_display()
        if self.outputs and any((self.outputs / name).exists() for name in OUTPUT_FILES):
            raise InputError(f"{self.outputs} already holds records: choose another folder")

    @property
    def has_trips(self) -> bool:
        return bool(self.trips or self.monitor or self.outputs)


class Running(Protocol):
    """What the signals need of a simulation."""

    sumo: Any
    now: int  # ms

    def advance(self, until: int) -> None: ...


class Simulation:
    """Starts SUMO on a scenario. ``now``, ``start`` and ``end`` are in ms.

    ``programs`` are ``<tlLogic>`` elements to load last, and ``taken`` the lights that the
    scenario's timetables must no longer switch.
    """

    def __init__(
        self,
        scenario: Scenario,
        config: EnvConfig,
        seed: int,
        records: Records,
        *,
        programs: Sequence[Any] = (),
        taken: Sequence[str] = (),
    ) -> None:
        if not (records.gui or is_free()):
            raise SimulationError("this process already runs a SUMO simulation")
        self.sumo = libsumo()
        self._records = records
        self._scratch = Scratch()
        self._errors = _errors()
        step = scenario.step_length
        duration = config.duration or scenario.end - scenario.begin
        self.now = millis(scenario.begin)
        self.start = self.now + millis(whole_steps(config.warm_up, step))
        self.end = self.start + millis(whole_steps(duration, step))

        demand_rng, fill_rng = np.random.default_rng(seed).spawn(2)
        options = self._inputs(scenario, config, demand_rng, programs, taken)
        options |= self._recording(records) | {"seed": seed % 2**31}
        arguments = [f"--{name}={value}" for name, value in options.items()]
        if records.gui:
            self.sumo = open_gui(arguments)
        self._stop = weakref.finalize(self, _stop, os.getpid(), self.sumo, self._scratch)
        with self._reporting():
            if not records.gui:
                self.sumo.start(["sumo", *arguments])
            _fill(self.sumo, scenario, config, fill_rng)
        self._step = self.sumo.simulation.step
        self._monitor = Monitor(self.sumo, scenario, self.now) if records.monitor else None
        self._tracer = Tracer(self.sumo) if records.trace else None

    def advance(self, until: int) -> None:
        """Run on to ``until`` (ms)."""
        try:
            while self.now < until:
                monitor = self._monitor
                self.now = min(until, monitor.due) if monitor else until
                self._step(self.now / 1000)
                if monitor and self.now == monitor.due:
                    monitor.look(self.now, counts=self.now > self.start)
                    if self._tracer:
                        self._tracer.look(self.now)
        except self._errors as error:
            self.close()  # after a fatal error, SUMO would step on as if nothing had happened
            raise SimulationError(f"SUMO stopped: {' '.join(str(error).split())}") from None

    def finish(self) -> Metrics:
        """End the episode, so that SUMO writes the unfinished trips too, and measure it."""
        types = self.sumo.vehicletype
        classes = {name: types.getVehicleClass(name) for name in types.getIDList()}
        self.sumo.close()
        metrics = read_metrics(
            self._record("tripinfo.xml"),
            classes,
            self.start / 1000,
            self.now / 1000,
            self._monitor.results(*map(self._record, _SAFETY.values())) if self._monitor else {},
        )
        kept = (
            (self._records.outputs, OUTPUT_FILES),
            (self._records.trace, (EDGES_FILE, SWITCHES_FILE)),
        )
        for folder, names in kept:
            for name in names:
                if folder:
                    folder.mkdir(parents=True, exist_ok=True)
                    shutil.move(self._record(name), folder / name)
        if self._tracer and self._records.trace:
            self._tracer.save(self._records.trace)
        self.close()
        return metrics

    def close(self) -> None:
        self._stop()

    def _inputs(
        self,
        scenario: Scenario,
        config: EnvConfig,
        rng: np.random.Generator,
        programs: Sequence[Any],
        taken: Sequence[str],
    ) -> dict[str, object]:
        folder = self._scratch.path
        routes, scale = list(scenario.routes), float(scenario.options.get("scale", 1))
        if scenario.demand:
            routes.append(folder / "demand.rou.xml")
            span = self.now / 1000, self.end / 1000
            scenario.demand.write(routes[-1], rng, *span, config.demand_scale)
        else:
            scale *= config.demand_scale
        event = ("timedEvent", {"type": "SaveTLSStates", "dest": _OURS + "tls_states.xml"})
        wanted = [event] if self._records.outputs else []
        ours = xml_tree(
            "additional", wanted + (trace_outputs(_OURS) if self._records.trace else [])
        )
        ours[:0] = programs
        additionals = [
            *(
                _without_timetables(file, taken, folder / f"untimed{number}.add.xml")
                if file in scenario.timetables
                else file
                for number, file in enumerate(scenario.additionals)
            ),
            write_xml(folder / "ours.add.xml", ours),
        ]
        return {
            **scenario.options,
            **_FIXED_OPTIONS,
            **({"route-files": ",".join(map(str, routes))} if routes else {}),
            "net-file": scenario.net_file,
            "additional-files": ",".join(map(str, additionals)),
            "begin": scenario.begin,
            "step-length": scenario.step_length,
            "scale": scale,
        }

    def _recording(self, records: Records) -> dict[str, object]:
        # SUMO puts the prefix between a file's folder and its name. Climbing to the root from
        # there sends every output, even a detector's in an additional file, to our scratch.
        folder = self._scratch.path
        options: dict[str, object] = {
            "output-prefix": "../" * 48 + folder.relative_to(folder.anchor).as_posix() + "/",
        }
        if records.has_trips:
            options["tripinfo-output"] = self._record("tripinfo.xml")
            options |= _EVERY_TRIP
        if records.monitor:
            options |= {option: self._record(name) for option, name in _SAFETY.items()}
            options |= {"collision.action": "warn", "collision.check-junctions": "true"}
        return options

    def _record(self, name: str) -> Path:
        return self._scratch.path / (_OURS + name)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """While loading, SUMO writes the cause of a failure to stderr, not into its exception."""
        log = self._record("log")
        stderr = os.dup(2)
        try:
            with log.open("wb") as stream:
                os.dup2(stream.fileno(), 2)
            yield
        except self._errors as error:
            cause = first_error(log.read_text("utf-8", "replace")) or " ".join(str(error).split())
            self.close()
            raise InputError(f"SUMO cannot load the scenario: {cause}") from None
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _errors() -> tuple[type[Exception], ...]:
    """libsumo's errors, and TraCI's for a window."""
    sumo = libsumo()
    from traci import connection

    return (
        sumo.TraCIException,
        sumo.FatalTraCIError,
        connection.TraCIException,
        connection.FatalTraCIError,
    )


def _stop(owner: int, sumo: Any, scratch: Scratch) -> None:
    if os.getpid() == owner:
        with suppress(*_errors()):
            sumo.close()
        scratch.remove()


def _without_timetables(file: Path, lights: Sequence[str], copy: Path) -> Path:
    """A WAUT would switch a light back to one of its programs, with no yellow."""
    tree = xml_tree("additional", [])
    for element in top_elements(file):
        if element.tag != "wautJunction" or element.get("junctionID") not in lights:
            tree.append(deepcopy(element))
    return write_xml(copy, tree)


def _fill(sumo: Any, scenario: Scenario, config: EnvConfig, rng: np.random.Generator) -> None:
    """The paper's start: cars at random places, each on its shortest way to a random goal."""
    if not (config.occupancy[1] and scenario.goals):
        return
    roads = {name: edge for name, edge in scenario.net.edges.items() if edge.takes_cars}
    names = list(roads)
    room = np.array([edge.length * len(edge.lanes) for edge in roads.values()])
    wanted, placed = round(rng.uniform(*config.occupancy) * room.sum() / CAR_SPACE_M), 0
    for start in rng.choice(len(names), 20 * wanted, p=room / room.sum()):
        if placed == wanted:
            break
        goal = scenario.goals[rng.integers(len(scenario.goals))]
        edges = sumo.simulation.findRoute(names[start], goal).edges if goal in roads else ()
        if len(edges) > 1:
            name, placed = f"initial{placed}", placed + 1
            sumo.route.add(name, edges)
            sumo.vehicle.add(name, name, departLane="random", departPos="random_free")
