"""Environments and wrappers as labs write them: with configs, parts, bounds and their own ends."""

import time
from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec

DEFAULTS = {"pay": 1.0, "unread": 0, "wind": {"speed": 0.0, "gusts": 2}}


class Walk(gymnasium.Env):
    """Pays `self.earned(action)` for each step, and ends by itself after `length` of them."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length: int = 3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._clock = 0
        return self.observe(), {}

    def step(self, action):
        self._clock += 1
        info = {"fuel": 0 if self._clock < 3 else 0.5, "secret": 7}
        return self.observe(), self.earned(action), self._clock == self.length, False, info

    def observe(self):
        return np.float32([self._clock])

    def earned(self, action):
        return 1.0


class Needy(Walk):
    def __init__(self, track):
        super().__init__(len(track))


class Merging(Walk):
    """Takes any key in silence, and a nested dict replaces its default whole."""

    def __init__(self, config=None):
        super().__init__()
        self.cfg = DEFAULTS | (config or {})

    def earned(self, action):
        return self.cfg["pay"] + self.cfg["wind"]["speed"] * self.cfg["wind"]["gusts"]


class Replacing(Merging):
    def __init__(self, config=None):
        super().__init__()
        self.cfg = config or DEFAULTS


class Sharing(Merging):
    """All instances hold one dict."""

    def __init__(self):
        self.length, self.cfg = 3, DEFAULTS


@dataclass(frozen=True)
class Motor:
    power: float = 1.0
    gears: tuple = (1, 1)


@dataclass
class Car:
    motor: Motor = field(default_factory=Motor)


class Driven(Walk):
    def __init__(self):
        super().__init__()
        self.car = Car()

    def earned(self, action):
        assert type(self.car.motor.gears) is tuple
        return self.car.motor.power * sum(self.car.motor.gears)


class Switched(Walk):
    """`bonus` counts only while `on`, and `jackpot` only at a step that no tryout reaches."""

    def __init__(self, on=False, bonus=0.0, jackpot=0.0):
        super().__init__(10**6)
        self.on, self.bonus, self.jackpot = on, bonus, jackpot

    def earned(self, action):
        return self.on * (1 + self.bonus) + self.jackpot * (self._clock == 10**5)


class Reaching(Walk):
    """Its bounds are a product and a quotient, so each is greatest at a corner of G."""

    def __init__(self, arm=1.0, gear=1.0, size: int = 5):
        super().__init__()
        self.action_space = spaces.Box(-arm * gear, arm / gear, (1,), np.float64)
        self.observation_space = spaces.Box(0, size, (1,), np.int64)

    def observe(self):
        return np.array([self._clock])

    def earned(self, action):
        assert action in self.action_space
        return action[0]


class ByProcess(Walk):
    """Copies agree within one process, and in no two."""

    luck = np.random.default_rng().random()

    def earned(self, action):
        return self.luck


class Masked(Walk):
    def reset(self, **keywords):
        return super().reset(**keywords)[0], {"action_mask": np.int8([1, 0])}

    def step(self, action):
        assert action == 0, "an illegal move"
        return *super().step(action)[:4], {"action_mask": np.int8([1, 0])}


class Ordering(Walk):
    """Gives its orders in words, and tells its level."""

    observation_space = spaces.Dict(order=spaces.Text(20, charset="abcdefghijklmnopqrstuvwxyz "))

    def observe(self):
        return {"order": "go right"}

    def step(self, action):
        return *super().step(action)[:4], {
            "level": 2,
            "mood": "calm",
            "action_mask": np.int8([0, 1]),
        }


class Sleepy(Walk):
    """Waits as on a busy machine. Its `bonus` is paid late."""

    def __init__(self, bonus=0.0):
        super().__init__(40)
        self.bonus = bonus

    def earned(self, action):
        time.sleep(0.005)
        return self.bonus * (self._clock == 30)


class WithOptions(gymnasium.Wrapper):
    def __init__(self, env, options):
        super().__init__(env)
        self.options = options

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed, options=self.options)


class HeavyTorso(gymnasium.Wrapper):
    """The two ways in which people get a MuJoCo mass wrong."""

    def __init__(self, env, inertia, constants):
        import mujoco

        super().__init__(env)
        torso = env.unwrapped.model.body("torso")
        torso.mass *= 2
        torso.inertia *= 2 if inertia else 1
        if constants:
            mujoco.mj_setConst(env.unwrapped.model, env.unwrapped.data)


gymnasium.register(
    "SkippingCar-v0",
    "gymnasium.envs.classic_control:MountainCarEnv",
    max_episode_steps=200,
    additional_wrappers=(
        WrapperSpec("Skip", "gymnasium.wrappers:MaxAndSkipObservation", {"skip": 4}),
    ),
)
