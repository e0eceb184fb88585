import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector as flat

from helpers import run, write_routes
from hetero_agents import Policy, TrainConfig, passes, ppo
from hetero_agents.episodes import Episode, plan_episodes
from hetero_agents.model import ModelConfig, MovementGNN, UsersModel
from hetero_agents.policy import FURTHER
from hetero_agents.ppo import Samples, clipped_loss, join, losses, update
from hetero_agents.rollout import Job, collect
from hetero_agents.topology import Buckets, Topology
from hetero_tsc import Count, EnvConfig, control_graph, load_scenario


def test_the_clipped_loss_by_hand():
    ratios, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([1.0, -1.0, 1.0, -1.0])
    assert clipped_loss(ratios.log(), advantages, 0.2).tolist() == pytest.approx(
        [-1.2, 1.5, -0.5, 0.8]
    )


def test_losses_by_hand_and_a_forced_choice_trains_only_the_critic():
    """The paper's example, logits 1.9 and 0.2: once with a free choice and once without."""
    incidence = np.kron([[1, 1, 0, 0], [0, 0, 1, 1]], [1, 0]).astype(np.int8)
    scores = torch.tensor([1.2, 0.7, 0.6, -0.4]).view(4, 1, 1).repeat(1, 2, 1)
    batch = Samples(
        None,
        None,
        masks=torch.tensor([[1, 0], [1, 1]]),
        actions=torch.tensor([[0, 1]]),
        log_probs=torch.tensor([[0.8, 1.0]]).log(),
        advantages=torch.tensor([[2.0, 100.0]]),
        returns=torch.tensor([[1.0, 3.0]]),
    )
    p = 1 / (1 + math.exp(-1.7))
    terms = losses(scores, torch.zeros(1, 2), Buckets([incidence]), batch, 0.2, batch.masks)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(
        {
            "policy_loss": -2 * p / 0.8,
            "imitation_loss": -math.log(p),
            "value_loss": 5,
            "entropy": -p * math.log(p) - (1 - p) * math.log(1 - p),
            "kl": p / 0.8 - 1 - math.log(p / 0.8),
        },
        abs=1e-5,
    )


def test_networks_give_equally_many_samples_as_in_the_paper():
    shapes = ("5x2", "3x3", "4x4", "5x3", "5x5")
    scenarios = [load_scenario(f"grid:{shape}") for shape in shapes]
    env, rng = EnvConfig(demand_scale=0.7), np.random.default_rng(0)
    episodes = plan_episodes(scenarios, env, TrainConfig.of("paper"), rng)
    names = [episode.scenario.name for episode in episodes]
    assert [names.count(f"grid:{shape}") for shape in shapes] == [18, 21, 9, 10, 5]
    assert all(0.6 <= episode.config.demand_scale <= 0.8 for episode in episodes)


@pytest.fixture(scope="module", params=[False, True], ids=["by junction", "by movement"])
def experience(grid, request):
    torch.manual_seed(0)
    ours = dict.fromkeys(("by_movement", "foe_mean", "weighted"), request.param)
    model = MovementGNN(ModelConfig(movement_features=44 + 2 * request.param, **ours))
    config = TrainConfig(horizon=30, batch=300, vary_rules=True)
    scenarios = [grid, load_scenario("random:1")]
    episodes = plan_episodes(scenarios, EnvConfig(), config, np.random.default_rng(0))
    return model, config, [collect(Job(e, model, config)) for e in episodes]


def test_a_critic_of_movements_learns_a_users_reward_in_equal_shares(grid):
    env = EnvConfig(reward=lambda traffic: np.arange(5.0), duration=10)
    model = MovementGNN(ModelConfig(by_movement=True))
    rollout = collect(Job(Episode(grid, env, 0), model, TrainConfig(horizon=2)))
    assert np.bincount(rollout.wiring.junction, rollout.rewards[:, 0]) == pytest.approx(range(5))
    assert rollout.reward == 2


