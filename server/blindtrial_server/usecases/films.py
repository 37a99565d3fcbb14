"""Watching one lane of a revealed test run."""

import threading
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from blindtrial_envs.drawing.episodes import Wanted
from blindtrial_envs.drawing.film import Film, film_episode
from blindtrial_envs.drawing.video import Video, frame_seconds, record_episode
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer
from blindtrial_eval.protocol.action_log import recorded_steps
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.errors import refusal
from blindtrial_server.store.videos import video_name
from blindtrial_server.usecases.boards import EntryTask
from blindtrial_server.usecases.user import User

# Anyone may ask for a film, and one can take seconds: they take turns, on one core.
_filming = threading.Lock()
_WAIT_SECONDS = 5
# For finding a video's episode, and as much again for drawing it.
_VIDEO_SECONDS = 300


def get_film(played: EntryTask, task: TaskSpec, lane: int, episode: Wanted) -> Film:
    """A compiled domain's episode, as shapes."""
    _require_recorded(played, lane)
    if not _filming.acquire(timeout=_WAIT_SECONDS):
        raise refusal(503, "busy", "Other replays are being made. Try again in a moment.")
    try:
        with closing(played.draw.open(task, [lane])) as lanes:
            return film_episode(lanes, _recorded_actions(played, lane, lanes), episode)
    finally:
        _filming.release()


def get_video(
    user: User, played: EntryTask, task: TaskSpec, lane: int, episode: Wanted
) -> tuple[str, Video | str | None]:
    """A `gym:` environment's episode: its video's name, and what `Videos.find` says of it."""
    _require_recorded(played, lane)
    frame_seconds(task.dynamics)  # refuses one that cannot be drawn
    name = video_name(played.identity, lane, episode)
    lane_of = partial(played.draw.open, task, [lane])
    record = partial(record_episode, lane_of, partial(_recorded_actions, played, lane), episode)
    return name, user.server.videos.find(name, partial(record, max_seconds=_VIDEO_SECONDS))


def get_video_file(user: User, name: str) -> Path:
    """Anyone may have it: videos are made only after the reveal."""
    return user.server.videos.file(name)


def _require_recorded(played: EntryTask, lane: int) -> None:
    if lane >= played.lanes:
        raise InputError(f"The lanes are numbered from 0 to {played.lanes - 1}.")
    if played.frames is None:
        raise refusal(404, "not_recorded", "No actions were recorded for this run.")


def _recorded_actions(played: EntryTask, lane: int, lanes: Lanes) -> Iterator[Buffer]:
    assert played.frames
    layout = lanes.domain.action_layout
    for actions, forfeits in recorded_steps(played.frames(), layout, played.lanes):
        if lane in forfeits:
            return
        yield actions[lane : lane + 1].copy()
