"""Times OpenEnv, in the peers' environment: a line of settings in, steps a second out.

Each timing has a server process of its own. The car is a few lines of plain Python, several times
as fast as Gymnasium's, so that the time is OpenEnv's own.
"""

import asyncio
import json
import math
import multiprocessing
import random
import socket
import sys
import time
from contextlib import AsyncExitStack

import uvicorn
import uvloop
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
from openenv.core.generic_client import GenericEnvClient


class Pushes(Action):
    pushes: list[int]


class Seen(Observation):
    cars: list[tuple[float, float]]


def start():
    return random.uniform(-0.6, -0.4), 0.0


def drive(car, push):
    position, velocity = car
    velocity += (push - 1) * 0.001 - 0.0025 * math.cos(3 * position)
    velocity = min(max(velocity, -0.07), 0.07)
    position += velocity
    if position >= 0.5:
        return start()  # saves the client a round trip to reset
    return (position, velocity) if position > -1.2 else (-1.2, 0.0)


class Cars(Environment):
    """One car is OpenEnv as it is meant to be used; many in one session imitate our lanes."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, episode_id=None, cars=1):
        self.cars = [start() for _ in range(cars)]
        return Seen(cars=self.cars)

    def step(self, action, timeout_s=None):
        self.cars = list(map(drive, self.cars, action.pushes))
        return Seen(cars=self.cars, reward=-1.0)

    @property
    def state(self):
        return State()


class InlineCars(Cars):
    """OpenEnv steps an environment in a thread unless it has a `step_async` of its own."""

    async def step_async(self, action, timeout_s=None):
        return self.step(action)


def serve(listener, connections, inline, ws, deflate):
    cars = InlineCars if inline else Cars
    app = create_fastapi_app(cars, Pushes, Seen, max_concurrent_envs=connections)
    config = uvicorn.Config(app, ws=ws, ws_per_message_deflate=deflate, log_level="error")
    uvicorn.Server(config).run([listener])


def choose(result):
    return {"pushes": [2 if velocity >= 0 else 0 for _, velocity in result.observation["cars"]]}


async def play_async(url, seconds, connections, cars):
    async def play(client, result):
        steps = 0
        while time.perf_counter() - began < seconds:
            result = await client.step(choose(result))
            steps += cars
        return steps

    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(GenericEnvClient(url)) for _ in range(connections)
        ]
        results = [await client.reset(cars=cars) for client in clients]
        began = time.perf_counter()
        steps = sum(await asyncio.gather(*map(play, clients, results)))
        return steps / (time.perf_counter() - began)


def play_sync(url, seconds, cars):
    with GenericEnvClient(url).sync() as client:
        result = client.reset(cars=cars)
        steps, began = 0, time.perf_counter()
        while (took := time.perf_counter() - began) < seconds:
            result = client.step(choose(result))
            steps += cars
        return steps / took


def steps_a_second(seconds, connections, client, inline, ws, deflate, cars=1):
    with socket.create_server(("127.0.0.1", 0), backlog=connections) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = multiprocessing.get_context("fork").Process(
            target=serve, args=(listener, connections, inline, ws, deflate)
        )
        server.start()
    try:
        if client == "sync":
            return play_sync(url, seconds, cars)
        run = uvloop.run if client == "uvloop" else asyncio.run
        return run(play_async(url, seconds, connections, cars))
    finally:
        server.kill()
        server.join()


if __name__ == "__main__":
    for line in sys.stdin:
        print(steps_a_second(**json.loads(line)), flush=True)
