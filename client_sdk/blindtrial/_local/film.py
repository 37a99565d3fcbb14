"""Plays an agent on one local lane, and paints one of its episodes as an animated GIF."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw

from blindtrial_envs.drawing.film import Film, film_episode, find_artist
from blindtrial_envs.drawing.shapes import Circle, Line, Point, Role, Shape
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.spaces import Buffer
from blindtrial_eval.play.agents import Agent, lane_seeds
from blindtrial_eval.play.informed import local_task
from blindtrial_eval.play.players import Player, make_player
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.stages import MAX_LANES

_LONGER_SIDE, _CAPTION_HEIGHT = 480, 24
# Pillow paints hard edges, so a frame is painted this much larger and then shrunk.
_OVERSAMPLING = 3
_LAST_FRAME_SECONDS = 1.0
# Browsers slow down anything quicker.
_SHORTEST_FRAME_SECONDS = 0.02
_COLOURS: dict[Role, str] = {
    "ground": "#e3e9e1",
    "guide": "#8b9490",
    "goal": "#8fcb9b",
    "hazard": "#eab08a",
    "agent": "#1f66c1",
    "rival": "#c8501e",
    "detail": "#1b1f23",
}


def film_agent(
    competition: Competition,
    agent: Agent,
    task_name: str | None,
    *,
    lane: int,
    episode: int | None,
    seed: int,
) -> Film:
    """The lane is the one that `evaluate` plays with this seed. `episode` counts from 0."""
    if task_name is None and len(competition.tasks) > 1:
        names = ", ".join(task.name for task in competition.tasks)
        raise InputError(f"The competition has several tasks; give --task, one of {names}.")
    task = competition.task(task_name or competition.tasks[0].name)
    find_artist(task.domain)  # refuse before the agent is built
    check_size(competition, 1, scored=False)
    chosen = [whole_number("lane", lane, 0, MAX_LANES - 1)]
    draw = Draw(competition, local_secret(whole_number("seed", seed, 0)), "local")
    player = make_player(agent, local_task(draw, agent, task, chosen), lane_seeds(seed, chosen))
    with closing(player), closing(draw.open(task, chosen)) as lanes:
        return film_episode(lanes, _actions(agent, player, lanes), episode, max_seconds=math.inf)


def _actions(agent: Agent, player: Player, lanes: Lanes) -> Iterator[Buffer]:
    while True:
        actions, _ = player.act(lanes.latest())
        if player.faults:
            fault = player.faults[0]
            cause = None if isinstance(fault.error, ActionError) else fault.error
            raise AgentError(f"{agent.name} failed at {fault}") from cause
        yield actions


def save_gif(film: Film, path: Path) -> None:
    durations = [1000 * max(film.frame_seconds, _SHORTEST_FRAME_SECONDS)] * len(film.frames)
    durations[-1] = 1000 * _LAST_FRAME_SECONDS
    frames = _paint_frames(film)
    next(frames).save(path, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)


def _paint_frames(film: Film) -> Iterator[Image.Image]:
    left, bottom, right, top = film.scenery.window
    scale = _LONGER_SIDE / max(right - left, top - bottom)
    width, height = round((right - left) * scale), round((top - bottom) * scale)
    backdrop = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), "white")
    _paint(backdrop, film.scenery.shapes, (left, top), scale * _OVERSAMPLING)
    for number, frame in enumerate(film.frames):
        large = backdrop.copy()
        _paint(large, frame.shapes, (left, top), scale * _OVERSAMPLING)
        picture = Image.new("RGB", (width, height + _CAPTION_HEIGHT), "white")
        picture.paste(large.reduce(_OVERSAMPLING))
        seconds = number * film.frame_seconds
        caption = f"{seconds:.1f} s    step {frame.step:,}    return {frame.reward:,.6g}"
        ImageDraw.Draw(picture).text((10, height + 3), caption, _COLOURS["detail"], font_size=14)
        yield picture


def _paint(image: Image.Image, shapes: Iterable[Shape], top_left: Point, scale: float) -> None:
    pen = ImageDraw.Draw(image)

    def pixel(point: Point) -> Point:
        return (point[0] - top_left[0]) * scale, (top_left[1] - point[1]) * scale

    def disc(centre: Point, radius: float, colour: str) -> None:
        x, y = centre
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    for shape in shapes:
        colour = _COLOURS[shape.role]
        if isinstance(shape, Circle):
            disc(pixel(shape.centre), shape.radius * scale, colour)
            continue
        points = [pixel(point) for point in shape.points]
        if isinstance(shape, Line):
            thickness = max(round(shape.width * scale), _OVERSAMPLING)
            pen.line(points, colour, thickness)
            for point in points:
                disc(point, thickness / 2, colour)
        else:
            pen.polygon(points, colour)
