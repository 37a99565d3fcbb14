"""A recorded test episode: frames for the page's script to play, or a video."""

from typing import Any

from blindtrial_envs.drawing.episodes import EndOfTrial, Episode, Wanted
from blindtrial_envs.drawing.film import Film
from blindtrial_envs.drawing.shapes import Circle, Line, Shape
from blindtrial_envs.drawing.video import Video
from blindtrial_envs.errors import InputError
from blindtrial_eval.play.result import lane_scores, nulls_for_nan
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.usecases.films import get_film, get_video
from blindtrial_server.web.views.board_page import BoardPage, PageQuery
from blindtrial_server.web.views.thetas import flatten, word

# The width of the picture, in whole units of which its shapes are given.
_WIDTH = 2000


def view(page: BoardPage) -> dict[str, Any]:
    page.require_revealed()
    if page.stage != "test":
        raise InputError("Only test runs are replayed.")
    task, query, lane = page.tasks[0], page.query, page.query.lane or 0
    played = page.entry_task(query.entry, task)
    wanted = _wanted(query, task)
    episode: Episode | None
    shown: dict[str, Any]
    if task.dynamics.compiled:
        film = get_film(played, task, lane, wanted)
        episode, shown = film.episode, {"steps_shown": film.frames[-1].step, **_picture(film)}
    else:
        name, video = get_video(page.reader.user, played, task, lane, wanted)
        episode, shown = None, {"video": f"/videos/{name}.mp4", "problem": video}
        if isinstance(video, Video):
            episode, shown["steps_shown"] = video.episode, video.steps_shown
    defaults, [thetas] = task.dynamics.defaults, played.draw.thetas(task, [lane])
    # A distortion that is switched off would still take a row for each dimension.
    theta = {
        name: value
        for name, value in thetas[episode.trial if episode else 0].items()
        if not (isinstance(value, list) and all(x == defaults.get(name) for x in value))
    }
    return {
        "name": query.entry,
        "task": task,
        "lane": lane,
        "lanes": played.lanes,
        "score": nulls_for_nan(lane_scores(played.outcome.trial_scores[[lane]]))[0],
        "episode": episode,
        "theta": [(name, word(value)) for name, value in flatten(theta)],
        **shown,
    }


def _wanted(query: PageQuery, task: TaskSpec) -> Wanted:
    if query.episode:
        return query.episode - 1
    if query.trial and query.trial > (trials := task.trials_per_lane or 1):
        raise InputError(f"The trials are numbered from 1 to {trials}.")
    return EndOfTrial(query.trial - 1) if query.trial else None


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
        "frame_seconds": film.frame_seconds,
        "width": _WIDTH,
        "height": round((top - bottom) * scale),
        "scenery": [path(shape) for shape in film.scenery.shapes],
        "still": frames[0][2],
        "frames": frames,
    }
