"""The two links from the side, under the line that the tip must cross."""

import math

from blindtrial_envs.compiling import Record
from blindtrial_envs.drawing.shapes import Artist, Circle, Line, Scenery, Shape


def _reach(theta: Record) -> float:
    return float(theta["length_1"] + theta["length_2"])


def _scenery(theta: Record) -> Scenery:
    edge, goal = 1.1 * _reach(theta), float(theta["goal_height"])
    return Scenery(
        (-edge, -edge, edge, edge),
        [
            Line("guide", [(-edge, 0), (edge, 0)]),
            Line("goal", [(-edge, goal), (edge, goal)], edge / 80),
        ],
    )


def _draw(state: Record, theta: Record) -> list[Shape]:
    upper, bend = state["motion"][:2].tolist()
    first, second = float(theta["length_1"]), float(theta["length_2"])
    joint = first * math.sin(upper), -first * math.cos(upper)
    tip = joint[0] + second * math.sin(upper + bend), joint[1] - second * math.cos(upper + bend)
    width = _reach(theta) / 14
    return [
        Line("agent", [(0, 0), joint, tip], width),
        *(Circle("detail", pivot, width / 3) for pivot in ((0, 0), joint)),
    ]


ARTIST = Artist(scenery=_scenery, draw=_draw, frame_seconds=0.1)
