"""The environment's settings. Each default is written here, once."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from hetero_phasegen import InputError, PhaseSet

Sensing = Literal["routes", "lanes"]


def setting(default: Any, text: str, low: float | None = None, high: float = 1e9) -> Any:
    """A dataclass field with its help text and, for a number, the range it must lie in."""
    return field(default=default, metadata={"help": text, "range": (low, high)})


def check_ranges(config: Any) -> None:
    """Raise if a number in a dataclass of ``setting`` fields is out of its range."""
    for item in fields(config):
        low, high = item.metadata.get("range", (None, None))
        value = getattr(config, item.name)
        if low is None or (value is None and item.default is None):
            continue
        if not isinstance(value, Real) or not low <= float(value) <= high:
            span = f"at least {low:g}" if high >= 1e9 else f"from {low:g} to {high:g}"
            raise InputError(f"{item.name} must be a finite number, {span}, not {value!r}")
        if int in (item.type, *get_args(item.type)) and not isinstance(value, Integral):
            raise InputError(f"{item.name} must be a whole number, not {value!r}")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among ``known``, with the likely fix."""
    names = list(known)
    close = difflib.get_close_matches(str(name), names, n=1)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {listed}"
    return InputError(f"unknown {kind} '{name}': {hint}")


def configure(
    kind: Any, presets: Mapping[str, Mapping[str, Any]], preset: str, settings: Mapping[str, Any]
) -> Any:
    """A config of class ``kind``: its defaults, then the preset, then the settings not None."""
    if preset not in presets:
        raise unknown("preset", preset, presets)
    names = [item.name for item in fields(kind)]
    for name in settings.keys() - names:
        raise unknown("setting", name, names)
    return kind(**{**presets[preset], **{k: v for k, v in settings.items() if v is not None}})


@dataclass(frozen=True)
class EnvConfig:
    """Times are in seconds, and are rounded up to whole simulation steps."""

    phases: PhaseSet = setting("permissive", "Phase set: permissive, protected or native.")
    duration: float | None = setting(None, "Seconds per episode (default: the scenario's).", 1)
    interval: float = setting(2.0, "Seconds between decisions.", 0.1, 600)
    yellow: float | None = setting(None, "Yellow in s (default: each junction's own).", 1, 30)
    all_red: float | None = setting(None, "All-red in s (default: each junction's own).", 0, 30)
    min_green: float = setting(5.0, "Shortest green in s.", 1, 600)
    max_red: float = setting(120.0, "Longest wait in s at red, or for a gap.", 1, math.inf)
    hold: float = setting(
        15.0, "Longest wait in s of a new green for the junction to clear.", 0, 60
    )
    interlock: bool = setting(True, "Keep short roads and two-way lanes from locking.")
    demand_scale: float = setting(1.0, "Factor on the demand.", 0.001, 100)
    coverage: float | None = setting(
        None, "Share of a built-in network's junctions that have signals.", 0.001, 1
    )
    lights: Sequence[str] | None = None  # those that agents control; the others run their programs
    features: str | Callable[..., Any] = "default"
    reward: str | Callable[..., Any] = "default"
    occupancy: tuple[float, float] = (0.0, 0.0)  # range of the share of road filled at the start
    warm_up: float = field(default=0.0, metadata={"range": (0, 1e9)})  # under the first phase
    sensing: Sensing = setting(
        "routes", "A vehicle counts toward its next turn (routes), or its lane's turns (lanes)."
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.phases not in get_args(PhaseSet):
            raise unknown("phase set", self.phases, get_args(PhaseSet))
        if self.sensing not in get_args(Sensing):
            raise unknown("sensing", self.sensing, get_args(Sensing))
        if self.max_red < self.min_green:
            raise InputError(
                f"max_red ({self.max_red:g} s) must not be below min_green ({self.min_green:g} s)"
            )
        if self.lights is not None:
            if isinstance(self.lights, str) or not len(self.lights):
                raise InputError("lights must be a list of at least one traffic-light id")
            object.__setattr__(self, "lights", tuple(self.lights))

    @classmethod
    def of(cls, preset: str = "default", **settings: Any) -> EnvConfig:
        config: EnvConfig = configure(cls, _PRESETS, preset, settings)
        return config


_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "phases": "protected",
        "interval": 5.0,
        "yellow": 3.0,
        "all_red": 0.0,
        "min_green": 2.0,  # one decision, less its yellow
        "max_red": math.inf,
        "hold": 0.0,
        "interlock": False,
        "features": "paper",
        "reward": "paper",
        "occupancy": (0.06, 0.08),
        "warm_up": 15.0,
    },
}
