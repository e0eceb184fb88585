"""What a sweep is to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hetero_agents import TrainConfig
from hetero_tsc import EnvConfig

MEDIAN = "median"  # as a ratio's divisor: the agent's worst run over its median one


class Metric(NamedTuple):
    title: str
    format: str
    more_is_better: bool = False


METRICS = {
    "delay_s": Metric("Delay (s)", ".1f"),
    "throughput_veh_h": Metric("Throughput (veh/h)", ".0f", True),
    "completion": Metric("Completion", ".1%", True),
    "wait_density": Metric("Wait density (s/m)", ".3f"),
    "completion_inserted": Metric("Completion of those inserted", ".1%", True),
    "delay_p95_s": Metric("95th-percentile delay (s)", ".1f"),
    "stops": Metric("Stops", ".2f"),
    **{
        f"delay_{mode}_s": Metric(f"Delay, {mode} (s)", ".1f")
        for mode in ("car", "bus", "bicycle", "rail", "walk")
    },
}


@dataclass(frozen=True)
class Training:
    folder: Path
    nets: list[str]
    routes: str | None
    config: TrainConfig
    env: EnvConfig


@dataclass(frozen=True)
class Cell:
    """One scenario under one set of settings."""

    net: str
    routes: str | None
    preset: str
    config: EnvConfig
    axes: dict[str, Any]  # the scenario as written, and the settings that the study varies

    @property
    def label(self) -> str:
        scenario, *_ = self.axes.values()
        if scenario.startswith("{data}/"):  # each has a folder of its own
            scenario = Path(scenario).parent.name
        varied = (f"{key} {value}" for key, value in self.axes.items() if key != "scenario")
        return ", ".join([scenario.removesuffix(".sumocfg"), *varied])


@dataclass(frozen=True)
class Study:
    cells: list[Cell]
    agents: dict[str, str]  # as written -> as a run takes it
    seeds: int
    base: str  # the agent that the others are paired with
    metrics: list[str]  # of its table; the first two are paired and plotted
    monitor: bool
    published: dict[str, dict[str, list[float]]]  # by name and metric, a figure for each cell


@dataclass(frozen=True)
class Ratio:
    """An agent's figure over the best of some others', in every cell of some studies."""

    studies: list[str]
    agent: str
    over: list[str]
    metric: str = "delay_s"
    mean_at_most: float | None = None
    each_at_most: float | None = None
    each_at_least: float | None = None


@dataclass(frozen=True)
class Plan:
    imports: dict[Path, dict[str, Any]]  # those in use, by folder: the arguments of import_map
    trainings: dict[str, Training]
    studies: dict[str, Study]
    ratios: dict[str, Ratio]
