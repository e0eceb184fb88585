"""Reads a sweep file, and checks all of it before any work starts."""

import hashlib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

from hetero_agents import TrainConfig
from hetero_bench.names import expand_nets, split_variant
from hetero_bench.sweep.plan import MEDIAN, METRICS, Cell, Plan, Ratio, Study, Training
from hetero_tsc import EnvConfig, InputError, import_map, unknown

_ENV_KEYS = ("preset", *(item.name for item in fields(EnvConfig) if "help" in item.metadata))
_TRAIN_KEYS = tuple(item.name for item in fields(TrainConfig) if "help" in item.metadata)
_STUDY_KEYS = ("scenarios", "routes", "agents", "seeds", "base", "metrics", "monitor", "published")
_IMPORT_KEYS = tuple(k for k in signature(import_map).parameters if k not in ("out", "overwrite"))
_RATIO_KEYS = tuple(item.name for item in fields(Ratio))
type Table = Mapping[str, Any]


def read_plan(path: Path, out: Path) -> Plan:
    """``out`` is the sweep's folder."""
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        _check_keys(content, ("import", "group", "train", "study", "ratio", *_ENV_KEYS))
        plan = _Reader(content, path.parent, out).plan()
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}") from None
    if not (plan.studies or plan.trainings):
        raise InputError(f"{path} has no [study.NAME] and no [train.NAME]")
    return plan


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


