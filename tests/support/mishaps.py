"""An environment that does to its process whatever its theta says."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

MISHAP = "gym:tests.support.mishaps:Mishap"


class Mishap(gymnasium.Env):
    """Action 1 climbs a rung, and pays its height. `event` happens on reaching the rung `at`.

    It observes its rung, the steps of its whole life, and a draw. `note` is in hex,
    since a server refuses a theta that looks like a path.
    """

    observation_space = gymnasium.spaces.Box(0, 1000, (3,))
    action_space = gymnasium.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, event="none", at=3, note="", render_mode=None):
        self.event, self.at, self.render_mode = event, at, render_mode
        self.note = bytes.fromhex(note).decode()
        self.age = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = 0
        return self.observe(), {}

    def observe(self):
        return np.float32([self.rung, self.age, self.np_random.random()])

    def step(self, action):
        self.rung, self.age = self.rung + int(action), self.age + 1
        bonus = getattr(self, self.event)() if action and self.rung == self.at else 0
        return self.observe(), self.rung + (bonus or 0), False, False, {}

    def render(self):
        return np.full((2, 4, 3), self.rung, np.uint8)

    def none(self):
        pass

    def crash(self, depth=50):
        if depth:  # for a report that is too long to log whole
            self.crash(depth - 1)
        os.kill(os.getpid(), signal.SIGSEGV)

    def leave(self):
        os._exit(3)

    def hang(self):
        time.sleep(3600)

    def spin(self):
        sum(range(10**15))  # it keeps the interpreter's lock

    def swell(self):
        self.ballast = np.ones(2**25)
        time.sleep(3600)

    def crash_while_noted(self):
        if Path(self.note).exists():
            self.crash()

    def crash_once(self):
        if Path(self.note).exists():
            Path(self.note).unlink()
            self.crash()

    def wander(self):
        self.np_random = np.random.default_rng()

    def chatter(self):
        for stream in (sys.stdout, sys.stderr):
            print("chatter" * 50_000, file=stream)
        os.write(1, b"\xff" * 100)
        Path("MUJOCO_LOG.TXT").write_text("a warning")

    def babble(self):
        sys.modules["__main__"].replies.raw.write(b"\xff" * 100)

    def pay_if_readable(self):
        return 1000 * os.access(self.note, os.R_OK)

    def pay_if_listening(self):
        with socket.socket() as probe:
            return 1000 * (probe.connect_ex(("127.0.0.1", int(self.note))) == 0)


class Stillborn(Mishap):
    def __init__(self):
        self.crash()


def noted(value):
    return str(value).encode().hex()
