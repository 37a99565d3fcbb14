"""How long a remote run takes: its longest lane's steps, times the round trip.

All lanes of a task share each message, and tasks overlap, so neither adds to the time.
"""

from collections.abc import Iterable

from blindtrial_eval.protocol.task import Task

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def most_steps(task: Task) -> int:
    """The steps of a lane on a scored stage, if every episode runs to its time limit.

    The step that starts each episode counts. Under a budget of steps, shorter episodes add more
    of those; and practice also plays the probes within a trial. Under a budget of seconds
    every step is taken to last one tick.
    """
    episode = task.max_episode_steps + 1
    if steps := task.steps or (task.seconds or 0) * (task.ticks_per_second or 0):
        training = steps + -(-steps // task.max_episode_steps)
    else:
        training = task.budget * episode
    probes = 2 if task.levels else 1
    return task.trials * (training + probes * task.probe_episodes * episode)


def describe_duration(tasks: Iterable[Task], round_trip_seconds: float) -> str:
    """Such as "up to 25,050 steps: 13 minutes at 30 ms a round trip", without the agent's time."""
    steps = max(map(most_steps, tasks), default=0)
    milliseconds = round_trip_seconds * 1000
    trip = f"{milliseconds:,.0f}" if milliseconds >= 10 else f"{milliseconds:.2g}"
    return f"up to {steps:,} steps: {_span(steps * round_trip_seconds)} at {trip} ms a round trip"


def _span(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 1.5 else "a second or so"
