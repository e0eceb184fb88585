"""Command-line options, derived from the config dataclasses so that defaults stand once."""

from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click

from hetero_tsc import EnvConfig

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def stacked(*decorators: Decorator) -> Decorator:
    """The decorators as one, with the options in the order given."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def settings_of(config: Any, only: Collection[str] = ()) -> Decorator:
    """An option for each field that has help. One that is not given comes as None."""
    options = []
    for item in fields(config):
        if "help" in item.metadata and (not only or item.name in only):
            kind = next(
                (k for k in (bool, int, float) if k in (item.type, *get_args(item.type))), str
            )
            name = item.name.replace("_", "-")
            flag = f"--{name}/--no-{name}" if kind is bool else f"--{name}"
            text = item.metadata["help"] + ("" if item.default is None else f" [{item.default}]")
            options.append(click.option(flag, type=kind, default=None, help=text))
    return stacked(*options)


def take(config: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Remove from ``given`` the fields of the dataclass ``config``, and return them."""
    return {item.name: given.pop(item.name) for item in fields(config) if item.name in given}


def env_config(given: dict[str, Any]) -> EnvConfig:
    settings = take(EnvConfig, given)
    if settings.get("lights") is not None:
        settings["lights"] = [name.strip() for name in settings["lights"].split(",")]
    return EnvConfig.of(given["preset"], **settings)


routes = click.option("--routes", metavar="FILES", help="Route files, separated by commas.")
preset = click.option("--preset", default="default", help="`paper` sets all as in the paper.")
workers = stacked(
    click.option("--workers", type=COUNT, help="Processes to use (default: one per core)."),
    click.option("--ray", metavar="ADDRESS", help="Simulate on this cluster: HOST:PORT, or auto."),
)
environment = stacked(
    preset,
    settings_of(EnvConfig),
    click.option("--lights", metavar="IDS", help="Control only these; the others run as they are."),
)
