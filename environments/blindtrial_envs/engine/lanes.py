"""The lanes of one task, stepped together."""

import zlib
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.actions import action_dtype, blank_actions
from blindtrial_envs.domain import Domain
from blindtrial_envs.engine import records
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.engine.stepping import step_loop
from blindtrial_envs.errors import ActionError
from blindtrial_envs.step import DONE, Step, as_observations, batch_shape, width
from blindtrial_envs.thetas.parameters import Theta


class Lanes:
    """Each lane has a 16-byte key for its random streams and a theta for each of its trials.

    A lane depends on nothing else but its own actions, so lanes may be batched in any way.
    """

    # If not, a step runs Python code that may be slow, and there are no snapshots.
    compiled: ClassVar[bool] = True

    def __init__(
        self, domain: Domain, rules: Rules, keys: Sequence[bytes], thetas: Sequence[Sequence[Theta]]
    ) -> None:
        self.domain = domain
        self.rules = rules
        self.count = count = len(keys)
        self._lanes = np.zeros(count, records.lane_dtype(domain))
        self._lanes["stream"]["key"] = np.frombuffer(b"".join(keys), "<u8").reshape(count, 2)
        self._thetas = records.pack_thetas(domain, thetas)
        if self._thetas.shape != (count, rules.trials):
            raise ValueError("each lane needs one theta for each trial")
        self._trial_scores = np.full((count, rules.trials), np.nan)
        self.curves = np.full((count, rules.curve_points), np.nan, np.float32)
        self.probes = np.full((count, rules.trials * rules.probes_per_trial), np.nan)
        self._changing = (self._lanes, self._trial_scores, self.curves, self.probes)
        # The first arguments of every compiled loop over these lanes.
        self.arrays = (
            self._lanes,
            self._thetas,
            records.pack_rules(domain, rules),
            *self._changing[1:],
        )
        self._loop = step_loop(domain)
        self._action_form = (
            batch_shape(domain.action_space, count),
            action_dtype(domain.action_space),
        )
        self._observed = count, width(domain.observation_space)
        self._observes_vectors = batch_shape(domain.observation_space, count) == self._observed
        self.playing = count

    def start(self) -> Step:
        """Take step 0, which has no actions."""
        return self.step(blank_actions(self.domain.action_space, self.count))

    def step(self, actions: NDArray[Any], forfeits: Sequence[int] = ()) -> Step:
        """Fail the lanes in `forfeits`, then play actions that `check_actions` has passed."""
        if (actions.shape, actions.dtype) != self._action_form:
            raise ActionError(f"Expected actions of shape and type {self._action_form}.")
        if len(forfeits):
            self.forfeit(forfeits)
        if not actions.flags.carray:
            actions = actions.copy()  # a read-only or strided array would compile the loop again
        return self._play(actions.reshape(self.count, -1))

    def _play(self, actions: NDArray[Any]) -> Step:
        observations = np.empty(self._observed, np.float32)
        rewards = np.empty(self.count)
        flags = np.empty(self.count, np.uint8)
        self.playing = self._loop(*self.arrays, actions, observations, rewards, flags)
        return self._as_step(observations, rewards, flags)

    def _as_step(self, numbers: NDArray[Any], rewards: NDArray[Any], flags: NDArray[Any]) -> Step:
        space = self.domain.observation_space
        observations = numbers if self._observes_vectors else as_observations(space, numbers)
        if self.domain.clock is None:
            return Step(observations, rewards, flags)
        timing = self._lanes["timing"]
        elapsed = np.where(flags == DONE, 0.0, timing["elapsed"])
        return Step(observations, rewards, flags, timing["decider"].copy(), elapsed)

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

    def recount(self) -> None:
        """Bring `playing` up to date after the arrays were changed from outside `step`."""
        self.playing = int(np.count_nonzero(self._lanes["phase"] != records.REST))

    def latest(self) -> Step:
        """The most recent step, once more."""
        observations, rewards, flags = (
            self._lanes[name].copy() for name in ("observation", "reward", "flags")
        )
        return self._as_step(observations, rewards, flags)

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
        return np.where(self._lanes["failure"][:, None] != 0, np.nan, self._trial_scores)

    def snapshot(self) -> bytes:
        """All that has changed since the lanes were made. It holds their keys: keep it secret."""
        return zlib.compress(
            b"".join(array.view(np.uint8).tobytes() for array in self._changing), 1
        )

    def restore(self, snapshot: bytes) -> None:
        """Continue from a snapshot of lanes that were made with the same arguments."""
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
