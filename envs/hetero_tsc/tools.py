"""SUMO's library and programs, from the installed packages and never from ``SUMO_HOME``."""

import io
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from lxml import etree

from hetero_phasegen import HeteroError, InputError

type Row = tuple[str, Mapping[str, object]]  # an XML element's tag and attributes

_SYSTEM_PACKAGES = (
    "on Debian or Ubuntu, run: apt-get install libgl1 libx11-6 libxext6 libxrender1 libatomic1"
)


class SimulationError(HeteroError, RuntimeError):
    """SUMO stopped, or the process that ran it did."""


@cache
def libsumo() -> Any:
    """The libsumo module. It takes a while to load, so nothing imports it at the top."""
    os.environ["SUMO_HOME"] = str(_home())  # libsumo reads its data from there
    try:
        with redirect_stdout(io.StringIO()):  # its advice on pyarrow would land in our output
            import libsumo as module
    except ImportError as error:
        raise SimulationError(f"SUMO cannot load ({error}); {_SYSTEM_PACKAGES}") from None
    return module


def program(name: str) -> Path:
    return _home() / "bin" / name


def fastest(sumo: Any, domain: str, name: str) -> Callable[..., Any]:
    """``sumo.domain.name``. Of libsumo it is the C function, whose wrapper adds a quarter."""
    raw = getattr(getattr(sumo, "_libsumo", None), f"{domain}_{name}", None)
    function: Callable[..., Any] = raw or getattr(getattr(sumo, domain), name)
    return function


def run_tool(name: str, *arguments: object, cwd: Path | None = None) -> str:
    """Run one of SUMO's programs, or a script under its ``tools``, and return what it prints."""
    home = _home()
    is_script = name.endswith(".py")
    command = [sys.executable, home / "tools" / name] if is_script else [program(name)]
    done = subprocess.run(
        [*map(str, command), *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "SUMO_HOME": str(home)},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 127:
        raise SimulationError(f"SUMO cannot load ({done.stderr.strip()}); {_SYSTEM_PACKAGES}")
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"{name} failed: {first_error(done.stderr) or last or done.returncode}")
    return done.stdout


def first_error(log: str) -> str:
    """The first error in SUMO's messages, with its continuation lines, as one line."""
    _, _, rest = log.partition("Error: ")
    first, *others = rest.split("\n")
    for line in others:
        if not line.startswith(" "):
            break
        first += line
    return first.strip()


def xml_tree(root: str, rows: Iterable[Row], **attributes: object) -> Any:
    tree = etree.Element(root, {key: str(value) for key, value in attributes.items()})
    for tag, values in rows:
        etree.SubElement(tree, tag, {key: str(value) for key, value in values.items()})
    return tree


def write_xml(path: Path, tree: Any) -> Path:
    path.write_bytes(
        etree.tostring(tree, encoding="UTF-8", xml_declaration=True, pretty_print=True)
    )
    return path


def _home() -> Path:
    import sumo

    return Path(sumo.SUMO_HOME)
