"""Replays one task of one entry, and compares the scores with the recorded ones."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

import numpy as np

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import ActionError, AgentError, InputError
from blindtrial_envs.numerics import fingerprint
from blindtrial_envs.step import DONE
from blindtrial_eval.bundle import layout
from blindtrial_eval.bundle.layout import Entry, Log, entry_file
from blindtrial_eval.bundle.reading import Bundle
from blindtrial_eval.bundle.recorded import Recorded, read_recorded
from blindtrial_eval.bundle.report import Check, Finding, Report, listed
from blindtrial_eval.play.agents import Agent
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.result import with_metrics
from blindtrial_eval.protocol.action_log import read_frames, recorded_steps
from blindtrial_eval.protocol.frames import FrameError, largest_frame
from blindtrial_eval.spec.competition import BaselineSpec
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.scores import Flags, Floats

# Gives a baseline's agent, or raises InputError to say why it will not.
FindAgent = Callable[[BaselineSpec], Agent]

_MOST_STEPS_NAMED = 100


@dataclass(frozen=True)
class EntryCheck:
    """What is `recorded` and replayed is the scores `with_metrics`."""

    bundle: Bundle
    report: Report
    draw: Draw
    number: int
    entry: Entry
    task: TaskSpec

    def recorded(self) -> Recorded:
        recorded = read_recorded(self.bundle, self.number, self.task, self._lanes)
        for name in recorded.files:
            if not self.bundle.is_as_listed(name):
                self._fault("scores", f"{name} has been altered")
        return recorded

    def check_baseline(self, recorded: Floats, find_agent: FindAgent) -> None:
        named = (b for b in self.draw.competition.baselines if b.name == self.entry.name)
        if (baseline := next(named, None)) is None:
            raise self.bundle.damaged(f"its competition has no baseline {self.entry.name!r}")
        lanes = {self.task.name: range(self._lanes)}
        try:
            played = play_locally(self.draw, find_agent(baseline), lanes, baseline.seed)
        except (InputError, AgentError) as error:
            return self._unchecked(f"the baseline was not played again: {str(error).rstrip('.')}")
        outcome = played[self.task.name]
        replayed = with_metrics(outcome.trial_scores, outcome.trial_metrics)
        replayed[self._vanished_faults(recorded, outcome.failures)] = np.nan
        self._compare(recorded, replayed)

    def check_log(self, recorded: Floats) -> None:
        log = self.entry.logs.get(self.task.name)
        checks = entry_file(self.number, self.task.name, "checks")
        if checks in self.bundle.manifest.files and not self.bundle.is_as_listed(checks):
            self._fault("actions", f"{checks} has been altered")
        if log is None or log.state == "lost":
            return self._unchecked("the server has no log of its actions, so no score was checked")
        try:
            self._find_altered_actions(log)
            with closing(self.draw.open(self.task, range(self._lanes))) as lanes:
                finished = self._replay(lanes, recorded)
                replayed = with_metrics(lanes.trial_scores, lanes.trial_metrics)
                replayed[~finished] = np.nan
        except (FrameError, ActionError) as error:
            return self._fault("actions", f"the log cannot be played. {str(error).rstrip('.')}")
        vanished = self._vanished_faults(recorded, lanes.failures)
        replayed[vanished], finished[vanished] = np.nan, True
        if unfinished := np.flatnonzero(~finished).tolist():
            lanes_named = listed("lane", unfinished)
            if log.state == "capped":
                why = f"the log reached its cap at step {log.steps:,}"
                self._unchecked(f"{why}, so {lanes_named} could not be checked", lanes=unfinished)
                replayed[unfinished] = recorded[unfinished]
            elif not self.entry.reason:
                self._fault("actions", f"the log stops short in {lanes_named}", lanes=unfinished)
                replayed[unfinished] = recorded[unfinished]
        self._compare(recorded, replayed)

    @property
    def _lanes(self) -> int:
        return self.draw.competition.test.lanes

    def _vanished_faults(self, recorded: Floats, failures: Collection[int]) -> list[int]:
        """The lanes that a ruling names and that no longer fail, as after a bug was fixed."""
        manifest, task = self.bundle.manifest, self.task.name
        rulings = [ruling for ruling in manifest.rulings if ruling.run == self.entry.run]
        # The log of a lost run stops where it was lost, so that much does replay.
        recurring = [r for r in rulings if r.fault == "environment" or self.entry.baseline]
        named = {lane for ruling in recurring for lane in ruling.lanes.get(task, ())}
        failed = np.flatnonzero(np.isnan(recorded).all(axis=(1, 2))).tolist()
        vanished = [lane for lane in failed if lane in named and lane not in failures]
        if counted := sorted(set(vanished) - set(manifest.void_lanes(task))):
            self._unchecked(f"the fault in {listed('lane', counted)} did not recur", lanes=counted)
        return vanished

    def _replay(self, lanes: Lanes, recorded: Floats) -> Flags:
        """Return which lanes have finished when the log ends."""
        # A void lane counts for nobody, and its environment might hang again.
        failed = np.isnan(recorded).all(axis=(1, 2))
        void = set(self.bundle.manifest.void_lanes(self.task.name))
        if skipped := [lane for lane in np.flatnonzero(failed).tolist() if lane in void]:
            lanes.forfeit(skipped)
        with self.bundle.open(entry_file(self.number, self.task.name, "actions.gz")) as file:
            played = recorded_steps(read_frames(file), lanes.domain.action_layout, lanes.count)
            played = takewhile(lambda _: not skipped or lanes.playing, played)
            for _ in islice(lanes.replay(played), 1, None):
                self.report.steps_replayed += 1
        return np.asarray(lanes.latest().flags >= DONE)

    def _find_altered_actions(self, log: Log) -> None:
        """An altered action may change no score, so the log itself is compared."""
        actions = entry_file(self.number, self.task.name, "actions.gz")
        checks = entry_file(self.number, self.task.name, "checks")
        action_bytes = self.task.dynamics.action_layout.wire_bytes
        lane_sums = layout.LaneChecksums(self._lanes, action_bytes)
        longest = largest_frame(self._lanes, 0, action_bytes)
        most = min(log.steps, self.task.rules(scored=True).most_steps)
        steps: list[int] = []
        seq = 0
        with self.bundle.open(actions) as file, self.bundle.open(checks) as sums:
            for seq, frame in enumerate(read_frames(file), 1):
                if seq > most:
                    raise FrameError(f"It goes on after step {most:,}, which was its last.")
                if len(frame) > longest:
                    raise FrameError(f"Step {seq} is too long for {self._lanes} lanes.")
                lane_sums.add(frame)
                differs = sums.read(layout.CHECKSUM_BYTES) != layout.step_checksum(frame)
                if differs and len(steps) < _MOST_STEPS_NAMED:
                    steps.append(seq)
            if seq < log.steps:
                raise FrameError(f"It has {seq:,} steps, but {log.steps:,} were recorded.")
            lanes = [i for i, own in enumerate(lane_sums.packed()) if own != sums.read(len(own))]
        if steps or lanes:
            named = ", ".join(listed(*at) for at in (("step", steps), ("lane", lanes)) if at[1])
            self._fault("actions", f"an action has been altered: {named}", steps=steps, lanes=lanes)
        elif not self.bundle.is_as_listed(actions):
            self._fault("actions", f"{actions} has been altered")

    def _compare(self, recorded: Floats, replayed: Floats) -> None:
        differs = (recorded != replayed) & ~(np.isnan(recorded) & np.isnan(replayed))
        if not differs.any():
            return
        lanes = np.flatnonzero(differs.any(axis=(1, 2))).tolist()
        first = tuple(np.argwhere(differs)[0])
        trial = f", trial {first[1]}" if recorded.shape[1] > 1 else ""
        metric = f"'s {self.task.measured[first[2] - 1]}" if first[2] else ""
        message = (
            f"lane {first[0]}{trial}{metric} is recorded as {_score(recorded[first])}, "
            f"but replays as {_score(replayed[first])}"
        )
        if len(lanes) > 1:
            message += f"; {len(lanes)} lanes differ in all"
        if self.entry.numerics in (None, fingerprint()):
            return self._fault("scores", message, lanes=lanes)
        self._unchecked(
            f"{message}. The bundle says that it was played with another mathematics library "
            f"({self.entry.numerics}; this machine's is {fingerprint()}), which may be why",
            lanes=lanes,
        )

    def _fault(self, check: Check, message: str, **where: Any) -> None:
        self.report.faults.append(self._finding(check, message, **where))

    def _unchecked(self, message: str, **where: Any) -> None:
        self.report.unchecked.append(self._finding("scores", message, **where))

    def _finding(self, check: Check, message: str, **where: Any) -> Finding:
        entry, task = self.entry.name, self.task.name
        message = f"{entry}, task {task}: {message}."
        return Finding(check=check, message=message, entry=entry, task=task, **where)


def _score(score: float) -> str:
    return "failed" if np.isnan(score) else repr(float(score))
