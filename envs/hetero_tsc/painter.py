"""Draws the frames of ``render_mode="rgb_array"``. It needs no display."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from hetero_tsc.geometry import Geometry, Points
from hetero_tsc.graph import ControlGraph
from hetero_tsc.traffic import HALT_M_S

_LONG_SIDE, _MARGIN = 800, 12  # pixels
_FINER = 2  # it is drawn this much larger and then reduced, which smooths the lines
_GROUND, _ROAD, _MOVING, _HALTED, _PERSON = "#f6f5f1", "#c4c7cc", "#1d5fc2", "#1b1b1b", "#8e44ad"
_SIGNALS = {"G": "#14a03c", "g": "#8fd14f", "y": "#f5b400", "r": "#e02f2f"}


class Painter:
    """Moving vehicles are blue and halted ones black. Each link's stop line shows its signal."""

    def __init__(self, geometry: Geometry, graph: ControlGraph) -> None:
        low, high = geometry.bounds
        self._scale = _FINER * (_LONG_SIDE - 2 * _MARGIN) / (high - low).max()  # pixels per m
        self._corner = np.array([low[0], high[1]])
        # Video encoders want even sides.
        width, height = np.round((high - low) * self._scale / _FINER / 2 + _MARGIN) * 2 * _FINER
        self._ground = Image.new("RGB", (int(width), int(height)), _GROUND)
        pen = ImageDraw.Draw(self._ground)
        for outline in geometry.outlines:
            pen.polygon(self._pixels(outline), _ROAD)
        for lane, metres in geometry.widths.items():
            pen.line(self._pixels(geometry.lanes[lane]), _ROAD, self._width(metres) + 1, "curve")
        head = max(2.5, 8 / self._scale)  # m before the stop line
        self._heads = [
            [(link.signal, self._pixels(geometry.path(link, head)[:2])) for link in j.light.links]
            for j in graph.junctions
        ]

    def paint(self, poses: Points, states: Sequence[str]) -> NDArray[np.uint8]:
        """[height, width, 3]."""
        image = self._ground.copy()
        pen = ImageDraw.Draw(image)
        for heads, state in zip(self._heads, states):  # a shared lane shows its green, if any
            for signal, points in sorted(heads, key=lambda head: state[head[0]] != "r"):
                pen.line(points, _SIGNALS[state[signal]], self._width(2.8))
        for x, y, angle, speed, length in poses.tolist():
            colour = _PERSON if not length else _HALTED if speed <= HALT_M_S else _MOVING
            heading = np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
            ends = np.array([x, y]) - np.outer([0, max(length, 3 / self._scale)], heading)
            pen.line(self._pixels(ends), colour, self._width(2.2 if length else 1.0))
        return np.array(image.reduce(_FINER))

    def _pixels(self, points: Points) -> list[float]:
        pixels = (points - self._corner) * (self._scale, -self._scale) + _MARGIN * _FINER
        return list(pixels.ravel())

    def _width(self, metres: float) -> int:
        return max(_FINER, round(metres * self._scale))
