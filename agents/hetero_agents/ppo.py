"""PPO, with each junction an agent that has its own advantages, and shared weights."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hetero_agents.advantages import estimate
from hetero_agents.config import TrainConfig
from hetero_agents.model import Model
from hetero_agents.optimiser import Optimiser
from hetero_agents.passes import Terms, passes
from hetero_agents.rollout import Rollout
from hetero_agents.segments import segment_log_softmax, segment_sum
from hetero_agents.topology import Buckets, Indices, Topology

_ILLEGAL = -1e9  # as good as −∞ in a softmax, and 0 × it is no NaN
_OUTLIER = 6.0  # standard deviations of the advantages


class Samples(NamedTuple):
    """Snapshots of all rollouts' networks, joined as one graph. The second axis is time."""

    lane_groups: Tensor  # [L, T, F_L]
    movements: Tensor  # [M, T, F_M]
    masks: Tensor  # [sum of |P_j|, T]
    actions: Tensor  # [J, T]
    log_probs: Tensor  # [J, T]
    advantages: Tensor  # [J, T]
    returns: Tensor  # [J or M, T]


def clipped_loss(log_ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """Per sample, −min(ρ A, clip(ρ, 1 ± ε) A)."""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def join(rollouts: Sequence[Rollout], config: TrainConfig, device: str) -> Samples:
    """Advantages are standardised over the whole iteration.

    With ``per_rollout`` each rollout's are first brought to one scale, or busy networks would
    drown out quiet ones.
    """
    estimates, targets = zip(*(estimate(rollout, config) for rollout in rollouts))
    advantages, returns = np.concatenate(estimates), np.concatenate(targets)
    if config.per_rollout:
        advantages = np.concatenate([(a - a.mean()) / (a.std() + 1e-8) for a in estimates])
        advantages = advantages.clip(-_OUTLIER, _OUTLIER)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    stored = [np.concatenate([getattr(r, name) for r in rollouts]) for name in Samples._fields[:5]]
    tensors = map(torch.from_numpy, (*stored, advantages, returns))
    return Samples(*((t.float() if t.is_floating_point() else t).to(device) for t in tensors))


def losses(
    scores: Tensor, values: Tensor, buckets: Buckets, batch: Samples, clip: float, whole: Tensor
) -> Terms:
    """The batch's part of the means over a minibatch, whose masks are ``whole``.

    A decision with one legal phase trains only the critic.
    """
    junctions = len(batch.actions)
    logits = buckets.logits(scores).masked_fill(batch.masks == 0, _ILLEGAL)
    log_probs = segment_log_softmax(logits, buckets.junction, junctions)
    taken = log_probs.gather(0, buckets.starts[:, None] + batch.actions)
    entropy = -segment_sum(log_probs.exp() * log_probs, buckets.junction, junctions)
    share = _is_choice(batch.masks, buckets) / _is_choice(whole, buckets).sum().clamp(min=1)
    log_ratio = taken - batch.log_probs
    return {
        "policy_loss": (clipped_loss(log_ratio, batch.advantages, clip) * share).sum(),
        "imitation_loss": -(taken * share).sum(),
        "value_loss": (values - batch.returns).square().mean(0).sum() / whole.shape[1],
        "entropy": (entropy * share).sum(),
        "kl": ((log_ratio.expm1() - log_ratio) * share).sum(),
    }


def update(
    model: Model,
    optimiser: Optimiser,
    rollouts: Sequence[Rollout],
    config: TrainConfig,
    imitate: bool,
    rng: np.random.Generator,
) -> dict[str, float]:
    """One iteration's gradient steps. Returns the means of ``losses``.

    Each minibatch takes the same number of snapshots from every rollout. So the index arrays are
    built once per iteration, and a minibatch is a slice along time.
    """
    device = next(model.parameters()).device
    samples = join(rollouts, config, str(device))
    graph = Topology([rollout.wiring for rollout in rollouts], str(device))
    buckets = Buckets([a for rollout in rollouts for a in rollout.wiring.incidences], str(device))
    junctions, horizon = samples.actions.shape
    parts = int(np.clip(round(junctions * horizon / config.minibatch), 1, horizon))
    epochs = 2 * config.epochs if imitate else config.epochs
    schedule = [t for _ in range(epochs) for t in np.array_split(rng.permutation(horizon), parts)]

    def terms_of(whole: Tensor, times: Indices) -> Terms:
        index = torch.as_tensor(times, device=device)
        batch = Samples(*(tensor.index_select(1, index) for tensor in samples))
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            scores, values = model(graph, batch.lane_groups, batch.movements)
        terms = losses(scores, values, buckets, batch, config.clip, whole)
        loss = terms["policy_loss"] - config.entropy * terms["entropy"]
        loss = terms["imitation_loss"] if imitate else loss
        return {**terms, "loss": loss + config.value_weight * terms["value_loss"]}

    history = []
    with passes(model, junctions, horizon // parts) as runner:
        for times in schedule:
            whole = samples.masks[:, times.tolist()]
            history.append(runner.backward(partial(terms_of, whole), times))
            if not imitate and history[-1]["kl"] > config.max_kl:
                break
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.max_gradient)
            optimiser.step()
    shown = ("imitation_loss",) if imitate else ("policy_loss", "kl")
    return {name: fmean(m[name] for m in history) for name in (*shown, "value_loss", "entropy")}


def _is_choice(masks: Tensor, buckets: Buckets) -> Tensor:
    """[J, T]: whether more than one phase is legal."""
    return segment_sum(masks.float(), buckets.junction, len(buckets.starts)) > 1


def _has_fast_bfloat16(device: torch.device) -> bool:
    """On a CPU that has the instructions it halves an update's time; elsewhere it is emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
