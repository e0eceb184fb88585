"""Reads a sweep file, and checks all of it before any work starts."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

from hetero_agents import TrainConfig
from hetero_bench.names import expand_nets, split_variant
from hetero_tsc import EnvConfig, InputError, unknown

_ENV_KEYS = ("preset", *(item.name for item in fields(EnvConfig) if "help" in item.metadata))
_TRAIN_KEYS = tuple(item.name for item in fields(TrainConfig) if "help" in item.metadata)
_STUDY_KEYS = ("scenarios", "routes", "agents", "seeds", "base")
Table = Mapping[str, Any]


@dataclass(frozen=True)
class Training:
    nets: list[str]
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


@dataclass(frozen=True)
class Study:
    cells: list[Cell]
    agents: dict[str, str]  # as written -> as a run takes it
    seeds: int
    base: str  # the agent that the others are paired with


@dataclass(frozen=True)
class Plan:
    trainings: dict[str, Training]
    studies: dict[str, Study]


def read_plan(path: Path, policies: Path) -> Plan:
    """``policies`` is the folder in which each training gets one of its own."""
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        _check_keys(content, ("train", "study", *_ENV_KEYS))
        shared = {key: value for key, value in content.items() if key in _ENV_KEYS}
        trainings = {n: _training(shared | t, path.parent) for n, t in _tables(content, "train")}
        trained = {name: str(policies / name) for name in trainings}
        studies = {
            n: _study(shared | t, path.parent, trained) for n, t in _tables(content, "study")
        }
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}") from None
    if not studies:
        raise InputError(f"{path} has no [study.NAME]")
    return Plan(trainings, studies)


def _tables(content: Table, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    tables = content.get(kind, {})
    for name, table in tables.items() if isinstance(tables, dict) else [("", None)]:
        if not isinstance(table, dict) or not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"write [{kind}.NAME], with a name of letters, digits and dashes")
        yield name, table


def _training(table: Table, folder: Path) -> Training:
    _check_keys(table, ("nets", *_TRAIN_KEYS, *_ENV_KEYS))
    settings = {key: table[key] for key in _TRAIN_KEYS if key in table}
    return Training(
        expand_nets(_located(net, folder) for net in _names(table, "nets")),
        TrainConfig.of(table.get("preset", "default"), **settings),
        EnvConfig.of(**{key: table[key] for key in _ENV_KEYS if key in table}),
    )


def _study(table: Table, folder: Path, trained: dict[str, str]) -> Study:
    _check_keys(table, (*_STUDY_KEYS, *_ENV_KEYS))
    agents = {}
    for agent in _names(table, "agents"):
        name, _ = split_variant(agent)
        agents[agent] = (trained.get(name) or _located(name, folder)) + agent.removeprefix(name)
    seeds, base = table.get("seeds", 3), table.get("base", next(iter(agents)))
    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"seeds must be a whole number, at least 1, not {seeds!r}")
    if base not in agents:
        raise unknown("base", base, agents)
    settings = {key: table[key] for key in _ENV_KEYS if key in table}
    axes = {key: values for key, values in settings.items() if isinstance(values, list)}
    routes = _located(table["routes"], folder) if "routes" in table else None
    cells = []
    for net, *values in product(expand_nets(_names(table, "scenarios")), *axes.values()):
        varied = dict(zip(axes, values))
        preset, config = (
            (settings | varied).get("preset", "default"),
            EnvConfig.of(**settings | varied),
        )
        cells.append(
            Cell(_located(net, folder), routes, preset, config, {"scenario": net, **varied})
        )
    if not cells:
        raise InputError("a setting's list of values is empty")
    return Study(cells, agents, seeds, base)


def _check_keys(table: Table, known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known:
            raise unknown("key", key, known)


def _names(table: Table, key: str) -> list[str]:
    names = table.get(key)
    if not names or not isinstance(names, list) or not all(isinstance(n, str) for n in names):
        raise InputError(f"{key} must be a list of at least one name")
    return list(dict.fromkeys(names))


def _located(name: str, folder: Path) -> str:
    """A path is taken from the sweep file's folder. ``{data}`` is the folder of public data."""
    data = Path(os.environ.get("HETERO_TSC_DATA", "../shared/data")).resolve()
    name = name.replace("{data}", str(data))
    return str((folder / name).resolve()) if (folder / name).exists() else name
