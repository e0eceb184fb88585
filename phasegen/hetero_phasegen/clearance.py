"""A light's own yellow and all-red, so that a comparison with its program is fair."""

import math

import numpy as np

from hetero_phasegen.net import CROSSING, Light
from hetero_phasegen.programs import own_clearance

_YELLOW_S = (3.0, 6.0)
_LONGEST_ALL_RED_S = 5.0
_REACTION_S = 1.0
_BRAKING_M_S2 = 3.5


def clearance(light: Light) -> tuple[float, float]:
    """Yellow and all-red in s. The yellow is long enough to stop from the fastest approach."""
    roads = [link for link in light.links if link.turn != CROSSING]
    signals = np.array([link.signal for link in light.links])
    foes = np.zeros((light.signals, light.signals), bool)
    first, second = np.nonzero(light.foes)
    foes[signals[first], signals[second]] = True
    yellow, all_red = own_clearance(light.program, sorted({link.signal for link in roads}), foes)
    fastest = max((link.speed for link in roads), default=0.0)
    needed = math.ceil(_REACTION_S + fastest / (2 * _BRAKING_M_S2))
    return min(max(yellow, needed, _YELLOW_S[0]), _YELLOW_S[1]), min(all_red, _LONGEST_ALL_RED_S)
