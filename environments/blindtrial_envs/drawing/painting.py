"""Paints a compiled domain's shapes as pictures."""

from collections.abc import Iterable, Iterator

from PIL import Image, ImageDraw

from blindtrial_envs.drawing.film import Film
from blindtrial_envs.drawing.shapes import Circle, Line, Point, Role, Scenery, Shape

_LONGER_SIDE, _CAPTION_HEIGHT = 480, 24
# Pillow paints hard edges, so a frame is painted this much larger and then shrunk.
_OVERSAMPLING = 3
_COLOURS: dict[Role, str] = {
    "ground": "#e3e9e1",
    "guide": "#8b9490",
    "goal": "#8fcb9b",
    "hazard": "#eab08a",
    "agent": "#1f66c1",
    "rival": "#c8501e",
    "detail": "#1b1f23",
}


class Canvas:
    """Its scenery is painted once, for all the frames that move in front of it."""

    def __init__(self, scenery: Scenery) -> None:
        left, bottom, right, top = scenery.window
        scale = _LONGER_SIDE / max(right - left, top - bottom)
        width, height = round((right - left) * scale), round((top - bottom) * scale)
        self._view = (left, top), scale * _OVERSAMPLING
        self._backdrop = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), "white")
        _paint(self._backdrop, scenery.shapes, *self._view)

    def picture(self, shapes: Iterable[Shape]) -> Image.Image:
        large = self._backdrop.copy()
        _paint(large, shapes, *self._view)
        return large.reduce(_OVERSAMPLING)


def paint_film(film: Film) -> Iterator[Image.Image]:
    """Each frame, with the time, the step and the return so far beneath it."""
    canvas = Canvas(film.scenery)
    for number, frame in enumerate(film.frames):
        scene = canvas.picture(frame.shapes)
        picture = Image.new("RGB", (scene.width, scene.height + _CAPTION_HEIGHT), "white")
        picture.paste(scene)
        seconds = number * film.frame_seconds
        caption = f"{seconds:.1f} s    step {frame.step:,}    return {frame.reward:,.6g}"
        place = 10, scene.height + 3
        ImageDraw.Draw(picture).text(place, caption, _COLOURS["detail"], font_size=14)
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
