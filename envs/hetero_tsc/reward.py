"""The default reward: the time that a junction's traffic loses."""

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.traffic import Count, Traffic

_HALTED, _PENDING, _INSIDE_HALTED, _RED_WAIT = map(
    int, (Count.HALTED, Count.PENDING, Count.INSIDE_HALTED, Count.RED_WAIT)
)
_LOSS_SCALE = 3.0  # vehicles; below this the reward is nearly linear in the time lost
_BUS = 3.0  # as so many cars


def default_reward(traffic: Traffic) -> NDArray[np.float64]:
    """[J]: −log1p(x / 3), where x is the ``time_lost`` on all of the junction's movements."""
    return -np.log1p(np.bincount(traffic.graph.junction_of, traffic.time_lost) / _LOSS_SCALE)


def time_lost(traffic: Traffic) -> NDArray[np.float64]:
    """[M]: the time lost per second by all who head for each movement, however far off.

    A vehicle loses 1 − speed / limit, and a bus or tram three times that. One that waits to be
    inserted or stands within the junction loses 1, and so does a person at a kerb. Each minute that
    a movement's queue has stood at red counts as one more vehicle, or a lone car would be cheap to
    leave waiting.
    """
    counts = traffic.counts.T
    loss = np.maximum(1 - traffic.speed / traffic.speed_limit, 0)
    loss[traffic.is_bus] *= _BUS
    driving = np.bincount(traffic.movement, loss, minlength=counts.shape[1] + 1)[:-1]
    standing = counts[_PENDING] + counts[_INSIDE_HALTED] + counts[_RED_WAIT] / 60
    lost: NDArray[np.float64] = driving + standing
    lost += counts[_HALTED] * traffic.graph.is_crossing
    return lost
