"""Draws one episode of a lane, frame by frame, as the lane's actions are replayed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from time import monotonic
from typing import NamedTuple

from blindtrial_envs.compiling import Record
from blindtrial_envs.drawing import acrobot, helicopter, keepaway, mountain_car, puddle_world
from blindtrial_envs.drawing.shapes import Artist, Move, Scenery, Shape
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer
from blindtrial_envs.step import DONE, FIRST, FROZEN, RESTING, TERMINATED

MAX_FRAMES = 1500
MAX_SECONDS = 10.0

# By the domain's name. A domain that is not here has no films.
ARTISTS: dict[str, Artist] = {
    "acrobot": acrobot.ARTIST,
    "helicopter": helicopter.ARTIST,
    "keepaway": keepaway.ARTIST,
    "keepaway-4v3": keepaway.ARTIST,
    "keepaway-5v4": keepaway.ARTIST,
    "mountain-car": mountain_car.ARTIST,
    "puddle-world": puddle_world.ARTIST,
}


def find_artist(domain: str) -> Artist:
    if domain not in ARTISTS:
        raise InputError(f"{domain} has no drawing; {', '.join(ARTISTS)} do.")
    return ARTISTS[domain]


class Frame(NamedTuple):
    """`step` counts from 0 within the episode, and `reward` is the return so far."""

    step: int
    reward: float
    shapes: Sequence[Shape]


@dataclass(frozen=True)
class Film:
    """One episode. `episode` counts from 0 through the lane's trials, probes included.

    `steps` and `reward` are the whole episode's, even where its frames were `cut` at the limit.
    `last` says that the lane has no later episode.
    """

    scenery: Scenery
    frames: list[Frame]
    frame_seconds: float
    episode: int
    trial: int
    probe: bool
    steps: int
    reward: float
    terminated: bool
    cut: bool
    last: bool


@dataclass
class _Episode:
    number: int
    trial: int
    end: Record = None
    # The lane's record after each of its first steps.
    records: list[Record] = field(default_factory=list)


def film_episode(
    lanes: Lanes,
    actions: Iterable[Buffer],
    episode: int | None = None,
    *,
    max_frames: int = MAX_FRAMES,
    max_seconds: float = MAX_SECONDS,
) -> Film:
    """Play one lane that has not started, with its actions from step 1, each a batch of one.

    Without `episode`, film the last that the actions reach within `max_seconds`.
    """
    artist = find_artist(lanes.domain.name)
    if lanes.count != 1:
        raise ValueError("a film is of one lane")
    found = None
    for found in _episodes(lanes, actions, max_frames, max_seconds):
        if found.number == episode:
            break
    if found is None or episode not in (None, found.number):
        reached = found.number + 1 if found else 0
        raise InputError(f"Only the first {reached:,} episodes of this lane can be replayed.")
    theta, rules = lanes.arrays.thetas[0, found.trial], lanes.arrays.rules[0]
    frames = list(islice(_frames(artist, found.records, theta, rules), max_frames))
    flags, steps = int(found.end["flags"]), int(found.end["step"])
    return Film(
        scenery=artist.scenery(theta),
        frames=frames,
        frame_seconds=artist.frame_seconds,
        episode=found.number,
        trial=found.trial,
        probe=bool(flags & FROZEN),
        steps=steps,
        reward=float(found.end["episode_return"]),
        terminated=bool(flags & TERMINATED),
        cut=frames[-1].step < steps,
        last=bool(flags & DONE),
    )


def _episodes(
    lanes: Lanes, actions: Iterable[Buffer], kept: int, seconds: float
) -> Iterator[_Episode]:
    """Each episode as it ends; then the one that the actions stop in, if there is one."""
    records, current, number, deadline = lanes.arrays.lanes, None, 0, monotonic() + seconds
    for step in lanes.replay((action, ()) for action in actions):
        flags = step.flags.item()
        if flags & FIRST:
            current, number = _Episode(number, int(records[0]["trial"]), records[0]), number + 1
        if current and len(current.records) < kept:
            current.records.append(records[0].copy())
        if current and flags & RESTING:
            current.end = records[0].copy()
            yield current
            current = None
        if flags & DONE or monotonic() > deadline:
            return
    if current:
        yield current


def _frames(artist: Artist, records: list[Record], theta: Record, rules: Record) -> Iterator[Frame]:
    def frame(lane: Record, state: Record) -> Frame:
        return Frame(int(lane["step"]), float(lane["episode_return"]), artist.draw(state, theta))

    for state in chain(artist.opening(records[0], theta), [records[0]["state"]]):
        yield frame(records[0], state)
    for before, after in pairwise(records):
        if after["failure"]:
            return  # its state is not finite
        playing = before.copy()
        playing["action"] = after["action"]
        for state in artist.between(Move(playing, after, theta, rules)):
            yield frame(before, state)
        yield frame(after, after["state"])
