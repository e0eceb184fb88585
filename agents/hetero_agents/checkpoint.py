"""Checkpoints: safetensors files with a versioned JSON header. Nothing is ever unpickled."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from hetero_agents.model import Model, ModelConfig, UsersModel, build_model
from hetero_agents.places import checkpoint_file
from hetero_tsc import HeteroError, InputError, write_whole

FORMAT_VERSION = 7
_DEFAULTS_IN_1 = {"interval": 5.0, "horizon": 160}
_KEY = "hetero_tsc"
_EXTRA = "extra/"


@dataclass
class Checkpoint:
    model: Model
    features: str  # the name of the feature set that it was trained on
    training: dict[str, Any] = field(default_factory=dict)  # settings and progress
    extras: dict[str, Tensor] = field(default_factory=dict)  # the optimiser's state


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    model = checkpoint.model
    named = {_EXTRA + name: tensor for name, tensor in checkpoint.extras.items()}
    tensors = {k: v.cpu().clone().contiguous() for k, v in (model.state_dict() | named).items()}
    header = {
        "version": FORMAT_VERSION,
        "features": checkpoint.features,
        "model": asdict(model.config),
        "module": type(model.actor).__name__ if isinstance(model, UsersModel) else None,
        "training": checkpoint.training,
        "sha256": _digest(tensors),
    }
    write_whole(path, safetensors.torch.save(tensors, {_KEY: json.dumps(header)}))


def load_checkpoint(name: str | os.PathLike[str], module: nn.Module | None = None) -> Checkpoint:
    path = checkpoint_file(name)
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["version"] > FORMAT_VERSION:
            raise HeteroError(
                f"{path} has format version {header['version']}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade hetero-tsc"
            )
        if header["sha256"] != _digest(tensors):
            raise ValueError("its weights do not match their checksum")
        if (kind := header.get("module")) and module is None:
            raise HeteroError(
                f"{path} holds the weights of a {kind}: pass one to load_policy as module"
            )
        _migrate(header["version"], header["training"])
        extras = {k.removeprefix(_EXTRA): v for k, v in tensors.items() if k.startswith(_EXTRA)}
        with torch.random.fork_rng(devices=[]):  # loading must not move the user's random stream
            model = build_model(ModelConfig(**header["model"]), module)
        model.load_state_dict({k: v for k, v in tensors.items() if not k.startswith(_EXTRA)})
        return Checkpoint(model, header["features"], header["training"], extras)
    except (
        safetensors.SafetensorError,
        OSError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(f"{path} is damaged or is not a hetero-tsc checkpoint: {cause}") from None


def _migrate(version: int, training: dict[str, Any]) -> None:
    """A run keeps the defaults, the optimiser and the costs that it began with.

    Its model only lacks later options.
    """
    if version == 1:
        stored = training.get("settings", {})
        training["defaults"] = {k: v for k, v in _DEFAULTS_IN_1.items() if stored.get(k) == v}
    if version <= 3:
        training.setdefault("defaults", {})["muon"] = False
    if version <= 4:
        training.setdefault("defaults", {})["crowding"] = 0.0


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()
