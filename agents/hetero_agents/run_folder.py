"""The folder of a training run: its policy, the state to resume from, and its curves."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from tensorboardX import SummaryWriter
from torch import nn

from hetero_agents.checkpoint import (
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from hetero_agents.places import POLICY_FILE
from hetero_tsc import InputError, write_whole

CURVES = (
    *("iteration", "seconds", "samples", "samples_per_s", "reward", "delay_s", "learning_rate"),
    *("imitation_loss", "policy_loss", "value_loss", "entropy", "kl", "lost_rollouts"),
    "validation_delay_s",
)
_STATE_FILE, _CURVES_FILE, _MARK_FILE = "state.safetensors", "curves.csv", ".hetero-tsc-run"


class RunFolder:
    """The state file is the truth. The curves are written before it."""

    def __init__(self, path: Path, module: nn.Module | None) -> None:
        self.path = path
        self.state = (
            load_checkpoint(path / _STATE_FILE, module) if (path / _STATE_FILE).exists() else None
        )
        self._rows: list[dict[str, str]] = []
        done = self.state.training["iteration"] if self.state else 0
        if done and (path / _CURVES_FILE).exists():
            with (path / _CURVES_FILE).open(newline="", encoding="utf-8") as stream:
                self._rows = list(csv.DictReader(stream))[:done]
        self.board = SummaryWriter(str(path / "tensorboard"), purge_step=done + 1)

    def save(self, state: Checkpoint, row: Mapping[str, float]) -> None:
        self._rows.append({name: f"{value:.10g}" for name, value in row.items()})
        text = io.StringIO()
        table = csv.DictWriter(text, CURVES)
        table.writeheader()
        table.writerows(self._rows)
        write_whole(self.path / _CURVES_FILE, text.getvalue().encode())
        self.save_state(state)
        for name, value in row.items():
            self.board.add_scalar(name, value, row["iteration"])
        self.board.flush()

    def save_state(self, state: Checkpoint) -> None:
        save_checkpoint(state, self.path / _STATE_FILE)

    def save_policy(self, state: Checkpoint) -> None:
        save_checkpoint(replace(state, extras={}), self.path / POLICY_FILE)


def check_usable(path: Path) -> None:
    """Raise unless ``path`` is new, empty, or a run that can be carried on."""
    if not path.exists() or (path / _STATE_FILE).exists():
        return
    is_unstarted = (path / _MARK_FILE).exists() and not (path / POLICY_FILE).exists()
    if not path.is_dir() or (any(path.iterdir()) and not is_unstarted):
        raise InputError(f"{path} holds other work: choose a new or empty folder")


@contextmanager
def open_run(path: Path, module: nn.Module | None) -> Iterator[RunFolder]:
    check_usable(path)
    path.mkdir(parents=True, exist_ok=True)
    (path / _MARK_FILE).touch()
    try:
        with FileLock(path / ".lock", timeout=0):
            run = RunFolder(path, module)
            try:
                yield run
            finally:
                run.board.close()
    except Timeout:
        raise InputError(f"another process is training in {path}") from None
