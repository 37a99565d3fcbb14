"""The lanes of one task, stepped together, and the contract that every kind of them keeps.

tests/environments/engine/test_contract.py holds each subclass to it.
"""

import math
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from numba import typeof
from numpy.typing import NDArray

from blindtrial_envs.domain import Domain
from blindtrial_envs.engine import records
from blindtrial_envs.engine.crew import Crew
from blindtrial_envs.engine.meter import Meter
from blindtrial_envs.engine.metrics import OF_THE_LEVELS, weigh
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.stepping import step_loop
from blindtrial_envs.errors import ActionError
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Buffer
from blindtrial_envs.step import DONE, Step

# What was played at one step: the actions, and the lanes that were forfeited.
Played = tuple[Any, Sequence[int]]

_FLOAT32, _UINT8 = np.dtype(np.float32), np.dtype(np.uint8)


class Lanes:
    """Each lane has a 16-byte key for its random streams and a theta for each of its trials.

    Begin with one of `start`, `replay` and `restore`. Then `step` while `playing`, and `close`.
    `blindtrial_envs.step` has a table of the steps across an episode's end.

    - A lane depends on its key, thetas and own actions alone, so lanes may be batched in any way.
    - A lane whose episode has just ended ignores its next action. One that has finished ignores
      all, and repeats its last observation with no reward and only the flag `done`.
    - A lane that is forfeited, leaves the finite numbers or loses its environment fails alone.
      It finishes at that step, shows nothing that is not finite, and its scores are NaN.
    - A call that is refused changes nothing. Arrays that are passed in are not changed or kept,
      and those of a `Step` are the caller's own.
    - `restore(lanes.snapshot(), played)` brings new lanes to where `lanes` are.

    playing          how many lanes have not finished
    losses           how many have lost their environments; a snapshot makes each loss certain
    curves, probes   `(lanes, points)` of mean returns; NaN where none is known yet
    step_seconds     how long the next step should take; infinite if that cannot be known
    restore_seconds  about how long `restore` would spend on replaying
    """

    def __init__(
        self,
        domain: Domain,
        rules: Rules,
        keys: Sequence[bytes],
        thetas: Sequence[Sequence[Theta]],
        kernels: Domain | None = None,
        *,
        cores: int = 1,
    ) -> None:
        """This may compile, and so take seconds. `kernels` stands in for a domain that has none.

        A slow step is shared between at most `cores` threads.
        """
        if kernels:
            thetas = [[{}] * len(trials) for trials in thetas]
        kernels = kernels or domain
        self.domain = domain
        self.rules = rules
        self.count = self.playing = len(keys)
        self.step_seconds, self.restore_seconds, self.losses = math.inf, 0.0, 0
        self.arrays = arrays = records.make_arrays(kernels, rules, keys, thetas)
        self.curves, self.probes = arrays.curves, arrays.probes
        self._lanes = arrays.lanes
        changing = arrays.lanes, arrays.scores, arrays.curves, arrays.probes
        self._changing: tuple[NDArray[Any], ...] = changing
        self._loop: Callable[..., int] = partial(_compiled_step(kernels), 0, self.count, *arrays)
        self._crew = None
        if min(cores, self.count) > 1:
            self._loop = self._crew = Crew(kernels, arrays, self._loop, cores)
        self.meter = Meter(rules, arrays, compiled=domain.compiled) if rules.metered else None
        if self.meter:
            self._loop = self.meter.after(self._loop)
            self._changing += self.meter.changing
        self._actions, self._observations = domain.action_layout, domain.observation_layout
        self._action_form = (self.count, *self._actions.shape), self._actions.dtype
        self._rows_shape = self.count, self._observations.width

    def start(self) -> Step:
        """Take step 0, which has no actions."""
        return self.step(self._actions.blank(self.count))

    def step(self, actions: Buffer, forfeits: Sequence[int] = ()) -> Step:
        """Fail the lanes in `forfeits`, then play actions that the action layout has checked."""
        if (actions.shape, actions.dtype) != self._action_form:
            raise ActionError(f"Expected actions of shape and type {self._action_form}.")
        if len(forfeits):
            self.forfeit(forfeits)
        if not actions.flags.carray:
            actions = actions.copy()  # the loop is compiled for contiguous arrays only
        return self._play(actions)

    def replay(self, played: Iterable[Played]) -> Iterator[Step]:
        """Take step 0, and then each recorded step as it is asked for. The record is checked."""
        yield self.start()
        for seq, (actions, forfeits) in enumerate(played, 1):
            if not self.playing:
                raise ActionError(f"Step {seq} comes after every lane has finished.")
            try:
                step = self.step(self._actions.check_actions(actions, self.count), forfeits)
            except ActionError as error:
                raise ActionError(f"Step {seq}: {error}") from None
            yield step

    def _play(self, actions: Buffer) -> Step:
        began, count = perf_counter(), self.count
        rows = np.empty(self._rows_shape, _FLOAT32)
        rewards, flags = np.empty(count), np.empty(count, _UINT8)
        self.playing = self._loop(self._actions.to_rows(actions), rows, rewards, flags)
        self.step_seconds = perf_counter() - began
        step = Step(self._observations.from_rows(rows), rewards, flags)
        return self._with_timing(step) if self.domain.clock else step

    def _with_timing(self, step: Step) -> Step:
        timing = self._lanes["timing"]
        step.decider = timing["decider"].copy()
        step.elapsed = np.where(step.flags == DONE, 0.0, timing["elapsed"])
        return step

    def forfeit(self, lanes: Sequence[int]) -> None:
        """Fail those of these lanes that have not finished."""
        if not all(0 <= lane < self.count for lane in lanes):
            raise ActionError(f"Only lanes 0 to {self.count - 1} can be forfeited.")
        chosen = np.asarray(lanes, np.intp)
        chosen = chosen[self._lanes["phase"][chosen] != records.REST]
        self._lanes["phase"][chosen] = records.REST
        self._lanes["failure"][chosen] = records.FORFEITED
        self.recount()

    def close(self) -> None:
        """Release what the environments hold. Scores stay readable; closing twice is harmless."""
        if self._crew:
            self._crew.close()

    def recount(self) -> None:
        """Bring `playing` up to date after the arrays were changed from outside `step`."""
        self.playing = int(np.count_nonzero(self._lanes["phase"] != records.REST))

    def latest(self) -> Step:
        """The most recent step, once more."""
        rows, rewards, flags = (
            self._lanes[name].copy() for name in ("observation", "reward", "flags")
        )
        step = Step(self._observations.from_rows(rows), rewards, flags)
        return self._with_timing(step) if self.domain.clock else step

    @property
    def size(self) -> int:
        """The bytes that the lanes take in this process."""
        return sum(array.nbytes for array in (*self.arrays, *self._changing[4:]))

    @property
    def progress(self) -> float:
        """The share of all lanes' budgets that is spent or forfeited."""
        lanes, rules = self._lanes, self.rules
        budget = rules.budget * rules.counts_per_unit
        spent = lanes["trial"] * budget + lanes["spent"]
        if rules.unit != "episodes":
            training = (lanes["phase"] == records.PLAY) & (lanes["probe"] == 0)
            spent = spent + lanes["cost"] * training
        share = np.minimum(spent / (rules.trials * budget), 1.0)
        return float(np.where(lanes["phase"] == records.REST, 1.0, share).mean())

    @property
    def failures(self) -> dict[int, str]:
        """For each failed lane, why: `forfeited`, `non_finite` or `environment_error`."""
        codes = self._lanes["failure"]
        return {int(lane): str(records.FAILURES[codes[lane]]) for lane in np.flatnonzero(codes)}

    @property
    def trial_scores(self) -> NDArray[np.float64]:
        """`(lanes, trials)`; NaN throughout a lane that failed, and for trials yet to end."""
        scores = self._reward_scores
        if not self.rules.weights:
            return scores
        weighed = weigh(self.rules.weights, {"score": scores, **self.trial_metrics})
        return np.where(np.isnan(scores), np.nan, weighed)

    @property
    def trial_metrics(self) -> dict[str, NDArray[np.float64]]:
        """Each metric's `(lanes, trials)`, NaN where the scores are."""
        rules, values = self.rules, self.meter.averages() if self.meter else {}
        if rules.repeats_probe:
            seen = self.arrays.scores[:, rules.trials :]
            new = self.probes.reshape(self.count, rules.trials, -1)[..., -1]
            values |= zip(OF_THE_LEVELS, (seen, seen - new), strict=True)
        unscored = np.isnan(self._reward_scores)
        return {own.name: np.where(unscored, np.nan, values[own.name]) for own in rules.metrics}

    @property
    def _reward_scores(self) -> NDArray[np.float64]:
        failed = self._lanes["failure"][:, None] != 0
        return np.where(failed, np.nan, self.arrays.scores[:, : self.rules.trials])

    def snapshot(self) -> bytes | None:
        """What `restore` needs besides the steps that were played, if anything.

        It may hold the lanes' keys: keep it secret.
        """
        return zlib.compress(
            b"".join(array.view(np.uint8).tobytes() for array in self._changing), 1
        )

    def restore(self, snapshot: bytes | None, played: Iterable[Played]) -> None:
        """Go on from where lanes that were made with the same arguments took this snapshot.

        `played` has their steps up to then, and is read only if the snapshot needs them. One
        that is damaged or of other lanes raises `ValueError`.
        """
        if snapshot is None:
            deque(self.replay(played), maxlen=0)
            return
        try:
            data = np.frombuffer(zlib.decompress(snapshot), np.uint8)
        except zlib.error as error:
            raise ValueError("the snapshot is damaged") from error
        sizes = [array.nbytes for array in self._changing]
        if len(data) != sum(sizes) or not np.array_equal(
            data[: sizes[0]].view(self._lanes.dtype)["stream"]["key"], self._lanes["stream"]["key"]
        ):
            raise ValueError("the snapshot is of other lanes")
        for array, part in zip(self._changing, np.split(data, np.cumsum(sizes[:-1])), strict=True):
            array.view(np.uint8).reshape(-1)[:] = part
        self.recount()


@cache
def _compiled_step(domain: Domain) -> Callable[..., int]:
    """The loop's machine code, which skips Numba's look at the arguments' types on every call."""
    arrays = records.make_arrays(domain, Rules(budget=1, max_episode_steps=1), [bytes(16)], [[{}]])
    actions = domain.action_layout.to_rows(domain.action_layout.blank(1))
    outputs = np.empty((1, 1), _FLOAT32), np.empty(1), np.empty(1, _UINT8)
    loop: Any = step_loop(domain)
    code: Callable[..., int] = loop.compile(tuple(map(typeof, (0, 1, *arrays, actions, *outputs))))
    return code
