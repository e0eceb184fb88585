from copy import deepcopy

import pytest
import torch

from hetero_agents.muon import Muon
from hetero_agents.optimiser import Optimiser


def step(model, optimiser):
    optimiser.set_rate(0.01)
    optimiser.zero_grad()
    model(torch.eye(8) * torch.logspace(0, -1, 8)).square().sum().backward()
    optimiser.step()


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 1))


@pytest.mark.parametrize(("muon", "expected"), [(True, ["0.weight"]), (False, [])])
def test_muon_takes_only_the_hidden_matrices(model, muon, expected):
    step(model, optimiser := Optimiser(model, muon, {}))
    moments = [key.split("/") for key in optimiser.moments()]
    assert [name for name, moment in moments if moment == "momentum_buffer"] == expected
    assert {name for name, _ in moments} == dict(model.named_parameters()).keys()


@pytest.mark.parametrize("muon", [True, False])
def test_it_carries_on_from_its_moments_as_if_it_had_not_stopped(model, muon):
    step(model, optimiser := Optimiser(model, muon, {}))
    twin = deepcopy(model)
    step(twin, Optimiser(twin, muon, deepcopy(optimiser.moments())))
    step(model, optimiser)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_muon_steps_as_torchs_does_to_within_its_bfloat16():
    torch.manual_seed(0)
    shapes = [(8, 24), (24, 8), (8, 24), (3, 5)]
    ours, theirs = ([torch.ones(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    optimisers = (
        Muon(ours, weight_decay=0.5),
        torch.optim.Muon(theirs, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
    )
    for size in 0.0, 1.0, 1e-3, 10.0:
        for one, other in zip(ours[:3], theirs):  # the last has no gradient, and so stays
            one.grad = other.grad = size * torch.randn_like(one)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.01)
    assert ours[0].std() > 0.03
    assert (ours[3] == 1).all()
