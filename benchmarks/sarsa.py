"""Tile-coded Sarsa's steps a second on mountain car, beside plain Python on Gymnasium.

    python benchmarks/sarsa.py [--seconds 2]

Both learn from nothing with the same settings, from random starts. Each figure is the best of
three spells of CPU time; ours are whole calls of `blindtrial.evaluate`, once compiled.
"""

import argparse
import random
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import blindtrial
from blindtrial.agents import Sarsa

TILINGS, TILES, ALPHA, EPSILON, DECAY = 14, 9, 0.1, 0.3, 0.999
OFFSETS = [(t * TILES**2, t / TILINGS, 3 * t % TILINGS / TILINGS) for t in range(TILINGS)]


class SteppedSarsa(Sarsa):
    """Overriding `act` keeps it out of the engine's loop, as in a remote run."""

    def act(self, step: blindtrial.Step) -> Any:
        return super().act(step)


def active_tiles(observation: Any) -> list[int]:
    position, velocity = observation.tolist()
    x = min(max((position + 1.2) / 1.8, 0.0), 1.0) * (TILES - 1)
    y = min(max((velocity + 0.07) / 0.14, 0.0), 1.0) * (TILES - 1)
    return [first + int(x + dx) + TILES * int(y + dy) for first, dx, dy in OFFSETS]


def plain_python(steps: int) -> None:
    """Lists and floats, which at this size are quicker than NumPy."""
    env: Any = gymnasium.make("MountainCar-v0", max_episode_steps=5000)
    env.reset(seed=0)
    dice, epsilon = random.Random(0), EPSILON
    tables = [[0.0] * (TILINGS * TILES**2) for _ in range(3)]

    def value(tiles: list[int], action: int) -> float:
        return sum(map(tables[action].__getitem__, tiles))

    def choose(tiles: list[int]) -> int:
        if dice.random() < epsilon:
            return dice.randrange(3)
        values = [value(tiles, action) for action in range(3)]
        best = max(values)
        ties = [action for action in range(3) if values[action] == best]
        return ties[0] if len(ties) == 1 else dice.choice(ties)

    while steps:
        env.reset()
        env.unwrapped.state = np.array([dice.uniform(-1.2, 0.6), dice.uniform(-0.07, 0.07)])
        tiles, ended = active_tiles(env.unwrapped.state), False
        action = choose(tiles)
        while steps and not ended:
            observation, reward, terminated, truncated, _ = env.step(action)
            next_tiles = active_tiles(observation)
            next_action = choose(next_tiles)
            target = reward + (0.0 if terminated else value(next_tiles, next_action))
            change = ALPHA / TILINGS * (target - value(tiles, action))
            for tile in tiles:
                tables[action][tile] += change
            tiles, action, ended = next_tiles, next_action, terminated or truncated
            steps -= 1
        epsilon *= DECAY


def ours(agent: Any, lanes: int) -> Callable[[int], object]:
    def play(steps: int) -> object:
        task = {"name": "car", "domain": "mountain-car", "steps": steps // lanes}
        competition = {"slug": "speed", "methodology": "open", "tasks": [task]}
        return blindtrial.evaluate(competition, agent, lanes=lanes, progress=False)

    return play


def steps_a_second(play: Callable[[int], object], seconds: float) -> float:
    def rate(steps: int) -> float:
        start = time.process_time()
        play(steps)
        return steps / (time.process_time() - start)

    steps = 1000
    play(steps)  # compiles
    while (first := rate(steps)) * seconds > 2 * steps:
        steps *= 2
    return max(first, rate(steps), rate(steps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=2.0, help="the length of a spell, at most")
    seconds = parser.parse_args().seconds
    peer = steps_a_second(plain_python, seconds)
    print(f"{'plain Python on Gymnasium':32}{peer:>12,.0f} steps/s")
    for label, play in (
        ("sarsa, 1 lane", ours("sarsa", 1)),
        ("sarsa, 50 lanes", ours("sarsa", 50)),
        ("sarsa stepped, 50 lanes", ours(SteppedSarsa, 50)),
    ):
        rate = steps_a_second(play, seconds)
        print(f"{label:32}{rate:>12,.0f} steps/s {rate / peer:>6.0f}×")


if __name__ == "__main__":
    main()
