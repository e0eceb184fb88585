"""What the measures share."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hetero_tsc.workers import Worker

type Row = tuple[str, str, str]  # measure, result, target


def public(pattern: str) -> Path:
    folder = Path(os.environ.get("HETERO_TSC_DATA", "../shared/data")).absolute()
    for found in folder.glob(pattern):
        return found
    raise SystemExit(f"{pattern} is not under {folder}; set HETERO_TSC_DATA")


def resco(name: str) -> Path:
    return public(f"resco/{name}/{name}.sumocfg")


def timed(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def afresh(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, on one thread."""
    worker = Worker()
    try:
        return worker.call(function, *arguments)
    finally:
        worker.close()
