"""Replies that routes and pages both send: a download, and an error as `{code, message, …}`."""

import json
import math
import re
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from blindtrial_envs.errors import InputError, RefusedError, SpecError
from blindtrial_eval.protocol.frames import UPGRADE
from blindtrial_eval.spec.fields import problems_of
from blindtrial_server.errors import STORAGE_FAULTS, log, refusal
from blindtrial_server.usecases.exports import Download

_EXPECTED = (RefusedError, InputError, RequestValidationError, HTTPException, ClientDisconnect)

_HTTP_ERRORS = {
    400: ("bad_request", "The body cannot be read: it is not UTF-8, or it nests too deeply."),
    404: ("not_found", "There is no such route. They are listed at /docs."),
    405: ("method_not_allowed", "This route takes another method. They are listed at /docs."),
    413: ("too_large", None),
}

# What a client gets when it speaks another version of the API.
_MISUNDERSTOOD = ("not_found", "method_not_allowed", "invalid_request")
_SDK = re.compile(r"blindtrial/(\d{1,4})\.(\d{1,4})\b")


class ErrorView(BaseModel):
    """`code` is stable. Some codes add fields, such as `expected` and `retry_after`."""

    model_config = ConfigDict(extra="allow")

    code: str
    message: str


def download_response(file: Download) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
    if isinstance(file.content, bytes):
        return Response(file.content, headers=headers, media_type=file.media_type)
    return FileResponse(file.content, headers=headers, media_type=file.media_type)


def as_refusal(error: Exception) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, SpecError):
        return refusal(422, error.code, str(error), problems=error.problems)
    if isinstance(error, InputError):
        return refusal(422, error.code, str(error))
    if isinstance(error, RequestValidationError):
        return refusal(422, "invalid_request", _explain(error))
    if isinstance(error, HTTPException):
        code, message = _HTTP_ERRORS.get(error.status_code, ("bad_request", f"{error.detail}."))
        return refusal(error.status_code, code, message or error.detail)
    if isinstance(error, ClientDisconnect):
        return refusal(400, "bad_request", "The connection ended before the body did.")
    if isinstance(error, STORAGE_FAULTS):
        log.error("Storage failed: %s", getattr(error, "orig", error))
        # Not "nothing changed": a connection can drop after its commit has taken effect.
        message = "The server cannot use its storage just now. Send it again."
        return refusal(503, "storage_unavailable", message, retry_after=1)
    # The text of an unforeseen error could hold a theta, so only the operator sees it.
    log.error("Unforeseen error", exc_info=error)
    return refusal(500, "internal_error", "The server failed. Its log tells its operator why.")


def error_json(refused: RefusedError, **more: Any) -> str:
    # Escaped to ASCII, because a message may quote input that is not valid Unicode.
    return json.dumps({"code": refused.code, "message": str(refused), **refused.details, **more})


def _with_upgrade_advice(refused: RefusedError, user_agent: str) -> RefusedError:
    if refused.code not in _MISUNDERSTOOD or not (sdk := _SDK.match(user_agent)):
        return refused
    theirs = [int(part) for part in sdk.groups()]
    ours = [int(part) for part in version("blindtrial").split(".")[:2]]
    if theirs == ours:
        return refused
    message = (
        f"{refused}\nYour Blindtrial is {theirs[0]}.{theirs[1]}, and the server's is "
        f"{ours[0]}.{ours[1]}. To upgrade {'yours' if theirs < ours else 'the server'}, {UPGRADE}."
    )
    return RefusedError(message, refused.code, refused.status, refused.details)


def error_response(error: Exception, request: Request | None = None) -> Response:
    user_agent = request.headers.get("user-agent", "") if request else ""
    refused = _with_upgrade_advice(as_refusal(error), user_agent)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if "retry_after" in refused.details:
        headers["Retry-After"] = str(math.ceil(refused.details["retry_after"]))
    if refused.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(error_json(refused), refused.status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return error_response(error, request)

    for kind in (*_EXPECTED, *STORAGE_FAULTS, Exception):
        app.add_exception_handler(kind, handle)


def _explain(invalid: RequestValidationError) -> str:
    errors = invalid.errors()
    if errors[0]["type"] == "json_invalid":
        return f"The body is not JSON: {errors[0]['ctx']['error']}."
    if isinstance(errors[0].get("input"), bytes):
        return "The body must be JSON, sent with Content-Type: application/json."
    # A place starts with "body" or "query", which means nothing to someone who typed a command.
    problems = problems_of([{**error, "loc": error["loc"][1:]} for error in errors])
    return "\n".join(f"{place}: {fault}" for place, fault in problems.items())
