"""Holds each of an agent's actions to its CPU time: `step_ms`, and then a bank for overruns."""

from collections.abc import Callable

from blindtrial_eval.isolation.errors import AgentFailed


class ActionTimer:
    """An action lasts from its step until the next, so work after the answer counts towards it.

    That also keeps the kernel's lag, in counting a thread that still runs, out of the next action.
    `clock` gives the agent's CPU seconds, and never more than it has used.
    """

    def __init__(
        self, clock: Callable[[], float], step_ms: float | None, bank_seconds: float | None
    ) -> None:
        self._clock = clock
        self._step_ms, self._bank_seconds = step_ms or 0.0, bank_seconds or 0.0
        self._bank = self._bank_seconds
        self._step: int | None = None
        self._began = 0.0

    @property
    def time_left(self) -> float:
        """The seconds that the next action may take."""
        return self._step_ms / 1000 + self._bank

    def refill(self) -> None:
        self._bank = self._bank_seconds

    def stop(self) -> None:
        self._step = None

    def hand_over(self, step: int | None) -> None:
        """End the action under way, and begin that of this step, if it needs one."""
        now = self._clock()
        self._bank -= self._overrun(now)
        self._step, self._began = step, now

    def check(self) -> None:
        self._overrun(self._clock())

    def _overrun(self, now: float) -> float:
        if self._step is None:
            return 0.0
        if (used := now - self._began) <= self.time_left:
            return max(used - self._step_ms / 1000, 0.0)
        took = f"At step {self._step} the agent used {used * 1000:,.1f} ms of CPU time"
        if not self._bank_seconds:
            raise AgentFailed("step_limit", f"{took}, and step_ms is {self._step_ms:g}.")
        allowed = f"step_ms = {self._step_ms:g} and " if self._step_ms else ""
        raise AgentFailed(
            "bank_limit",
            f"{took}, but it had only {allowed}the {self._bank * 1000:,.1f} ms that were left of "
            f"bank_seconds = {self._bank_seconds:g}.",
        )
