"""What a drawing is made of. Coordinates are in the domain's own units, and y points up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from blindtrial_envs.compiling import Record

Point = tuple[float, float]

# What a shape is, not its colour: each painter has its own palette.
Role = Literal["ground", "guide", "goal", "hazard", "agent", "rival", "detail"]


class Line(NamedTuple):
    """An open path with round ends. A `width` of 0 is a hairline."""

    role: Role
    points: Sequence[Point]
    width: float = 0.0


class Circle(NamedTuple):
    """A filled disc."""

    role: Role
    centre: Point
    radius: float


class Polygon(NamedTuple):
    """A filled outline."""

    role: Role
    points: Sequence[Point]


Shape = Line | Circle | Polygon


class Scenery(NamedTuple):
    """What stays still through an episode. `window` is its left, bottom, right and top."""

    window: tuple[float, float, float, float]
    shapes: Sequence[Shape]


class Move(NamedTuple):
    """One step of one lane, as the engine's records; `before` is a copy that may be changed.

    `before.action` is the action that reached the domain, after action noise.
    """

    before: Record
    after: Record
    theta: Record
    rules: Record


@dataclass(frozen=True, kw_only=True)
class Artist:
    """Draws one domain. States and thetas are the records that its kernels get.

    scenery(theta)        what stays still
    draw(state, theta)    what moves, from back to front
    between(move)         where one step spans many frames: the states inside it, without its ends
    opening(lane, theta)  where time passes before an episode's first step: the states before it
    """

    scenery: Callable[[Record], Scenery]
    draw: Callable[[Record, Record], Sequence[Shape]]
    frame_seconds: float
    between: Callable[[Move], Iterable[Record]] = lambda move: ()
    opening: Callable[[Record, Record], Iterable[Record]] = lambda lane, theta: ()


def rectangle(role: Role, left: float, bottom: float, right: float, top: float) -> Polygon:
    return Polygon(role, [(left, bottom), (right, bottom), (right, top), (left, top)])
