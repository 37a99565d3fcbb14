"""What an environment's worker says, and what it leaves in the memory that it shares."""

import io
import json
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.description import Description, describe
from blindtrial_envs.gym.environments import Layouts
from blindtrial_envs.gym.recipe import Recipe
from fuzz.mutating import Target
from fuzz.targets.competitions import use_competition
from fuzz.targets.steps import LANES, NESTED, SHOWN

_PENDULUM = "gym:Pendulum-v1"


@dataclass(eq=False)
class _Worker:
    """A host and its environments, which describe themselves and play as the input says."""

    description: Description
    memory: bytes = b""

    def allowed_for(self, recipe):
        return ()

    def describe(self, recipe, thetas):
        return [self.description for _ in thetas]

    def open(self, recipe, description, count, **options):
        self._layouts = Layouts.of(recipe, description)
        return self

    def play(self, orders):
        stream = io.BytesIO(self.memory)

        def fill(shape, dtype):
            stream.readinto((array := np.zeros(shape, dtype)).reshape(-1).view(np.uint8))
            return array

        outcomes = self._layouts.outcomes(LANES, fill)
        self.memory = stream.read() or self.memory
        return outcomes

    def close(self):
        pass


def _competition(**task: object) -> dict:
    task = {"name": "own", "domain": _PENDULUM, "episodes": 2, "max_episode_steps": 2} | task
    return {"slug": "own", "methodology": "secret", "tasks": [task]}


def worker_replies(folder: Path) -> Target:
    """The first byte picks what the worker is sending: faults, a picture, or a message's length."""
    from blindtrial_eval.workers import wire

    def read(data: bytes) -> None:
        kind, reply = sum(data[:1]) % 3, data[1:]
        if kind == 0:
            assert set(wire.read_faults(reply, LANES)) <= set(range(LANES))
        elif kind == 1:
            assert wire.read_picture(reply).shape[2] == 3
        else:
            with suppress(EOFError):
                wire.read_message(io.BytesIO(reply), wire.MAX_REPLY_BYTES)

    return [
        b"\0" + wire.write_json([[1, "IndexError('a slip')"]]),
        b"\1" + wire.write_picture(np.ones((2, 3, 3), np.uint8)),
        b"\2" + wire.framed(wire.write_json([])),
    ], read


def worker_description(folder: Path) -> Target:
    """A competition is made on what the environment says of itself."""
    from blindtrial_eval.workers import wire

    def read(data: bytes) -> None:
        worker = _Worker(Description.from_json(wire.read_json(wire.JSON + data)))
        theta = {"g": {"uniform": [9, 10]}} if "g" in worker.description.settings else {}
        use_competition(_competition(theta=theta), worker)
        wire.board_bytes(Layouts.of(Recipe(_PENDULUM), worker.description), LANES)

    real = [describe(Recipe(name), {}) for name in (_PENDULUM, "gym:Taxi-v4")]
    spaces = {"observation_space": NESTED, "action_space": NESTED, "info_space": SHOWN}
    nested = Description(**spaces, texts={"observation['say']": "ab"})
    return [json.dumps(own.to_json()).encode() for own in (*real, nested)], read


def worker_outcomes(folder: Path) -> Target:
    """The input is the shared memory, step after step. Whatever it holds, nothing may raise."""
    import logging

    from blindtrial_eval.play.result import Outcome
    from blindtrial_eval.protocol import frames
    from blindtrial_eval.spec.draws import Draw
    from blindtrial_eval.spec.reading import parse_competition
    from blindtrial_server.remote.messages import write_json

    logging.getLogger("blindtrial.environments").disabled = True
    plain = describe(Recipe(_PENDULUM), {})
    nested = replace(plain, observation_space=NESTED, action_space=NESTED, info_space=SHOWN)
    labels = describe(Recipe("gym:FrozenLake-v1"), {})
    noise = {"theta": {"action_noise": 0.1, "sensor_noise": 0.1, "observation_warp": 0.5}}
    metrics = {"metrics": [{"name": "cost", "info": "cost", "episode": "sum"}]}
    tasks = (plain, noise | {"version": 1}), (plain, metrics), (nested, noise), (labels, {})
    workers = [_Worker(description) for description, _ in tasks]
    specs = [
        parse_competition(_competition(**t), w) for (_, t), w in zip(tasks, workers, strict=True)
    ]

    @np.errstate(over="ignore", invalid="ignore")  # NumPy warns as it casts forged numbers
    def read(data: bytes) -> None:
        which = sum(data[:1]) % len(specs)
        workers[which].memory, spec = data[1:], specs[which]
        try:
            with closing(Draw(spec, bytes(32), "test").open(spec.tasks[0], range(LANES))) as lanes:
                domain, step = lanes.domain, lanes.start()
                while lanes.playing:
                    step = lanes.step(domain.action_layout.blank(LANES))
                    reply = frames.Reply(1, 0, 0.5, step)
                    json.loads(write_json(reply, domain), parse_constant=_refuse_constant)
                    frames.encode_reply(reply)
                outcome = Outcome.of(lanes)
        except InputError as error:
            raise AssertionError("a lane's fault would end the whole run") from error
        for lane, score in enumerate(outcome.trial_scores[:, 0]):
            assert np.isfinite(score) or lane in outcome.failures

    numbers = np.array([0.5, 0, 1e308, 0, -1e308, 0, 0, 0, np.inf, np.nan]).tobytes()
    return [bytes([which]) + bytes(n) + numbers for which in range(4) for n in (0, 200)], read


def _refuse_constant(name: str) -> None:
    raise AssertionError(f"{name} is not JSON")
