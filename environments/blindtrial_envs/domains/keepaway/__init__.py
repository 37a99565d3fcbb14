"""Three keepers hold the ball against two takers, in simulated robot soccer.

Source: Whiteson, Taylor and Stone (2009), "Critical factors in the empirical performance of
temporal difference and evolutionary methods for reinforcement learning", section 3.2. This is a
re-implementation of the RoboCup soccer server's physics and the benchmark players' skills, and its
hold times are not theirs; the keepaway page lists the departures. A step lasts from one decision
to the next, one or more cycles of 0.1 s. It says which keeper decides and how much time has passed.

Observation: 13 variables, as the keeper with the ball, K1, believes them. K2, K3 and T1, T2 are the
other keepers and the takers, nearest to K1 first, and C is the centre. In metres: K1 to C; K1 to
K2, K3, T1 and T2; those four to C; K2 and K3 to their nearest taker. In degrees: for K2 and K3, the
least angle at K1 between that keeper and a taker. The bounds fit G's largest field, or under
`secret` the default one.

Actions: 0 holds the ball for a cycle, 1 passes to K2, 2 passes to K3.

Reward: the seconds that have passed, so a return is the referee's hold time. An episode's first
reward includes the run to the ball.

Start: `"random"` puts the keepers within 3 m of three corners, the takers in the fourth, and the
ball near a random keeper. `"fixed"` puts them in the same places every time, facing the centre.

End: the ball leaves the field, or takers have had it within reach for four cycles. An episode is
cut short at `time_limit`.

Versions: 1.
"""

from blindtrial_envs.compiling import Record, inlined
from blindtrial_envs.domains.keepaway.teams import begin, keepaway


@inlined
def reset(game: Record, theta: Record, stream: Record) -> None:
    begin(game, theta, stream, 3)


DOMAIN = keepaway("keepaway", __doc__, reset, keepers=3, field_size=20.0)