@pytest.mark.parametrize("by_movement", [False, True])
def test_bus_priority_charges_for_each_halted_bus(crossroads, tmp_path, by_movement):
    routes = write_routes(
        tmp_path / "r.xml",
        '<vType id="bus" vClass="bus" accel="0.001"/>',
        '<trip id="0" type="bus" depart="0" from="left0A0" to="A0right0" departPos="99" '
        'departSpeed="0"/>',
    )
    episode = Episode(load_scenario(crossroads, routes), EnvConfig(duration=10), 0)
    model = MovementGNN(ModelConfig(by_movement=by_movement))
    configs = (TrainConfig(horizon=3, crowding=0, bus_priority=cost) for cost in (0, 5))
    plain, charged = (collect(Job(episode, model, config)) for config in configs)
    assert (plain.rewards - charged.rewards).sum(axis=0) == pytest.approx([5, 5, 5])


def test_a_waiting_person_costs_extra_under_walker_priority():
    scenario = load_scenario("random:7")
    episode = Episode(scenario, EnvConfig(duration=300, interval=5), 0)
    model = MovementGNN(ModelConfig(by_movement=True))
    plain, charged = (
        collect(Job(episode, model, TrainConfig(horizon=60, crowding=0, walker_priority=cost)))
        for cost in (0, 2)
    )
    halted = np.expm1(plain.movements[:, 1:, Count.HALTED])
    walkers = halted * control_graph(scenario, episode.config).is_crossing[:, None]
    assert 0 < walkers.sum() < halted.sum()
    assert (plain.rewards - charged.rewards)[:, :-1] == pytest.approx(2 * walkers, abs=1e-3)


def test_crowding_makes_a_long_queue_cost_more_per_vehicle(with_crossings):
    scenario = load_scenario(with_crossings)
    episode = Episode(scenario, EnvConfig(duration=200, interval=5, demand_scale=2), 0)
    model = MovementGNN(ModelConfig(by_movement=True))
    plain, crowded = (
        -collect(Job(episode, model, TrainConfig(horizon=40, crowding=crowding))).rewards
        for crowding in (0, 0.5)
    )
    assert plain.max() > 6
    lanes = np.array([[m.lanes] for m in control_graph(scenario, episode.config).movements])
    assert crowded == pytest.approx(plain * np.sqrt(1 + plain / lanes / 2)) and lanes.max() > 1


def test_spillback_charges_for_a_long_queue_past_a_junction():
    counts = len(Count) - FURTHER
    model = MovementGNN(ModelConfig(movement_features=44 + counts, counts=counts, by_movement=True))
    episode = Episode(
        load_scenario("grid:3x3", coverage=0.5), EnvConfig(demand_scale=3, interval=5), 0
    )
    free, charged = (
        collect(Job(episode, model, TrainConfig(horizon=150, crowding=0, spillback=cost)))
        for cost in (0, 2)
    )
    spilled = np.expm1(free.movements[:, 1:, 44 + Count.SPILLED - FURTHER])
    assert (spilled > 10).any() and ((spilled > 0) & (spilled < 10)).any()
    spilled = np.maximum(spilled - 10, 0)
    assert (free.rewards - charged.rewards)[:, :-1] == pytest.approx(2 * spilled, abs=1e-3)


def test_impatience_charges_for_each_vehicle_and_minute_unserved(grid):
    episode = Episode(grid, EnvConfig(duration=200, interval=5), 0)
    counts = len(Count) - FURTHER
    model = MovementGNN(ModelConfig(movement_features=44 + counts, counts=counts, by_movement=True))
    plain, impatient = (
        collect(Job(episode, model, TrainConfig(horizon=40, crowding=0, impatience=impatience)))
        for impatience in (0, 3)
    )
    columns = [Count.HALTED, 44 + Count.UNSERVED - FURTHER]
    halted, wait = np.expm1(plain.movements[:, 1:, columns]).T
    assert (halted * wait).max() > 60
    charged = (plain.rewards - impatient.rewards)[:, :-1].T
    assert charged == pytest.approx(halted * wait / 20, 1e-4)


