from copy import deepcopy

import pytest
import torch

from hetero_agents.muon import muon
from hetero_agents.optimiser import Optimiser


def step(model, optimiser):
    optimiser.rate = 0.01
    model.zero_grad()
    model(torch.eye(8) * torch.logspace(0, -1, 8)).square().sum().backward()
    optimiser.step()


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 1))


@pytest.mark.parametrize(("use_muon", "expected"), [(True, ["0.weight"]), (False, [])])
def test_muon_takes_only_the_hidden_matrices(model, use_muon, expected):
    step(model, optimiser := Optimiser(model, use_muon, {}))
    moments = [key.split("/") for key in optimiser.moments]
    assert [name for name, moment in moments if moment == "momentum_buffer"] == expected
    assert {name for name, _ in moments} == dict(model.named_parameters()).keys()


@pytest.mark.parametrize("use_muon", [True, False])
def test_it_carries_on_from_its_moments_as_if_it_had_not_stopped(model, use_muon):
    step(model, optimiser := Optimiser(model, use_muon, {}))
    twin = deepcopy(model)
    step(twin, Optimiser(twin, use_muon, deepcopy(optimiser.moments)))
    step(model, optimiser)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_without_muon_it_steps_as_torchs_adam_does(model):
    twin = deepcopy(model)
    ours, theirs = Optimiser(model, False, {}), torch.optim.Adam(twin.parameters(), 0.01)
    for _ in range(3):
        step(model, ours)
        step(twin, theirs)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_a_parameter_without_a_gradient_stays(model):
    first = deepcopy(model[0].requires_grad_(False).state_dict())
    step(model, optimiser := Optimiser(model, True, {}))
    torch.testing.assert_close(model[0].state_dict(), first, rtol=0, atol=0)
    assert {key.partition(".")[0] for key in optimiser.moments} == {"1"}


def test_muon_steps_as_torchs_does_to_within_its_bfloat16():
    torch.manual_seed(0)
    shapes = [(8, 24), (24, 8), (8, 24)]
    ours, theirs = ([torch.ones(shape) for shape in shapes] for _ in range(2))
    momenta = [torch.zeros(shape) for shape in shapes]
    optimiser = torch.optim.Muon(theirs, 0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    for size in 0.0, 1.0, 1e-3, 10.0:
        for matrix in theirs:
            matrix.grad = size * torch.randn_like(matrix)
        muon(ours, [matrix.grad for matrix in theirs], momenta, 0.1, weight_decay=0.5)
        optimiser.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.01)
    assert ours[0].std() > 0.03
