"""Numbered steps as JSON. Their binary form is in `blindtrial_eval.protocol.frames`."""

from typing import Annotated, Any

import pydantic_core
from pydantic import BaseModel, Field, ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_envs.step import FLAGS, timing_of
from blindtrial_eval.protocol.frames import Reply, Request, decode_request
from blindtrial_eval.spec.fields import Section, spec_error
from blindtrial_server.remote.leases import Lease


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


def read_json(body: bytes, lease: Lease) -> Request:
    try:
        # NaN is let through, to be refused by name with its lane.
        message = StepRequest.model_validate(pydantic_core.from_json(body, allow_inf_nan=True))
    except ValidationError as error:
        raise InputError(str(spec_error(error))) from None
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None
    return Request(message.seq, message.actions, message.forfeits)


def read_frame(frame: bytes, lease: Lease) -> Request:
    return decode_request(frame, lease.action_layout, lease.lanes)


def write_json(reply: Reply) -> bytes:
    step = reply.step
    message = {
        "seq": reply.seq,
        "saved_seq": reply.saved_seq,
        "observations": step.observations.tolist(),
        "rewards": step.rewards.tolist(),
        **{name: getattr(step, name).tolist() for name in FLAGS},
        **{name: values.tolist() for name, values in timing_of(step).items()},
    }
    return pydantic_core.to_json(message)
