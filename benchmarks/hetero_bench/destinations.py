"""Where results go. Each place is checked before the work starts, and no other work is lost."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from hetero_tsc import InputError, write_whole


def check_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"cannot write {path}: {nearest} is not a writable folder")


def check_file(path: Path | None, suffix: str) -> None:
    """A file of that kind is replaced. Any other is more likely a slip, such as an input's name."""
    if path:
        check_writable(path)
        if path.is_dir() or (path.exists() and path.stat().st_size and path.suffix != suffix):
            raise InputError(f"{path} exists and is no {suffix} file: choose another name")


def write_json(path: Path | None, content: object) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode())


def run_folders(
    outputs: Path, agents: Sequence[str], seeds: int, overwrite: bool
) -> dict[tuple[str, int], Path]:
    """A folder in ``outputs`` for each agent and seed, whose name starts with the agent's."""
    stems = [re.sub(r"[^\w.-]+", "_", agent).strip("._") or "policy" for agent in agents]
    stems = [stem if stems.count(stem) == 1 else f"{stem}-{n}" for n, stem in enumerate(stems)]
    folders = {
        (agent, seed): outputs.absolute() / f"{stem}-seed{seed}"
        for agent, stem in zip(agents, stems)
        for seed in range(seeds)
    }
    for folder in folders.values():
        check_writable(folder)
        if folder.exists() and not overwrite:
            raise InputError(f"{folder} exists: choose another folder, or pass --overwrite")
    return folders
