"""The agent inside a sandbox, as a player of one lane. Every action is checked again out here."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from blindtrial_envs import step as bits
from blindtrial_envs.errors import ActionError
from blindtrial_envs.step import Step
from blindtrial_eval.hosted.inside import channel
from blindtrial_eval.hosted.programs import SECONDS_TO_END, action_in, step_line
from blindtrial_eval.hosted.sandbox import AgentSandbox
from blindtrial_eval.hosted.submission.manifest import Manifest, read_manifest
from blindtrial_eval.isolation.action_timer import ActionTimer
from blindtrial_eval.isolation.errors import AgentFailed
from blindtrial_eval.isolation.process import SandboxProcess
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.players import Player
from blindtrial_eval.protocol.task import Task, task_to_json
from blindtrial_eval.spec.hosted import HostedSpec

_MOST_LOOKED_UP = 256


class SandboxPlayer(Player):
    """`failed` says why it forfeited. The loop's `faults` stay empty, since those are logged."""

    def __init__(self, process: SandboxProcess, task: Task, manifest: Manifest, seed: int) -> None:
        super().__init__(task, 1)
        self.failed: AgentFailed | None = None
        self.process = process
        self._blank = self._action_layout.blank(1)
        self._opening = {"task": task_to_json(task), "seed": seed, "params": manifest.params}
        self._timer = None
        if task.step_ms or task.bank_seconds:
            self._timer = process.watchdog.time_actions(task.step_ms, task.bank_seconds)

    @property
    def output(self) -> str:
        """What the agent printed: all of it, once the player is closed."""
        return self.process.output.decode(errors="replace")

    def close(self) -> None:
        self.process.close()

    def act(self, step: Step) -> tuple[NDArray[Any], list[int]]:
        self.seq += 1
        process, flags = self.process, step.flags.item()
        process.watchdog.steps = self.seq
        if flags & bits.DONE:
            # The score stands, whatever the agent does now.
            if not self.failed:
                with suppress(AgentFailed):
                    if self._timer:
                        self._timer.stop()
                    last = b"" if flags == bits.DONE else self._encode(step, flags)
                    process.finish(last, SECONDS_TO_END)
            return self._blank, []
        try:
            if not self.seq:
                process.begin()
                process.write(json.dumps(self._opening).encode() + b"\n")
            if self._timer:
                return self._timed_action(self._timer, step, flags), []
            process.write(self._encode(step, flags))
            return self._read_action(flags), []
        except ActionError as error:
            invalid = AgentFailed("invalid_action", f"At step {self.seq}: {error}")
            self.failed = process.explain(invalid)
        except AgentFailed as failed:
            self.failed = process.explain(failed)
        return self._blank, [0]

    def _timed_action(self, timer: ActionTimer, step: Step, flags: int) -> NDArray[Any]:
        """Start-up is no action, and neither is the answer to an episode's end."""
        process = self.process
        if self.seq:
            timer.hand_over(None if flags & bits.RESTING else self.seq)
        if flags & bits.FIRST:
            timer.refill()
        data = self._encode(step, flags)
        if self.seq:
            process.write(data)
        else:
            # The agent has started up once it comes back for the step that follows the opening.
            process.await_reading(0)
            process.write(data)
            process.await_reading(len(data) - 1)
            timer.hand_over(0)
        action = self._read_action(flags)
        timer.check()
        return action

    def _encode(self, step: Step, flags: int) -> bytes:
        raise NotImplementedError

    def _read_action(self, flags: int) -> NDArray[Any]:
        raise NotImplementedError


class PythonPlayer(SandboxPlayer):
    @cached_property
    def _usual_answers(self) -> dict[bytes, NDArray[Any]]:
        """Looking a discrete action up is quicker than decoding it."""
        return {
            channel.ACTION + channel.WHOLE_ACTION.pack(action): self._blank + action
            for action in range(min(self._action_layout.labels, _MOST_LOOKED_UP))
        }

    def _encode(self, step: Step, flags: int) -> bytes:
        info = b"" if step.info is None else step.info.tobytes()
        seen: bytes = step.observations.tobytes() + info
        data = step.rewards.tobytes() + seen + step.flags.tobytes()
        if step.decider is not None and step.elapsed is not None:
            data += channel.TIMING.pack(step.decider.item(), step.elapsed.item())
        return data + channel.TIME_LEFT.pack(self._timer.time_left) if self._timer else data

    def _read_action(self, flags: int) -> NDArray[Any]:
        head = bytes(self.process.read(channel.SHORTEST_ANSWER))
        if (action := self._usual_answers.get(head)) is not None:
            return action
        if head[:1] != channel.ACTION:
            raise self._read_failure(head)
        data = head[1:] + self.process.read(max(0, 1 + self._blank.nbytes - len(head)))
        return self._action_layout.check_actions(self._action_layout.view(data, 0, 1), 1)

    def _read_failure(self, head: bytes) -> AgentFailed:
        if (kind := head[0]) <= len(channel.FAILURES):
            (length,) = channel.LENGTH.unpack(head[1:])
            if length <= channel.MAX_TEXT_BYTES:
                text = self.process.read(length).replace(b"\0", b"?").decode(errors="replace")
                return AgentFailed(channel.FAILURES[kind - 1], text)
        return AgentFailed("error", "The agent wrote into the channel that carries its steps.")


class CommandPlayer(SandboxPlayer):
    """Speaks JSON lines; docs/hosted.md describes them."""

    @cached_property
    def _longest_line(self) -> int:
        layout = self._action_layout
        keys = json.dumps([leaf.path for leaf in layout.leaves])
        return 4096 + len(keys) + 64 * layout.size

    def _encode(self, step: Step, flags: int) -> bytes:
        time_left = self._timer.time_left if self._timer else None
        return step_line(step, 0, self._observation_layout, self._info_layout, time_left)

    def _read_action(self, flags: int) -> NDArray[Any]:
        line = self.process.read_line(self._longest_line)
        return self._blank if flags & bits.RESTING else action_in(line, self._action_layout)


def start_player(
    sandbox: AgentSandbox,
    folder: Path,
    spec: HostedSpec,
    task: Task,
    lane: int,
    cancelled: Callable[[], bool],
) -> SandboxPlayer:
    """The submission in `folder`, in a fresh sandbox that ends when the player is closed."""
    manifest = read_manifest(folder)
    kind = CommandPlayer if manifest.command else PythonPlayer
    [seed] = lane_seeds(manifest.seed, [lane])
    return kind(sandbox.start(folder, spec, manifest, cancelled), task, manifest, seed)
