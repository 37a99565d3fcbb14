"""The square from above."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.puddle_world import GOAL, PUDDLES
from blindtrial_envs.drawing.shapes import Artist, Circle, Line, Scenery, Shape, rectangle


def _scenery(theta: Record) -> Scenery:
    width = 2 * float(theta["puddle_radius"])
    puddles = [
        Line("hazard", [(left, bottom), (right, top)], width)
        for left, right, bottom, top in (PUDDLES if width else ())
    ]
    return Scenery(
        (-0.03, -0.03, 1.03, 1.03),
        [rectangle("ground", 0, 0, 1, 1), *puddles, rectangle("goal", GOAL, GOAL, 1, 1)],
    )


def _draw(state: Record, theta: Record) -> list[Shape]:
    return [Circle("agent", (float(state["x"]), float(state["y"])), 0.02)]


ARTIST = Artist(scenery=_scenery, draw=_draw, frame_seconds=0.1)
