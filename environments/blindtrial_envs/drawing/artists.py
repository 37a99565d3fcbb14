"""Who draws which domain."""

from blindtrial_envs.drawing import acrobot, helicopter, keepaway, mountain_car, puddle_world
from blindtrial_envs.drawing.shapes import Artist
from blindtrial_envs.errors import InputError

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
