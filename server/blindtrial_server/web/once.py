"""Carries a form out once. Sent again, to any server, it gets the reply of the first time.

Two sendings are the same form if they have the same sender, address and fields. One field is the
random `form_id` of the page, so the same words typed into a fresh page are a new form.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from datetime import timedelta

from fastapi import Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.usecases.sent_forms import SentForm
from blindtrial_server.usecases.user import User

# A shorter id could be guessed, and with it the key to the reply.
ID_LENGTH = 32
_PATIENCE = timedelta(seconds=45)


async def send_once(
    user: User, path: str, form: FormData, carry_out: Callable[[], Awaitable[Response]]
) -> Response:
    if len(str(form.get("form_id", ""))) < ID_LENGTH:
        return await carry_out()
    sent = SentForm(user.server, await run_in_threadpool(_identity, user, path, form))
    while earlier := await run_in_threadpool(sent.claim):
        if earlier.reply:
            return _unpack(earlier.reply)
        if clock.now() > earlier.sent_at + _PATIENCE:
            message = (
                f"This form was sent at {clock.show(earlier.sent_at)} and has no result yet: it "
                "takes long, or the server stopped meanwhile. Reload to ask again. Before you fill "
                "it in anew, look whether it took effect."
            )
            raise refusal(409, "form_under_way", message)
        await asyncio.sleep(0.1)
    try:
        response = await carry_out()
    except Exception:
        await run_in_threadpool(sent.release)
        raise
    if response.status_code < 400:
        await run_in_threadpool(sent.keep, _pack(response))
    else:
        await run_in_threadpool(sent.release)
    return response


def _identity(user: User, path: str, form: FormData) -> bytes:
    # A form without a key is for anyone. It signs its sender in, who is then someone else.
    sender = (user.staff, user.series_team_id, user.person_id) if "form_key" in form else None
    fields = [(name, _content(value)) for name, value in form.multi_items()]
    return hashlib.sha256(json.dumps([sender, path, fields]).encode()).digest()


def _content(value: UploadFile | str) -> object:
    if isinstance(value, str):
        return value
    digest = hashlib.sha256()
    while chunk := value.file.read(2**20):
        digest.update(chunk)
    value.file.seek(0)
    return value.filename, digest.hexdigest()


def _pack(response: Response) -> bytes:
    head = json.dumps([response.status_code, dict(response.headers)])
    return head.encode() + b"\n" + bytes(response.body)


def _unpack(reply: bytes) -> Response:
    head, _, body = reply.partition(b"\n")
    status, headers = json.loads(head)
    return Response(body, status, headers)
