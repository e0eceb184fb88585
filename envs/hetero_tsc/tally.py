"""From who heads for which movement to the columns of ``counts``. It needs no simulator.

It takes no matrix product: on a large network that would wake BLAS's threads, which then spin
beside SUMO and hold up the agent.
"""

import numpy as np
from numpy.typing import NDArray

from hetero_tsc.graph import Indices
from hetero_tsc.traffic import BANDS_M, QUEUE_M_S, RANGE_M, Count, Floats, Sight

type Weights = NDArray[np.float64] | None
_BANDS = np.array(BANDS_M)
_SLOTS = len(BANDS_M) + 1  # the last is out of range
_ARRIVALS = {
    2.5: Count.ARRIVING_2,
    5.0: Count.ARRIVING_5,
    7.5: Count.ARRIVING_7,
    10.0: Count.ARRIVING_10,
    15.0: Count.ARRIVING_15,
}
_ARRIVALS_S = np.array(list(_ARRIVALS))
_HALTED = len(_ARRIVALS) + 1  # a vehicle's class, after: arrives within each of those times, later
_CLASSES = _HALTED + 1
_COMING_M = np.array([70.0, RANGE_M])
# Plain ints index arrays several times faster than the enum's members.
_SPEED, _NEAREST, _COMING, _BUSES, _BEYOND, _BUSES_BEYOND = map(
    int,
    (
        Count.SPEED_15,
        Count.NEAREST,
        Count.COMING_MOVING_70,
        Count.BUSES_HALTED,
        Count.HALTED_BEYOND,
        Count.BUSES_BEYOND,
    ),
)


def _sums() -> NDArray[np.bool_]:
    """[counts, distance band × class]: the cells whose vehicles make up each count."""
    sums = np.zeros((len(Count), _SLOTS, _CLASSES), bool)
    for band in range(len(BANDS_M)):
        sums[[Count.HALTED, Count.HALTED_15 + band], band, _HALTED] = 1
        sums[[Count.MOVING, Count.MOVING_15 + band], band, :_HALTED] = 1
        for classes, count in enumerate(_ARRIVALS.values(), 1):
            sums[count, band, :classes] = 1
    sums[Count.HALTED_BEYOND, -1, _HALTED] = sums[Count.MOVING_BEYOND, -1, :_HALTED] = 1
    return sums.reshape(len(Count), -1)


class _Adder:
    """Adds each vehicle to the rows of ``sums`` that hold its cell."""

    def __init__(self, sums: NDArray[np.bool_]) -> None:
        self._spare = len(sums)  # the row that pads each cell's list
        rows = np.where(sums, np.arange(len(sums))[:, None], self._spare)
        self._rows = np.sort(rows, axis=0)[: sums.sum(axis=0).max()]

    def __call__(self, cell: Indices, movement: Indices, share: Weights, movements: int) -> Floats:
        """[rows, M]"""
        bins = (self._rows * (movements + 1)).take(cell, 1)
        bins += movement
        weights = None if share is None else np.tile(share, len(bins))
        sums = np.bincount(bins.ravel(), weights, (self._spare + 1) * (movements + 1))
        return sums.reshape(-1, movements + 1)[:-1, :-1].astype(np.float32)


_add_all = _Adder(_sums())
_add_buses = _Adder(_sums()[[Count.HALTED, Count.MOVING, Count.ARRIVING_10]])


def tally(
    movements: int,
    ahead: Sight,
    beyond: Sight,
    speed: NDArray[np.float64],
    halted: NDArray[np.bool_],
    is_bus: NDArray[np.bool_],
) -> Floats:
    """[len(Count), M], by rows since those are quick to fill. What is not of approaching is 0.

    ``ahead`` is of each vehicle's next light, and ``beyond`` of the one after.
    """
    vehicle, movement, distance, share = ahead
    speed = speed[vehicle]
    cell = _ARRIVALS_S.searchsorted(distance / (speed + 1e-9))
    cell[halted[vehicle]] = _HALTED
    band = _BANDS.searchsorted(distance)
    cell += band * _CLASSES
    counts = _add_all(cell, movement, share, movements)
    weights = speed if share is None else speed * share
    slot = movement * _SLOTS + band
    counts[_SPEED:_NEAREST] = _by_movement(slot, weights, _SLOTS, movements)[:-1]
    nearest = np.full(movements + 1, RANGE_M)
    np.minimum.at(nearest, movement, distance)
    np.maximum(nearest[:-1], 0, out=counts[_NEAREST])
    if len(buses := is_bus[vehicle].nonzero()[0]):
        shares = None if share is None else share[buses]
        counts[_BUSES:_BEYOND] = _add_buses(cell[buses], movement[buses], shares, movements)
        far = (distance[buses] > RANGE_M) & (speed[buses] < QUEUE_M_S)
        queued = np.where(far, movement[buses], movements)
        counts[_BUSES_BEYOND] = _by_movement(queued, shares, 1, movements)[0]

    vehicle, movement, distance, share = beyond
    slot = (movement * 3 + _COMING_M.searchsorted(distance)) * 2 + halted[vehicle]
    counts[_COMING:_BUSES] = _by_movement(slot, share, 6, movements)[:4]
    return counts


def _by_movement(cells: Indices, weights: Weights, width: int, movements: int) -> Floats:
    """A histogram as [``width`` cells of one movement, M], without those who head for none."""
    histogram = np.bincount(cells, weights, (movements + 1) * width).astype(np.float32)
    return histogram.reshape(movements + 1, -1)[:-1].T
