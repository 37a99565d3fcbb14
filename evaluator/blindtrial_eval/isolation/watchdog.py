"""Holds an agent to the limits that the kernel keeps only for one process at a time."""

import time

from blindtrial_eval.isolation.action_timer import ActionTimer
from blindtrial_eval.isolation.cpu_affinity import CoreSharing
from blindtrial_eval.isolation.errors import AgentFailed
from blindtrial_eval.isolation.limits import MIB, Limits
from blindtrial_eval.isolation.usage import CpuClock, Meter, Usage

WATCH_SECONDS = 0.1
# An agent that neither answers nor computes for this long is stuck, and need not use up its time.
STUCK_SECONDS = 60.0


class Watchdog:
    def __init__(self, first: int, limits: Limits) -> None:
        self.usage = Usage()
        self.steps = 0
        self._first, self._limits = first, limits
        self._timer: ActionTimer | None = None
        self._meter = Meter(first, limits.memory_mb * MIB)
        self._cores = CoreSharing()
        self._checked = time.monotonic()
        self._waited = 0.0
        self._longest_wait = limits.wait_seconds
        self._progress = (0, 0.0)
        self._progressed_at = 0.0

    def continue_from(self, template: "Watchdog", pid: int) -> None:
        """Charge a copy with all that its template has used."""
        self._meter.continue_from(pid, template.usage.cpu_seconds)
        self._waited = self._progressed_at = template._waited

    def time_actions(self, step_ms: float | None, bank_seconds: float | None) -> ActionTimer:
        """`check` then also ends an action that has overrun."""
        self._timer = ActionTimer(CpuClock(self._first), step_ms, bank_seconds)
        return self._timer

    def is_due(self, began: float, now: float) -> bool:
        """Count one wait for the agent, and say whether it is time to `check`."""
        # A wait that overran was this process being paused or starved, not the agent being slow.
        self._waited += min(now - began, 2 * WATCH_SECONDS)
        return now - self._checked >= WATCH_SECONDS

    def allow_only(self, seconds: float) -> None:
        self._longest_wait = self._waited + seconds

    def check(self) -> None:
        self._checked = time.monotonic()
        limits, usage = self._limits, self.measure()
        if self._timer:
            self._timer.check()
        if usage.cpu_seconds > limits.cpu_seconds:
            text = f"The agent used more than {limits.cpu_seconds:g} s of CPU time."
            raise AgentFailed("cpu_limit", text)
        if usage.memory > limits.memory_mb * MIB:
            text = f"The agent used more than {limits.memory_mb:,} MiB of memory."
            raise AgentFailed("memory_limit", text)
        if (progress := (self.steps, usage.cpu_seconds)) != self._progress:
            self._progress, self._progressed_at = progress, self._waited
        if self._waited - self._progressed_at > STUCK_SECONDS:
            text = f"The agent neither answered nor computed for {STUCK_SECONDS:g} s."
            raise AgentFailed("timeout", text)
        if self._waited > self._longest_wait:
            text = f"The agent kept its lane waiting for more than {self._longest_wait:g} s."
            raise AgentFailed("timeout", text)
        self._cores.review(self.steps, usage)

    def measure(self) -> Usage:
        self.usage = self._meter.read()
        return self.usage

    def explain(self, failed: AgentFailed) -> AgentFailed:
        """A program that the kernel stops at a limit looks like any other crash."""
        if failed.failure != "error":
            return failed
        try:
            self.check()
        except AgentFailed as cause:
            return failed if cause.failure == "timeout" else cause
        # If it has ended, it has given up its own place.
        if len(self.usage.threads) >= max(self._limits.processes - 1, 2):
            limit = f"It had reached the limit of {self._limits.processes} processes and threads."
            return AgentFailed("process_limit", f"{failed.text}\n{limit}")
        return failed

    def close(self) -> None:
        self._cores.close()
        self.measure()
