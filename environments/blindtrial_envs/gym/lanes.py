"""Lanes whose dynamics are bare environments, in this process or in others."""

import json
import logging
import math
import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.distortions import warp_ranges
from blindtrial_envs.engine.lanes import Lanes, Played
from blindtrial_envs.engine.meter import Meter
from blindtrial_envs.engine.records import ENVIRONMENT_ERROR, REST, by_place
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.scoring import theta_place
from blindtrial_envs.engine.stepping import LARGEST_OBSERVATION
from blindtrial_envs.gym import loops
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.environments import CLOSE, RESET, WAIT, Layouts, Orders, Outcomes
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Buffer, Layout
from blindtrial_envs.step import Step

# For the operator alone: an environment's exception can spell out a hidden theta.
log = logging.getLogger("blindtrial.environments")

_FAULTS_LOGGED = 3
_UNDISTORTED = loops.Distortions(0.0, 0.0, False, 1.0, 0.0)

Thetas = Sequence[Sequence[Theta]]


class GymLanes(Lanes):
    """Each trial gets a new environment, and so does each change to or from a probe's own theta.

    An environment that fails, in any way, fails its own lane alone.
    With `drawing`, a lane can be rendered after any step, until the lanes are closed.
    """

    domain: GymDomain

    def __init__(
        self,
        domain: GymDomain,
        rules: Rules,
        keys: Sequence[bytes],
        thetas: Thetas,
        *,
        drawing: bool = False,
    ) -> None:
        super().__init__(domain, rules, keys, thetas, kernels=loops.STAND_IN)
        count = self.count
        self._keeps_environments = drawing
        self._bare = bare = Layouts.of(domain.recipe, domain.description)
        self._rounds = domain.recipe.version == 1 and bare.observations.reals > 0
        self._read_thetas(by_place(thetas, rules))
        # For each lane, which of its thetas its environment was built for.
        self._places, self._probe_offset = np.zeros(count, np.int64), rules.probe_offset
        self._sensing = _sensing_rules(domain.observation_layout, self._rounds)
        self._kinds, self._seeds = np.full(count, WAIT, np.uint8), np.zeros((count, 3), np.int64)
        self._bounds = np.zeros((count, 2, bare.actions.reals))
        self._nothing, self._unused = np.zeros((count, 0)), np.zeros((count, 1), np.int32)
        self._unseen = np.empty((count, 1), np.float32)
        infos = bare.infos.blank(count) if bare.infos else None
        self._shown = self._observations.blank(count), infos
        self._seq = -1
        # For each lane whose environment has failed, at which step.
        self._faults: dict[int, int] = {}
        steps = rules.trials * rules.budget
        steps *= min(rules.max_episode_steps, 100) if rules.unit == "episodes" else 1
        self._environments = domain.host.open(
            domain.recipe, domain.description, count, drawing=drawing, steps=steps
        )

    def _read_thetas(self, thetas: Thetas) -> None:
        self._written_thetas = thetas
        self._noise = _column(thetas, "action_noise", 0.0, self._bare.actions.reals or 1)
        self._distorts, self._distortions = _distortions(thetas, self._bare.observations.reals)
        self._changes_reals = self._rounds or bool(self._distorts.any())

    def _play(self, actions: Buffer) -> Step:
        began, self._seq = perf_counter(), self._seq + 1
        faults: dict[int, str] = {}
        if was_playing := self.playing:
            outcomes, faults = self._ask(self._orders(actions))
            observations = self._sense(outcomes)
            if self.meter:
                self.meter.given[:] = outcomes.measures
        if faults:
            self._lanes["state"]["sound"][list(faults)] = False
        rewards, flags = np.empty(self.count), np.empty(self.count, np.uint8)
        self.playing = self._loop(self._unused, self._unseen, rewards, flags)
        if faults:
            self._lanes["failure"][list(faults)] = ENVIRONMENT_ERROR
            self.losses += len(faults)
        if self.meter:
            self._note_lost_metrics(self.meter)
        if was_playing:
            self._show(observations, outcomes.infos)
        if not self.playing and not self._keeps_environments:
            self.close()
        self.restore_seconds += perf_counter() - began
        return self._step_of(rewards, flags)

    def _orders(self, actions: Buffer) -> Orders:
        lanes, layout, kinds = self._lanes, self._bare.actions, self._kinds
        if layout.width:
            numbers = _numbers(self._actions, actions)
        else:
            numbers = np.zeros((self.count, layout.size))
        beginning = loops.give_orders(
            lanes,
            self.arrays.rules,
            self._noise,
            layout.labels,
            self._bounds,
            numbers,
            kinds,
            self._seeds,
        )
        if layout.labels or layout.is_real:
            actions = numbers.reshape(actions.shape).astype(layout.dtype)
        elif layout.reals:
            layout.write_reals(actions := actions.copy(), numbers)
        elif len(replaced := np.flatnonzero(numbers[:, 0])):
            actions = actions.copy()
            actions[replaced] = layout.spread(numbers[replaced])
        thetas = {}
        if beginning:
            places = theta_place(lanes["trial"], lanes["probe"], self._probe_offset)
            is_new = (lanes["episode"] == 0) | (places != self._places)
            first = np.flatnonzero((kinds == RESET) & is_new)
            self._places[first] = places[first]
            thetas = {lane: self._written_thetas[lane][places[lane]] for lane in first.tolist()}
        if self._keeps_environments:
            kinds[kinds == CLOSE] = WAIT
        return Orders(kinds, actions, self._seeds, thetas)

    def _ask(self, orders: Orders) -> tuple[Outcomes, dict[int, str]]:
        """Return the outcomes and all faults. One that is known from before is not met again."""
        known = [lane for lane, seq in self._faults.items() if seq == self._seq]
        if known:
            orders.kinds[known] = CLOSE
        outcomes = self._environments.play(orders)
        self._bounds, faults = outcomes.bounds, dict.fromkeys(known, "")
        for lane, why in outcomes.faults.items():
            if self._lanes["phase"][lane] != REST:  # one that fails as it closes has its score
                faults[lane] = why
                self._note_fault(lane, why)
        return outcomes, faults

    def _note_lost_metrics(self, meter: Meter) -> None:
        for lane, path in meter.losses().items():
            if lane not in self._faults:
                self._note_fault(lane, f"its info has no finite number at {path!r} for a metric")
                self.losses += 1

    def _note_fault(self, lane: int, why: str) -> None:
        self._faults[lane] = self._seq
        if len(self._faults) <= _FAULTS_LOGGED:
            log.error("%s failed in lane %d: %s", self.domain.name, lane, why)

    def _sense(self, outcomes: Outcomes) -> Buffer:
        """Hand the outcomes to the engine, and return the observations that agents see."""
        layout, observations = self._bare.observations, outcomes.observations
        reals = _numbers(layout, observations) if layout.reals else self._nothing
        loops.take_outcomes(
            self._lanes,
            self._probe_offset,
            self._distorts,
            self._distortions,
            self._sensing,
            reals,
            outcomes.rewards,
            outcomes.endings,
        )
        if self._changes_reals:
            observations = (
                self._observations.blank(self.count) if self._rounds else observations.copy()
            )
            self._observations.write_reals(observations, reals)
        return observations

    def _show(self, observations: Buffer, infos: Buffer | None) -> None:
        """A lane that was already done, or has just failed, goes on showing what it last showed."""
        if self.playing == self.count:
            self._shown = observations, infos
            return
        stale = (self._kinds == WAIT) | (self._kinds == CLOSE) | (self._lanes["failure"] != 0)
        old_observations, old_infos = self._shown
        self._shown = (
            _merged(observations, old_observations, stale),
            None if infos is None else _merged(infos, old_infos, stale),
        )

    def _step_of(self, rewards: NDArray[np.float64], flags: NDArray[np.uint8]) -> Step:
        observations, infos = self._shown
        return Step(
            observations.copy(), rewards, flags, info=None if infos is None else infos.copy()
        )

    def latest(self) -> Step:
        return self._step_of(self._lanes["reward"].copy(), self._lanes["flags"].copy())

    def render(self, lane: int) -> NDArray[np.uint8]:
        """`(height, width, 3)`, or `InputError` with the reason why there is no picture."""
        return self._environments.render(lane)

    @property
    def size(self) -> int:
        return super().size + self._shown[0].nbytes + sum(x.nbytes for x in self._distortions)

    def close(self) -> None:
        self._environments.close()

    def snapshot(self) -> bytes | None:
        """Only the faults. Most simulators cannot be copied, or lose their state in silence."""
        if not self._faults:
            return None
        return zlib.compress(json.dumps([self._identity, [*self._faults.items()]]).encode())

    def restore(self, snapshot: bytes | None, played: Iterable[Played]) -> None:
        """Each fault recurs at its step, whether or not the environment would fail there again."""
        if snapshot is not None:
            try:
                identity, faults = json.loads(zlib.decompress(snapshot))
            except zlib.error as error:
                raise ValueError("the snapshot is damaged") from error
            except ValueError:
                identity = faults = None
            if identity != self._identity:
                raise ValueError("the snapshot is of other lanes")
            self._faults = dict(faults)
        deque(self.replay(played), maxlen=0)

    @property
    def _identity(self) -> int:
        return zlib.crc32(self._lanes["stream"]["key"].tobytes())


