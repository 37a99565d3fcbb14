"""A task's lanes on a server, stepped so that neither a cut connection nor a crash loses a step."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from blindtrial._client.api import REPLY_SECONDS, Api, DroppedError
from blindtrial._client.channel import Channel
from blindtrial_envs.errors import RefusedError
from blindtrial_envs.spaces import action_layout, info_layout, observation_layout
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.frames import FLAT, FULL, Request, decode_reply, encode_request
from blindtrial_eval.protocol.task import Task

# No try takes this long, unless the machine slept or the process was stopped.
_ASLEEP_SECONDS = 3 * REPLY_SECONDS


@dataclass
class Position:
    """`seq` is the step whose reply is awaited. `unsaved` ends with its request, and holds before
    it those that a server would ask for again after a crash."""

    seq: int
    unsaved: deque[bytes]


def version_for(tasks: Sequence[Task]) -> int:
    """The lowest version of the frames that carries all that a run's tasks show."""
    flat = all(
        observation_layout(task.observation_space).flat
        and action_layout(task.action_space).flat
        and task.info_space is None
        for task in tasks
    )
    return FLAT if flat else FULL


class RemoteStepper:
    """Nothing is sent, and so nothing is charged, before the first `receive`."""

    def __init__(
        self, api: Api, run_id: str, task: Task, version: int, *, websocket: bool = True
    ) -> None:
        self.position = Position(0, deque([encode_request(Request(0), version)]))
        self._version = version
        self.progress = 0.0
        self._api = api
        self._layouts = observation_layout(task.observation_space), info_layout(task.info_space)
        self._channel = Channel(api, run_id, task.name, websocket=websocket)
        self._sent = False

    def send(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        request = Request(self.position.seq + 1, actions, forfeits)
        self._advance(encode_request(request, self._version))

    def receive(self) -> Step:
        _, saved_seq, self.progress, step = decode_reply(self._reply_frame(), *self._layouts)
        position = self.position
        while len(position.unsaved) > position.seq - saved_seq:
            position.unsaved.popleft()
        return step

    def close(self) -> None:
        self._channel.close()

    def _advance(self, frame: bytes, *, transmit: bool = True) -> None:
        self.position.seq += 1
        self.position.unsaved.append(frame)
        if transmit:
            self._channel.send(frame)
        self._sent = transmit

    def _reply_frame(self) -> bytes:
        try:
            if not self._sent:
                self._channel.send(self.position.unsaved[-1])
            return self._channel.receive()
        except (DroppedError, RefusedError) as error:
            return self._recover(error)

    def _recover(self, error: DroppedError | RefusedError) -> bytes:
        """Send the awaited step again, after any earlier ones that the server has lost."""
        latest, frames = self.position.seq, list(self.position.unsaved)
        oldest = latest - len(frames) + 1
        patience, seq = self._api.patience(), latest
        tried = time.monotonic()
        while True:
            if time.monotonic() - tried > _ASLEEP_SECONDS:
                patience.renew()
            tried = time.monotonic()
            if isinstance(error, RefusedError) and error.code == "out_of_turn":
                if not oldest <= error.details["expected"] < seq:
                    raise error  # another client is stepping this run
                seq = error.details["expected"]
            else:
                patience.wait(error)
            try:
                while True:
                    self._channel.send(frames[seq - oldest])
                    reply = self._channel.receive()
                    if seq == latest:
                        return reply
                    seq += 1
                    patience.renew()
            except (DroppedError, RefusedError) as again:
                error = again
