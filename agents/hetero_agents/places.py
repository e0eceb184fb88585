"""Where checkpoints lie. It needs no torch."""

import os
from pathlib import Path

POLICY_FILE = "policy.safetensors"


def checkpoint_file(name: str | os.PathLike[str]) -> Path:
    """The file that ``pretrained``, the folder of a training run, or a path stands for."""
    if name == "pretrained":
        return Path(__file__).with_name("pretrained.safetensors")
    path = Path(name).expanduser()
    return path / POLICY_FILE if path.is_dir() else path
