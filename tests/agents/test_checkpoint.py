import json
import os
import pickle
import re

import pytest
import safetensors
import safetensors.torch
import torch

import hetero_tsc
from hetero_agents import checkpoint_file, load_policy
from hetero_agents.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from hetero_agents.model import ModelConfig, MovementGNN
from hetero_tsc import HeteroError, InputError


@pytest.fixture
def saved(tmp_path):
    checkpoint = Checkpoint(MovementGNN(ModelConfig(width=8)), "default", {"iteration": 3})
    save_checkpoint(checkpoint, tmp_path / "policy.safetensors")
    return checkpoint, tmp_path / "policy.safetensors"


def test_a_checkpoint_comes_back_whole(saved):
    checkpoint, path = saved
    loaded = load_checkpoint(path.parent)
    torch.testing.assert_close(loaded.model.state_dict(), checkpoint.model.state_dict())
    assert (loaded.features, loaded.training) == ("default", {"iteration": 3})


def test_the_shipped_weights_are_small_and_saw_only_what_the_model_card_says():
    assert checkpoint_file("pretrained").stat().st_size < 2_000_000
    nets = load_checkpoint("pretrained").training["settings"]["nets"]
    allowed = (
        r"random:[1-3]?\d?\d|transit:[45]\d\d|avenue:[6-8]\d\d|grid:[2-5]x[2-5]"
        r"|.*/imports/(london|baltimore)-.*"
    )
    assert nets and all(re.fullmatch(allowed, net) for net in nets)


def test_a_policy_refuses_features_that_it_was_not_trained_on(grid):
    with pytest.raises(InputError, match=r"trained on the 'default' features.*'paper'"):
        load_policy().reset(hetero_tsc.parallel_env(grid, preset="paper").graph)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: pickle.dumps({"weights": [1.0]}),
        lambda data: safetensors.torch.save({"other": torch.zeros(1)}),
    ],
)
def test_a_damaged_or_foreign_file_gets_one_line(saved, spoil):
    _, path = saved
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"\A.*damaged or is not a hetero-tsc checkpoint.*\Z"):
        load_policy(path)


def test_a_later_format_is_named(saved):
    _, path = saved
    path.write_bytes(safetensors.torch.save({}, {"hetero_tsc": json.dumps({"version": 99})}))
    with pytest.raises(HeteroError, match="format version 99"):
        load_policy(path)


def test_a_full_disk_leaves_the_previous_checkpoint(saved):
    _, path = saved
    if not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("needs /dev/full")
    before = path.read_bytes()
    path.with_name(path.name + ".partial").symlink_to("/dev/full")
    with pytest.raises(HeteroError, match="No space left"):
        save_checkpoint(Checkpoint(MovementGNN(ModelConfig()), "default"), path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