class _Reader:
    def __init__(self, content: Table, folder: Path, out: Path) -> None:
        self._content, self._folder, self._out = content, folder, out
        self._shared = {key: value for key, value in content.items() if key in _ENV_KEYS}
        self._recipes = dict(_tables(content, "import"))
        self._groups = {name: _group(table) for name, table in _tables(content, "group")}
        self._plan = Plan({}, {}, {}, {})

    def plan(self) -> Plan:
        for recipe in self._recipes.values():
            _check_keys(recipe, _IMPORT_KEYS)
        for name, table in _tables(self._content, "train"):
            self._plan.trainings[name] = self._training(name, self._shared | table)
        for name, table in _tables(self._content, "study"):
            self._plan.studies[name] = self._study(self._shared | table)
        for name, table in _tables(self._content, "ratio"):
            self._plan.ratios[name] = self._ratio(table)
        return self._plan

    def _training(self, name: str, table: Table) -> Training:
        _check_keys(table, ("nets", "routes", "folder", *_TRAIN_KEYS, *_ENV_KEYS))
        settings = {key: table[key] for key in _TRAIN_KEYS if key in table}
        if "init" in settings:
            settings["init"] = self._agent(settings["init"])
        return Training(
            Path(os.path.normpath(self._out / table.get("folder", f"policies/{name}"))),
            expand_nets(map(self._scenario, self._members(table, "nets"))),
            self._located(table["routes"]) if "routes" in table else None,
            TrainConfig.of(table.get("preset", "default"), **settings),
            EnvConfig.of(**{key: table[key] for key in _ENV_KEYS if key in table}),
        )

    def _study(self, table: Table) -> Study:
        _check_keys(table, (*_STUDY_KEYS, *_ENV_KEYS))
        agents = {agent: self._agent(agent) for agent in _names(table, "agents")}
        seeds, base = table.get("seeds", 3), table.get("base", next(iter(agents)))
        if not isinstance(seeds, int) or seeds < 1:
            raise InputError(f"seeds must be a whole number, at least 1, not {seeds!r}")
        _check_keys([base], agents, "base")
        if not isinstance(monitor := table.get("monitor", True), bool):
            raise InputError(f"monitor must be true or false, not {monitor!r}")
        metrics = _names({"metrics": [*METRICS][: 3 + monitor], **table}, "metrics")
        _check_keys(metrics, METRICS, "metric")
        if "wait_density" in metrics and not monitor:
            raise InputError("wait_density needs monitor = true")
        cells = list(self._cells(table))
        if not cells:
            raise InputError("a setting's list of values is empty")
        published = dict(_tables(table, "published"))
        for name, figures in published.items():
            _check_keys(figures, METRICS, "metric")
            if name in agents:
                raise InputError(f"'{name}' is both an agent and published")
            for metric, values in figures.items():
                if not isinstance(values, list) or sum(map(_is_number, values)) != len(cells):
                    raise InputError(f"{name}: {metric} must list {len(cells)} numbers, one a case")
        return Study(cells, agents, seeds, base, metrics, monitor, published)

    def _cells(self, table: Table) -> Iterator[Cell]:
        settings = {key: table[key] for key in _ENV_KEYS if key in table}
        axes = {key: values for key, values in settings.items() if isinstance(values, list)}
        routes = self._located(table["routes"]) if "routes" in table else None
        for net in dict.fromkeys(expand_nets(self._members(table, "scenarios"))):
            located = self._scenario(net)
            for values in product(*axes.values()):
                varied = dict(zip(axes, values))
                preset = (settings | varied).get("preset", "default")
                config = EnvConfig.of(**settings | varied)
                yield Cell(located, routes, preset, config, {"scenario": net, **varied})

    def _ratio(self, table: Table) -> Ratio:
        _check_keys(table, _RATIO_KEYS)
        lists = {key: _names(table, key) for key in ("studies", "over")}
        ratio = Ratio(**{"agent": "", **table, **lists})
        _check_keys(ratio.studies, self._plan.studies, "study")
        _check_keys([ratio.metric], METRICS, "metric")
        for study in map(self._plan.studies.__getitem__, ratio.studies):
            _check_keys([ratio.agent], study.agents, "agent")
            if ratio.over != [MEDIAN]:
                _check_keys(ratio.over, [*study.agents, *study.published], "agent")
        for key, value in table.items():
            if "_at_" in key and not _is_number(value):
                raise InputError(f"{key} must be a number, not {value!r}")
        return ratio

    def _members(self, table: Table, key: str) -> list[str]:
        return [net for name in _names(table, key) for net in self._groups.get(name, [name])]

    def _agent(self, given: str) -> str:
        name, _ = split_variant(str(given))
        trained = self._plan.trainings.get(name)
        return (str(trained.folder) if trained else self._located(name)) + given[len(name) :]

    def _scenario(self, name: str) -> str:
        """An import's folder is named by all that shapes it, so a changed one is made anew."""
        if name not in self._recipes:
            return self._located(name)
        recipe = {"preset": self._shared.get("preset", "default"), **self._recipes[name]}
        files = {key: self._located(recipe[key]) for key in recipe if key in ("file", "counts")}
        shape = sorted(recipe.items()), [digest(Path(file)) for file in files.values()]
        mark = hashlib.sha256(repr(shape).encode()).hexdigest()[:8]
        folder = self._out / "imports" / f"{name}-{mark}"
        self._plan.imports[folder] = {"file": None} | recipe | files
        return str(folder / "scenario.sumocfg")

    def _located(self, name: str) -> str:
        """A path is taken from the sweep file's folder. ``{data}`` is the folder of public data."""
        data = Path(os.environ.get("HETERO_TSC_DATA", "../shared/data")).resolve()
        name = str(name).replace("{data}", str(data))
        return str((self._folder / name).resolve()) if (self._folder / name).exists() else name


def _tables(content: Table, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    tables = content.get(kind, {})
    for name, table in tables.items() if isinstance(tables, dict) else [("", None)]:
        if not isinstance(table, dict) or not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"write [{kind}.NAME], with a name of letters, digits and dashes")
        yield name, table


def _group(table: Table) -> list[str]:
    _check_keys(table, ["nets"])
    return _names(table, "nets")


def _check_keys(keys: Collection[str], known: Collection[str], kind: str = "key") -> None:
    for key in keys:
        if key not in known:
            raise unknown(kind, key, known)


def _names(table: Table, key: str) -> list[str]:
    names = table.get(key)
    if not names or not isinstance(names, list) or not all(isinstance(n, str) for n in names):
        raise InputError(f"{key} must be a list of at least one name")
    return names if key == "nets" else list(dict.fromkeys(names))  # a net may weigh double


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
