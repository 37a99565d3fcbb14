"""The JSON lines that a `command` speaks, and a player for one outside the sandbox."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from blindtrial_envs import step as bits
from blindtrial_envs.errors import ActionError, AgentError
from blindtrial_envs.spaces import Buffer, Layout
from blindtrial_envs.step import Step
from blindtrial_eval.hosted.submission.manifest import Manifest
from blindtrial_eval.play.keywords import full_time
from blindtrial_eval.play.players import Player
from blindtrial_eval.protocol.task import Task, task_to_json

SECONDS_TO_END = 2.0


def step_line(
    step: Step, lane: int, observations: Layout, info: Layout | None, time_left: float | None
) -> bytes:
    row = slice(lane, lane + 1)
    line = {"observation": observations.for_json(step.observations[row])[0]}
    line["reward"] = step.rewards[lane].item()
    line |= {name: bool(step.flags[lane] & bit) for name, bit in bits.FLAGS.items()}
    line |= {name: values[lane].item() for name, values in bits.timing_of(step).items()}
    if time_left is not None:
        line["time_left"] = time_left
    if info:
        line["info"] = info.for_json(step.info[row])[0]
    return json.dumps(line).encode() + b"\n"


def action_in(line: bytes | bytearray, actions: Layout) -> Buffer:
    try:
        return actions.check_action(json.loads(line.decode()))
    except ActionError:
        raise
    except (ValueError, RecursionError):
        raise ActionError(
            f"expected an action as JSON, not {line.strip()[:80].decode(errors='replace')!r}. "
            "Standard output is for actions; print everything else to standard error."
        ) from None


class ProgramPlayer(Player):
    """Starts the program once for each lane."""

    folder: Path
    command: list[str]

    def __init__(self, task: Task, seeds: Sequence[int], /, **params: Any) -> None:
        super().__init__(task, len(seeds))
        self._opening, self._seeds = {"task": task_to_json(task), "params": params}, seeds
        self._programs: dict[int, subprocess.Popen[bytes]] = {}

    def close(self) -> None:
        for lane in list(self._programs):
            self._end(lane)

    def _choose(self, step: Step, flags: bytes) -> Buffer:
        actions = self._action_layout.blank(self.lanes)
        for lane in range(self.lanes) if self.seq == 0 else list(self._programs):
            try:
                if flags[lane] != bits.DONE:
                    answer = self._ask(step, lane, last=bool(flags[lane] & bits.DONE))
                    if not flags[lane] & bits.RESTING:
                        actions[lane : lane + 1] = action_in(answer, self._action_layout)
            except (OSError, AgentError, ActionError) as error:
                if not flags[lane] & bits.DONE:
                    self._forfeit([lane], error)
            if flags[lane] & bits.DONE and lane in self._programs:
                self._end(lane)
        return actions

    def _ask(self, step: Step, lane: int, *, last: bool) -> bytes:
        time_left = full_time(self.task)
        line = step_line(step, lane, self._observation_layout, self._info_layout, time_left)
        if lane not in self._programs:
            self._programs[lane] = subprocess.Popen(
                self.command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            line = json.dumps(self._opening | {"seed": self._seeds[lane]}).encode() + b"\n" + line
        program = self._programs[lane]
        assert program.stdin and program.stdout
        program.stdin.write(line)
        program.stdin.flush()
        if last:
            return b""
        if not (answer := program.stdout.readline()):
            raise AgentError(f"{self.command[0]} ended before its lane did.")
        return answer

    def _end(self, lane: int) -> None:
        with suppress(OSError), self._programs.pop(lane) as program:
            try:
                program.communicate(timeout=SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                program.kill()


def program_agent(folder: Path, manifest: Manifest) -> type[ProgramPlayer]:
    return type(manifest.name, (ProgramPlayer,), {"folder": folder, "command": manifest.command})
