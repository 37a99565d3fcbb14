"""Reads a numbered step, as JSON or as a binary frame, and answers it in the same form."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

import pydantic_core
from pydantic import BaseModel, Field, ValidationError

from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import InputError
from blindtrial_envs.spaces import Buffer, Layout
from blindtrial_envs.step import FLAGS, timing_of
from blindtrial_eval.protocol.frames import (
    FLAT,
    MEDIA_TYPE,
    UPGRADE,
    FrameError,
    Reply,
    Request,
    decode_request,
    encode_reply,
)
from blindtrial_eval.spec.fields import Section, spec_error
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.remote.leases import Lease

# As text, a number takes several bytes and a hundred times as long to write.
MAX_JSON_NUMBERS = 2**24
# A reply with larger observations is written in a thread, so that others need not wait for it.
_FRAME_BYTES_ON_LOOP, _JSON_BYTES_ON_LOOP = 2**21, 2**17


class StepRequest(Section):
    """`{seq: 0}` starts. Each later step has one action for each lane."""

    seq: Annotated[int, Field(ge=0, lt=2**63)]
    actions: list[Any] | None = None
    forfeits: list[Annotated[int, Field(ge=0)]] = Field([], description="Lanes to give up.")


class StepReply(BaseModel):
    """One item for each lane. Keep the actions after `saved_seq`: a crash may ask for them."""

    seq: int
    saved_seq: int
    observations: list[Any]
    rewards: list[float]
    first: list[bool]
    terminated: list[bool]
    truncated: list[bool]
    new_trial: list[bool]
    frozen: list[bool]
    done: list[bool]
    decider: list[int] | None = Field(None, description="Timed tasks only: who is to act.")
    elapsed: list[float] | None = Field(None, description="Timed tasks only: seconds passed.")
    info: list[dict[str, Any]] | None = Field(None, description="If the task has `info_space`.")


def read_json(body: bytes) -> Request:
    try:
        # NaN is let through, to be refused by name with its lane.
        message = StepRequest.model_validate(pydantic_core.from_json(body, allow_inf_nan=True))
    except ValidationError as error:
        raise InputError(str(spec_error(error))) from None
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None
    return Request(message.seq, message.actions, message.forfeits)


def write_json(reply: Reply, domain: Domain) -> bytes:
    step = reply.step
    message = {
        "seq": reply.seq,
        "saved_seq": reply.saved_seq,
        "rewards": step.rewards.tolist(),
        **{name: getattr(step, name).tolist() for name in FLAGS},
        **{name: values.tolist() for name, values in timing_of(step).items()},
    }
    members = [b',"observations":', _members(step.observations, domain.observation_layout)]
    if step.info is not None and domain.info_layout:
        members += b',"info":', _members(step.info, domain.info_layout)
    return b"".join((pydantic_core.to_json(message)[:-1], *members, b"}"))


def _members(buffer: Buffer, layout: Layout) -> bytes:
    """A few lanes at a time, since as Python's lists an image takes thirty times the memory."""
    count = max(1, _JSON_BYTES_ON_LOOP // layout.nbytes)
    pieces = (layout.for_json(buffer[at : at + count]) for at in range(0, len(buffer), count))
    return b"[%b]" % b",".join(pydantic_core.to_json(piece)[1:-1] for piece in pieces)


class JsonStep:
    media_type = "application/json"

    def __init__(self, body: bytes) -> None:
        self._body = body

    def read(self, lease: Lease) -> Request:
        self._domain = lease.domain
        if (numbers := lease.lanes * self._domain.observation_layout.size) > MAX_JSON_NUMBERS:
            raise InputError(
                f"A step of this task holds {numbers:,} numbers, and the limit for JSON is "
                f"{MAX_JSON_NUMBERS:,}. Send binary frames."
            )
        return read_json(self._body)

    async def answer(self, reply: Reply) -> bytes:
        return await _write(write_json, reply, self._domain, _JSON_BYTES_ON_LOOP)


class FrameStep:
    media_type = MEDIA_TYPE

    def __init__(self, frame: bytes) -> None:
        self._frame = frame

    def read(self, lease: Lease) -> Request:
        domain = lease.domain
        request = decode_request(self._frame, domain.action_layout, lease.lanes)
        if self._frame[0] == FLAT:
            _require_flat(lease.task, domain)
            # Step 0 charges a scored run, which a client that lacks version 2 could not finish.
            if request.seq == 0 and lease.draw.scored:
                for task in lease.draw.competition.tasks:
                    _require_flat(task, task.dynamics)
        return request

    async def answer(self, reply: Reply) -> bytes:
        return await _write(encode_reply, reply, self._frame[0], _FRAME_BYTES_ON_LOOP)


def _require_flat(task: TaskSpec, domain: Domain) -> None:
    if not (domain.observation_layout.flat and domain.action_layout.flat):
        raise FrameError(
            f"Frames of version 1 cannot carry the spaces of task {task.name}. "
            f"Upgrade blindtrial, or send version 2. To upgrade, {UPGRADE}."
        )


async def _write(write: Callable[[Reply, Any], bytes], reply: Reply, how: Any, most: int) -> bytes:
    if reply.step.observations.nbytes <= most:
        return write(reply, how)
    return await asyncio.to_thread(write, reply, how)
