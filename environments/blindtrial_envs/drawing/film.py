"""Draws one episode of a compiled domain as frames of shapes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from blindtrial_envs.compiling import Record
from blindtrial_envs.drawing import acrobot, helicopter, keepaway, mountain_car, puddle_world
from blindtrial_envs.drawing.episodes import Episode, Wanted, find_episode
from blindtrial_envs.drawing.shapes import Artist, Move, Scenery, Shape
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.scoring import theta_place
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer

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


class Film(NamedTuple):
    """`episode` tells of the whole episode, even where its frames were `cut` at the limit."""

    episode: Episode
    scenery: Scenery
    frames: list[Frame]
    frame_seconds: float
    cut: bool


def film_episode(
    lanes: Lanes,
    actions: Iterable[Buffer],
    episode: Wanted = None,
    *,
    max_frames: int = MAX_FRAMES,
    max_seconds: float = MAX_SECONDS,
) -> Film:
    """Draw the episode that `find_episode` finds."""
    artist = find_artist(lanes.domain.name)
    found = find_episode(lanes, actions, episode, kept=max_frames, seconds=max_seconds)
    place = theta_place(found.trial, found.records[0]["probe"], lanes.rules.probe_offset)
    theta, rules = lanes.arrays.thetas[0, place], lanes.arrays.rules[0]
    frames = list(islice(_frames(artist, found.records, theta, rules), max_frames))
    cut = frames[-1].step < found.episode.steps
    return Film(found.episode, artist.scenery(theta), frames, artist.frame_seconds, cut)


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
