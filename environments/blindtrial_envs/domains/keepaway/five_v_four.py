"""Five keepers hold the ball against four takers, on a field of 30 m.

Source: as `keepaway`. The two takers nearest the ball charge it, and the rest block passes.

Observation: 25 variables, in the order of `keepaway`'s, with K2 to K5 and T1 to T4.

Actions: 0 holds the ball for a cycle, and 1 to 4 pass to K2 to K5.

Reward: the seconds that have passed.

Start: as `keepaway`, with keepers beyond the third within 1 m of the centre each way.

End: as `keepaway`.

Versions: 1.
"""

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.domains.keepaway.teams import begin, keepaway


@inlined
def reset(game: Record, theta: Record, stream: Record) -> None:
    begin(game, theta, stream, 5)


DOMAIN = keepaway("keepaway-5v4", __doc__, reset, keepers=5, field_size=30.0)
