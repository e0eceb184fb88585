"""The folder that an import writes."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from hetero_phasegen import InputError
from hetero_tsc.tools import write_xml, xml_tree

IMPORT_VERSION = 1
NET_FILE, ROUTES_FILE = "network.net.xml", "demand.rou.xml"


def check_folder(out: Path, overwrite: bool) -> None:
    if out.exists() and (not out.is_dir() or (any(out.iterdir()) and not overwrite)):
        raise InputError(f"{out} holds other work: choose an empty folder, or pass --overwrite")


def export(
    built: Path,
    out: Path,
    begin: float,
    end: float,
    summary: Mapping[str, object],
    credit: str = "",
) -> None:
    """Move the network and the routes to ``out``. The config comes last, once all else is there."""
    out.mkdir(parents=True, exist_ok=True)
    for name in (NET_FILE, ROUTES_FILE):
        shutil.move(built / name, out / name)
    record = json.dumps({"format_version": IMPORT_VERSION, **summary}, indent=1)
    (out / "import.json").write_text(record + "\n", encoding="utf-8")
    if credit:
        (out / "ATTRIBUTION.txt").write_text(credit + "\n", encoding="utf-8")
    values = {"net-file": NET_FILE, "route-files": ROUTES_FILE, "begin": begin, "end": end}
    rows = ((name, {"value": value}) for name, value in (values | {"time-to-teleport": -1}).items())
    write_xml(out / "scenario.sumocfg", xml_tree("configuration", rows))
