"""The craft from above, north up, inside the square that it must not leave."""

from blindtrial_envs.compiling import Record
from blindtrial_envs.domains.helicopter import FARTHEST
from blindtrial_envs.domains.rotations import rotate
from blindtrial_envs.drawing.shapes import Artist, Circle, Line, Point, Scenery, Shape, rectangle


def _scenery(theta: Record) -> Scenery:
    edge = 1.1 * FARTHEST
    return Scenery(
        (-edge, -edge, edge, edge),
        [
            rectangle("ground", -FARTHEST, -FARTHEST, FARTHEST, FARTHEST),
            Line("guide", [(-FARTHEST, 0), (FARTHEST, 0)]),
            Line("guide", [(0, -FARTHEST), (0, FARTHEST)]),
            Circle("goal", (0, 0), 0.5),
        ],
    )


def _draw(state: Record, theta: Record) -> list[Shape]:
    north, east, _ = state["position"].tolist()
    attitude = tuple(state["attitude"].tolist())

    def place(forward: float, right: float) -> Point:
        northward, eastward, _ = rotate(attitude, (forward, right, 0.0))
        return east + eastward, north + northward

    return [
        Line("agent", [place(0, 0), place(-3, 0)], 0.35),
        Line("agent", [place(0.7, 0), place(-0.5, 0)], 1.3),
        Line("detail", [place(1.6, 1.6), place(-1.6, -1.6)], 0.15),
        Line("detail", [place(1.6, -1.6), place(-1.6, 1.6)], 0.15),
    ]


ARTIST = Artist(scenery=_scenery, draw=_draw, frame_seconds=0.1)
