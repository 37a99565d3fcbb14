"""Records one episode of any lane that can be drawn, as an MP4 or a GIF."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, islice, tee
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from blindtrial_envs.domain import Domain
from blindtrial_envs.drawing.episodes import Episode, Wanted, find_episode
from blindtrial_envs.drawing.film import ARTISTS, MAX_FRAMES, film_episode, find_artist
from blindtrial_envs.drawing.painting import paint_film
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.lanes import GymLanes
from blindtrial_envs.spaces import Buffer

# The most frames in each kind of file. A GIF is made in memory.
FORMATS = {".mp4": 9000, ".gif": MAX_FRAMES}

# Steps that come quicker than this are not all rendered: that is most of a video's cost.
_MOST_FRAMES_A_SECOND = 30
_SHORTEST_SIDE = 320
_LAST_FRAME_SECONDS = 1.0
# Browsers slow down a GIF that is any quicker.
_SHORTEST_FRAME_SECONDS = 0.02


class OpenLane(Protocol):
    def __call__(self, *, drawing: bool) -> Lanes: ...


class Video(NamedTuple):
    """`episode` tells of the whole episode, even where only its first `steps_shown` are seen."""

    episode: Episode
    frames: int
    steps_shown: int

    @property
    def cut(self) -> bool:
        return self.steps_shown < self.episode.steps


def can_be_drawn(domain: Domain) -> bool:
    if isinstance(domain, GymDomain):
        return domain.description.frames_per_second is not None
    return domain.name in ARTISTS


def frame_seconds(domain: Domain) -> float:
    """How long one picture is shown, or `InputError` if the domain cannot be drawn."""
    if not isinstance(domain, GymDomain):
        return find_artist(domain.name).frame_seconds
    if (rate := domain.description.frames_per_second) is None:
        raise InputError(
            f'{domain.name} cannot be drawn: its metadata["render_modes"] has no "rgb_array".'
        )
    return 1 / rate


def record_episode(
    open_lane: OpenLane,
    actions_for: Callable[[Lanes], Iterable[Buffer]],
    episode: Wanted,
    path: Path,
    max_seconds: float = math.inf,
) -> Video:
    """Write the episode that `find_episode` finds. Drawing it may take `max_seconds` more."""
    most = FORMATS[path.suffix.lower()]
    with closing(open_lane(drawing=False)) as lanes:
        seconds, actions = frame_seconds(lanes.domain), actions_for(lanes)
        if lanes.domain.compiled:
            film = film_episode(lanes, actions, episode, max_frames=most, max_seconds=max_seconds)
            _save(paint_film(film), seconds, path)
            return Video(film.episode, len(film.frames), film.frames[-1].step)
        # Rendering is slow, so the episode is found first, and then played again.
        actions, again = tee(actions)
        found = find_episode(lanes, actions, episode, kept=0, seconds=max_seconds)
        start, whole = found.start, found.episode
    stride = math.ceil(round(1 / seconds / _MOST_FRAMES_A_SECOND, 6))
    shown: list[int] = []

    def pictures(lanes: Lanes) -> Iterator[Image.Image]:
        assert isinstance(lanes, GymLanes)
        steps, deadline = lanes.replay((action, ()) for action in again), math.inf
        for step, _ in enumerate(islice(steps, start, start + whole.steps + 1)):
            if shown and (lanes.failures or len(shown) == most or monotonic() > deadline):
                return
            if step % stride == 0 or step == whole.steps:
                yield _enlarged(Image.fromarray(lanes.render(0)))
                shown.append(step)
                deadline = min(deadline, monotonic() + max_seconds)
        if not shown:
            raise InputError(f"{lanes.domain.name} failed when it was built for drawing.")

    with closing(open_lane(drawing=True)) as lanes:
        _save(pictures(lanes), seconds * stride, path)
    return Video(whole, len(shown), shown[-1])


def _enlarged(picture: Image.Image) -> Image.Image:
    """A player would blur the few pixels of an Atari screen."""
    times = max(1, min(_SHORTEST_SIDE // min(picture.size), 1024 // max(picture.size)))
    return picture.resize((picture.width * times, picture.height * times), Image.Resampling.NEAREST)


def _save(pictures: Iterator[Image.Image], seconds: float, path: Path) -> None:
    first = next(pictures)  # which fails, if any does, before there is a file
    if path.suffix.lower() == ".gif":
        frames = [picture.quantize() for picture in chain([first], pictures)]
        durations = [1000 * max(seconds, _SHORTEST_FRAME_SECONDS)] * len(frames)
        durations[-1] = 1000 * _LAST_FRAME_SECONDS
        frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)
        return
    import av
    from av.video.reformatter import VideoReformatter

    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        rate = Fraction(1 / seconds).limit_denominator(1000)
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "threads": "1"})
        # What every browser plays needs an even width and height.
        width, height = (side + side % 2 for side in first.size)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        # It gets no threads: a fork of this process would wait for them for ever.
        converter = VideoReformatter()
        for picture in chain([first], pictures):
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame = converter.reformat(frame, width, height, "yuv420p", threads=1)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
