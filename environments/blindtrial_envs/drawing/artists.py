"""Who draws which domain."""

from blindtrial_envs.drawing import acrobot, helicopter, mountain_car, puddle_world
from blindtrial_envs.drawing.shapes import Artist

# By the domain's name. A domain that is not here has no replays.
ARTISTS: dict[str, Artist] = {
    "acrobot": acrobot.ARTIST,
    "helicopter": helicopter.ARTIST,
    "mountain-car": mountain_car.ARTIST,
    "puddle-world": puddle_world.ARTIST,
}
