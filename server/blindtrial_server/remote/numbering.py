"""The rules of numbered steps: which request may follow which."""

import hashlib

from blindtrial_envs.errors import ActionError, RefusedError
from blindtrial_envs.spaces import Layout
from blindtrial_eval.protocol.frames import Request
from blindtrial_server.errors import refusal


def canonical(request: Request, layout: Layout, lanes: int) -> Request:
    """Refuse a bad request whole, or give it the one form that is the same by every route."""
    seq, actions, forfeits = request
    if seq == 0:
        if actions is not None or forfeits:
            raise ActionError("Step 0 only starts the task; it takes no actions.")
        return request
    if actions is None:
        raise ActionError(f"Step {seq} needs actions, one for each of {lanes} lanes.")
    if forfeits and max(forfeits) >= lanes:
        raise ActionError(f"There is no lane {max(forfeits)} to forfeit; the last is {lanes - 1}.")
    check = layout.check_listed if isinstance(actions, list) else layout.check_actions
    return Request(seq, check(actions, lanes), sorted(set(forfeits)))


def digest_of(frame: bytes) -> bytes:
    return hashlib.sha256(frame).digest()[:16]


def out_of_turn(seq: int, latest: int) -> RefusedError:
    message = f"Step {seq} is out of turn: step {latest + 1} is expected."
    return refusal(409, "out_of_turn", message, expected=latest + 1)


def changed(seq: int, latest: int) -> RefusedError:
    message = (
        f"Step {seq} was already played with different actions, and a run cannot be rewound. "
        f"Step {latest + 1} is expected."
    )
    return refusal(409, "actions_changed", message, expected=latest + 1)


def finished(seq: int, latest: int) -> RefusedError:
    message = f"Step {seq} cannot be played: every lane finished at step {latest}."
    return refusal(409, "task_finished", message)
