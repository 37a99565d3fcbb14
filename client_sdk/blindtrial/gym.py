"""Importing this registers the id `Blindtrial-v0`, which takes the arguments of `blindtrial.make`.

Code that takes only an id can import it by naming `blindtrial.gym:Blindtrial-v0`.
"""

import gymnasium

__all__: list[str] = []

_ID = "Blindtrial-v0"

gymnasium.register(
    _ID,
    entry_point="blindtrial._gym.make:make",
    vector_entry_point="blindtrial._gym.make:make_vec",
)