def _numbers(layout: Layout, buffer: Buffer) -> NDArray[np.float64]:
    """A copy of what can be distorted: `(lanes, width)`."""
    if layout.labels or layout.is_real:
        return buffer.astype(np.float64).reshape(len(buffer), -1)
    return layout.read_reals(buffer)


def _merged(new: Buffer, old: Any, stale: NDArray[np.bool_]) -> Buffer:
    merged = new.copy()
    merged[stale] = old[stale]
    return merged


def _column(thetas: Thetas, name: str, default: Any, width: int) -> NDArray[Any]:
    """One parameter's values: `(lanes, trials, width)`."""
    column = np.full((len(thetas), len(thetas[0]), width), default)
    for lane, trials in enumerate(thetas):
        for trial, theta in enumerate(trials):
            if name in theta:
                column[lane, trial] = theta[name]
    return column


def _distortions(thetas: Thetas, reals: int) -> tuple[NDArray[np.bool_], loops.Distortions]:
    """Which trials distort their observations, and how. If none does, the arrays are empty."""
    distorts = np.zeros((len(thetas), len(thetas[0])), np.bool_)
    columns = []
    for name, default in _UNDISTORTED._asdict().items():
        columns.append(column := _column(thetas, name, default, reals))
        distorts |= ((column != default) | np.signbit(column)).any(axis=-1)
    if not distorts.any():
        columns = [column[:, :, :0].copy() for column in columns]
    return distorts, loops.Distortions(*columns)


def _sensing_rules(layout: Layout, rounds: bool) -> loops.SensingRules:
    floats = [leaf for leaf in layout.leaves if leaf.dtype.kind == "f"]
    largest = np.repeat(
        np.array([np.finfo(leaf.dtype).max for leaf in floats], np.float64),
        [math.prod(leaf.shape) for leaf in floats],
    )
    if rounds:
        largest[:] = np.nextafter(LARGEST_OBSERVATION, 0)
    return loops.SensingRules(*warp_ranges(layout), largest, rounds)
