"""Plays a domain at random and looks for whatever would make a competition on it unfair."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.errors import InputError
from blindtrial_envs.parameters import COMMON_NAMES, Parameter, Theta
from blindtrial_envs.registry import find_domain
from blindtrial_envs.spaces import space_fault
from blindtrial_envs.step import FIRST, RESTING, Step
from blindtrial_envs.thetas.generalized import Generalized
from blindtrial_envs.thetas.notation import Reader

SECTIONS = ("Observation", "Actions", "Reward", "Start", "End", "Versions")
_LANES, _STEPS, _EPISODE = 16, 600, 250
# What must not change a lane's steps, and what is wrong if it does.
_DISTURBANCES = {
    "snapshot": "a lane plays otherwise after a snapshot; keep nothing outside the state",
    "junk state": "an episode depends on the one before it; reset must set the whole state",
    "junk observation": "observe must fill in the whole observation",
}


def check_domain(domain: Domain | str, theta: Mapping[str, Any] | None = None) -> None:
    """Raise `AssertionError`, naming each fault, unless the domain keeps the engine's contract.

    A name is looked up as a competition file's would be, which also tests its entry point. `theta`
    is a `[tasks.theta]` to draw from; by default the domain's defaults are played.
    """
    if isinstance(domain, str):
        try:
            domain = find_domain(domain)
        except InputError as error:
            raise AssertionError(str(error)) from error
    if not domain.compiled:
        raise InputError("Check a Gymnasium environment with `blindtrial check FILE`.")
    # A domain that is wrongly declared may not be safe to compile.
    faults = list(_declaration_faults(domain)) or list(_play_faults(domain, theta or {}))
    if faults:
        raise AssertionError("\n- ".join([f"{domain.name} does not conform:", *faults]))


def _declaration_faults(domain: Domain) -> Iterator[str]:
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", domain.name):
        yield "its name must be lower-case letters and digits, joined by hyphens"
    if domain.version < 1 or domain.max_episode_steps < 1:
        yield "its version and max_episode_steps must be at least 1"
    if missing := [s for s in SECTIONS if not re.search(rf"^\s*{s}:", domain.doc or "", re.M)]:
        yield f"its doc needs paragraphs that begin {', '.join(f'{s}:' for s in missing)}"
    if not getattr(domain.state, "names", None) or domain.state.hasobject:
        yield "its state must be a structured np.dtype of numbers"
    for kind, space in (("observation", domain.observation_space), ("action", domain.action_space)):
        if fault := space_fault(space):
            yield f"its {kind} space {fault}"
    taken = [*COMMON_NAMES, "choice", "weights", *(p.name for p in domain.parameters)]
    for name, uses in Counter(taken).items():
        if uses > 1:
            yield f"the parameter name {name!r} is already taken"
    for parameter in domain.parameters:
        if fault := _parameter_fault(parameter):
            yield f"the parameter {parameter.name!r} {fault}"


def _parameter_fault(parameter: Parameter) -> str | None:
    if not (parameter.name.isidentifier() and parameter.doc):
        return "needs a doc, and a name that Python can spell"
    if type(parameter.default) not in (bool, int, float, str):
        return "needs a default that is a bool, an int, a float or a str"
    if isinstance(parameter.default, str) != bool(parameter.words):
        return "must list `words` if, and only if, its default is text"
    if parameter.words and parameter.dimensions:
        return "cannot have both `words` and `dimensions`"
    fault = parameter.objection(parameter.default)
    return fault and f"refuses its own default: {fault}"


def _play_faults(domain: Domain, written: Mapping[str, Any]) -> Iterator[str]:
    generalized = Generalized.read(domain, written, Reader("theta", meta=False))
    keys = [hashlib.sha256(bytes([lane])).digest()[:16] for lane in range(_LANES)]
    undistorted = {name: x for name, x in domain.defaults.items() if name in COMMON_NAMES}
    drawn = [{**generalized.draw(key, 1)[0], **undistorted} for key in keys]
    faults: dict[str, None] = {}
    for start in ("random", "fixed"):
        thetas = [{**theta, "start": start} for theta in drawn]
        try:
            faults |= dict.fromkeys(_RandomPlay(domain, keys, thetas).faults())
        except Exception as error:
            raise AssertionError(f"{domain.name} does not compile or run: {error}") from error
    yield from faults


class _RandomPlay:
    """Plays the same actions in several ways that must all give the same steps."""

    def __init__(self, domain: Domain, keys: Sequence[bytes], thetas: Sequence[Theta]) -> None:
        self.domain, self.keys, self.thetas = domain, keys, thetas
        limit = min(domain.max_episode_steps, _EPISODE)
        self.rules = Rules(budget=_STEPS, unit="steps", max_episode_steps=limit)
        generator = np.random.default_rng(0)
        self.actions = [domain.action_layout.sample(generator, _LANES) for _ in range(_STEPS)]

    def open(self, chosen: slice = slice(None)) -> Lanes:
        thetas = [[theta] for theta in self.thetas[chosen]]
        return Lanes(self.domain, self.rules, self.keys[chosen], thetas)

    def play(self, lanes: Lanes, chosen: slice = slice(None)) -> NDArray[Any]:
        return np.array([_numbers(lanes.step(actions[chosen])) for actions in self.actions])

    def faults(self) -> Iterator[str]:
        lanes = self.open()
        packed_thetas = lanes.arrays.thetas.copy()
        steps = self.play(lanes)
        if lanes.failures:
            yield "an observation or a reward became NaN or infinite"
            return
        observations, layout = steps[..., 2:], self.domain.observation_layout
        if not ((observations >= layout.low) & (observations <= layout.high)).all():
            yield "an observation lies outside observation_space"
        if not np.array_equal(packed_thetas, lanes.arrays.thetas):
            yield "a kernel changes theta; keep what changes in the state"
            return
        # One play with every disturbance is enough for a sound domain.
        sound = np.array_equal(steps, self._disturbed(*_DISTURBANCES))
        if not sound and not np.array_equal(steps, self.play(self.open())):
            yield "the same keys and actions gave other steps; draw only from the stream"
            return
        if not np.array_equal(steps[:, 3:5], self.play(self.open(slice(3, 5)), slice(3, 5))):
            yield "a lane depends on the others in its batch; keep nothing outside the state"
        for name, fault in _DISTURBANCES.items():
            if not sound and not np.array_equal(steps, self._disturbed(name)):
                yield fault
        if self.thetas[0]["start"] == "fixed" and self._ignores_start(steps):
            yield 'episodes start at random even with start = "fixed"'

    def _disturbed(self, *disturbances: str) -> NDArray[Any]:
        lanes, steps, resting = self.open(), [], np.ones(_LANES, bool)
        junk = np.ones_like(lanes.arrays.lanes)
        for number, actions in enumerate(self.actions):
            if "snapshot" in disturbances and number == _STEPS // 2:
                snapshot, lanes = lanes.snapshot(), self.open()
                lanes.restore(snapshot, ())
            if "junk state" in disturbances:
                lanes.arrays.lanes["state"][resting] = junk["state"][resting]
            if "junk observation" in disturbances:
                lanes.arrays.lanes["sensed"] = junk["sensed"]
            step = lanes.step(actions)
            steps.append(_numbers(step))
            resting = step.flags & RESTING != 0
        return np.array(steps)

    def _ignores_start(self, steps: NDArray[Any]) -> bool:
        """A fixed start may be seen through noise, so ask only that it is not the random one."""
        starts = steps[steps[:, 0, 1].astype(int) & FIRST != 0, 0, 2:]
        at_random = _RandomPlay(
            self.domain, self.keys, [{**x, "start": "random"} for x in self.thetas]
        )
        varied = len(np.unique(starts, axis=0)) > 1
        return varied and np.array_equal(steps, at_random.play(at_random.open()))


def _numbers(step: Step) -> NDArray[Any]:
    """For each lane its reward, its flags and its observation."""
    observations = step.observations.reshape(len(step.flags), -1)
    return np.column_stack([step.rewards, step.flags, observations])
