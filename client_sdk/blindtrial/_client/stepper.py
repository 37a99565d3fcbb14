"""A task's lanes on a server, stepped so that neither a cut connection nor a crash loses a step."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from blindtrial._client.api import REPLY_SECONDS, Api, DroppedError
from blindtrial._client.channel import Channel
from blindtrial_envs.errors import RefusedError
from blindtrial_envs.spaces import observation_layout
from blindtrial_envs.step import Step
from blindtrial_eval.protocol.frames import Request, decode_reply, encode_request
from blindtrial_eval.protocol.task import Task

# No try takes this long, unless the machine slept or the process was stopped.
_ASLEEP_SECONDS = 3 * REPLY_SECONDS


@dataclass
class Position:
    """`seq` is the step whose reply is awaited. `unsaved` ends with its request, and holds before
    it those that a server would ask for again after a crash."""

    seq: int = 0
    unsaved: deque[bytes] = field(default_factory=lambda: deque([encode_request(Request(0))]))


class RemoteStepper:
    """Nothing is sent, and so nothing is charged, before the first `receive`."""

    def __init__(self, api: Api, run_id: str, task: Task, *, websocket: bool = True) -> None:
        self.position = Position()
        self.progress = 0.0
        self._api = api
        self._layout = observation_layout(task.observation_space)
        self._channel = Channel(api, run_id, task.name, websocket=websocket)
        self._sent = False

    def send(self, actions: NDArray[Any], forfeits: Sequence[int]) -> None:
        self._advance(encode_request(Request(self.position.seq + 1, actions, forfeits)))

    def receive(self) -> Step:
        _, saved_seq, self.progress, step = decode_reply(self._reply_frame(), self._layout)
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
