"""The car from the side, on a hill whose slope is the one that it feels."""

import math

import numpy as np

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.mountain_car import GOAL, LEFT, RIGHT
from blindtrial_envs.drawing.shapes import Artist, Circle, Line, Point, Polygon, Scenery, Shape

_RISE, _MARGIN, _BOTTOM = 0.3, 0.1, -0.4
# Along the road and above it.
_BODY = (
    *((-0.075, 0.02), (0.075, 0.02), (0.075, 0.05), (0.04, 0.058)),
    *((0.02, 0.088), (-0.045, 0.088), (-0.06, 0.058), (-0.075, 0.055)),
)


def _height(position: float) -> float:
    return _RISE * math.sin(3 * position)


def _scenery(theta: Record) -> Scenery:
    left, right, flag = LEFT - _MARGIN, RIGHT + _MARGIN, _height(GOAL)
    road = [(x, _height(x)) for x in np.linspace(left, right, 81).tolist()]
    return Scenery(
        (left, _BOTTOM, right, 0.55),
        [
            Polygon("ground", [*road, (right, _BOTTOM), (left, _BOTTOM)]),
            Line("guide", road),
            Line("detail", [(GOAL, flag), (GOAL, flag + 0.18)], 0.006),
            Polygon("goal", [(GOAL, flag + 0.18), (GOAL + 0.1, flag + 0.145), (GOAL, flag + 0.11)]),
        ],
    )


def _draw(state: Record, theta: Record) -> list[Shape]:
    x = float(state["position"])
    tilt = math.atan(3 * _RISE * math.cos(3 * x))
    cos, sin = math.cos(tilt), math.sin(tilt)

    def place(along: float, above: float) -> Point:
        return x + along * cos - above * sin, _height(x) + along * sin + above * cos

    return [
        Polygon("agent", [place(*corner) for corner in _BODY]),
        *(Circle("detail", place(along, 0.02), 0.02) for along in (-0.043, 0.043)),
    ]


ARTIST = Artist(scenery=_scenery, draw=_draw, frame_seconds=1 / 30)