def test_the_learner_sees_the_probabilities_that_the_workers_drew_from(experience):
    model, config, rollouts = experience
    samples = join(rollouts, config, "cpu")
    scores, values = model(Topology([r.wiring for r in rollouts]), *samples[:2])
    buckets = Buckets([a for rollout in rollouts for a in rollout.wiring.incidences])
    terms = losses(scores, values, buckets, samples, 0.2, samples.masks)
    assert terms["kl"].item() == pytest.approx(0, abs=1e-7)
    stored = np.concatenate([rollout.values[:, :-1] for rollout in rollouts])
    assert values.detach().numpy() == pytest.approx(stored, abs=1e-4)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_a_minibatch_in_several_passes_or_threads_gives_the_same_step(
    experience, monkeypatch, threads
):
    model, _, rollouts = experience
    monkeypatch.setattr(ppo, "_has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(passes, "_FEWEST_SAMPLES", 1)

    def step(most, count):
        monkeypatch.setattr(passes, "_MOST_SAMPLES", most)
        threads(count)
        pupil, config = deepcopy(model), TrainConfig(epochs=1, max_kl=1e9)
        optimiser = torch.optim.SGD(pupil.parameters(), 1)
        means = update(pupil, optimiser, rollouts, config, False, np.random.default_rng(0))
        assert torch.get_num_threads() == count
        assert not torch.equal(pupil.score.weight, model.score.weight)
        return flat(pupil.parameters()), means

    (whole, means), (split, split_means) = step(10_000, 1), step(70, 3)
    torch.testing.assert_close(split, whole)
    assert split_means == pytest.approx(means, abs=1e-5)
    assert torch.equal(step(70, 3)[0], split)


def test_a_policy_decides_on_one_thread_and_leaves_torch_as_it_was(grid, threads):
    class Counter(torch.nn.Module):
        def forward(self, graph, lane_groups, movements):
            seen.append(torch.get_num_threads())
            return movements[..., :1]

    seen = []
    threads(3)
    run(grid, Policy(UsersModel(Counter(), ModelConfig()), "default"), duration=4)
    assert seen == [1, 1] and torch.get_num_threads() == 3


GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")


@pytest.mark.parametrize(
    ("device", "halved", "error"),
    [
        ("cpu", True, 0.1),
        pytest.param("cuda", False, 1e-3, marks=GPU),
        pytest.param("cuda", True, 0.1, marks=GPU),
    ],
)
def test_bfloat16_and_a_gpu_take_the_same_step(experience, monkeypatch, device, halved, error):
    model, _, rollouts = experience

    def step(device, halved):
        monkeypatch.setattr(ppo, "_has_fast_bfloat16", lambda device: halved)
        pupil, config = deepcopy(model).to(device), TrainConfig(epochs=1, max_kl=1e9)
        optimiser = torch.optim.SGD(pupil.parameters(), 1)
        update(pupil, optimiser, rollouts, config, False, np.random.default_rng(0))
        return flat(pupil.parameters()).cpu() - flat(model.parameters())

    plain = step("cpu", False)
    assert (step(device, halved) - plain).norm() < error * plain.norm()


def test_an_update_stops_once_the_policy_has_moved_too_far(experience):
    model, _, rollouts = experience
    steps = []
    for limit in (1e-3, 1e9):
        pupil = MovementGNN(model.config)
        pupil.load_state_dict(model.state_dict())
        optimiser = torch.optim.Adam(pupil.parameters(), 0.01)
        update(
            pupil,
            optimiser,
            rollouts,
            TrainConfig(epochs=6, max_kl=limit),
            False,
            np.random.default_rng(0),
        )
        steps.append(int(optimiser.state[pupil.score.weight]["step"]))
    assert steps == [1, 6]
