"""A recorded test episode, as frames for the page's script to play."""

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from blindtrial_envs.drawing.film import Film, film_episode
from blindtrial_envs.drawing.shapes import Circle, Line, Shape
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer, Layout
from blindtrial_eval.play.result import lane_scores, nulls_for_nan
from blindtrial_eval.protocol.action_log import recorded_steps
from blindtrial_server.errors import refusal
from blindtrial_server.web.views.board_page import BoardPage
from blindtrial_server.web.views.thetas import flatten, word

# The width of the picture, in whole units of which its shapes are given.
_WIDTH = 2000
# Anyone may ask for a film, and one can take seconds: they take turns, on one core.
_filming = threading.Lock()
_WAIT_SECONDS = 5


def view(page: BoardPage) -> dict[str, Any]:
    page.require_revealed()
    if page.stage != "test":
        raise InputError("Only test runs are replayed.")
    task, query, lane = page.tasks[0], page.query, page.query.lane or 0
    played = page.entry_task(query.entry, task)
    if lane >= played.lanes:
        raise InputError(f"The lanes are numbered from 0 to {played.lanes - 1}.")
    if played.frames is None:
        raise refusal(404, "not_recorded", "No actions were recorded for this run.")
    draw = played.draw
    if not _filming.acquire(timeout=_WAIT_SECONDS):
        raise refusal(503, "busy", "Other replays are being made. Try again in a moment.")
    try:
        with closing(draw.open(task, [lane])) as lanes:
            actions = _recorded_actions(
                played.frames(), played.lanes, lane, task.dynamics.action_layout
            )
            film = film_episode(lanes, actions, query.episode and query.episode - 1)
    finally:
        _filming.release()
    defaults = task.dynamics.defaults
    # A distortion that is switched off would still take a row for each dimension.
    theta = {
        name: value
        for name, value in draw.thetas(task, [lane])[0][film.trial].items()
        if not (isinstance(value, list) and all(x == defaults.get(name) for x in value))
    }
    return {
        "name": query.entry,
        "task": task,
        "lane": lane,
        "lanes": played.lanes,
        "score": nulls_for_nan(lane_scores(played.outcome.trial_scores[[lane]]))[0],
        "film": film,
        "theta": [(name, word(value)) for name, value in flatten(theta)],
        **_picture(film),
    }


def _recorded_actions(
    frames: Iterator[bytes], lanes: int, lane: int, layout: Layout
) -> Iterator[Buffer]:
    for actions, forfeits in recorded_steps(frames, layout, lanes):
        if lane in forfeits:
            return
        yield actions[lane : lane + 1]


def _picture(film: Film) -> dict[str, Any]:
    left, bottom, right, top = film.scenery.window
    scale = _WIDTH / (right - left)

    def path(shape: Shape) -> tuple[str, str, int]:
        """Its classes, its SVG path and its stroke's width. A disc is a stroke of no length."""
        points = [shape.centre] * 2 if isinstance(shape, Circle) else shape.points
        data = "M" + " ".join(
            f"{(x - left) * scale:.0f},{(top - y) * scale:.0f}" for x, y in points
        )
        if isinstance(shape, Circle):
            return f"stroke {shape.role}", data, round(2 * shape.radius * scale)
        if isinstance(shape, Line):
            return f"stroke {shape.role}", data, round(shape.width * scale) or 4
        return f"fill {shape.role}", f"{data}z", 0

    frames = [[f.step, round(f.reward, 2), [path(s) for s in f.shapes]] for f in film.frames]
    return {
        "width": _WIDTH,
        "height": round((top - bottom) * scale),
        "scenery": [path(shape) for shape in film.scenery.shapes],
        "still": frames[0][2],
        "frames": frames,
    }
