"""Turns every exception into a reply of one shape: `{code, message, …}`.

Services raise `RefusedError` with a status, or `InputError` for a 422.
"""

import logging
import math
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from blindtrial_envs.errors import InputError, RefusedError, SpecError
from blindtrial_eval.spec.fields import problems_of

log = logging.getLogger("blindtrial.server")

# A locked or unreachable database, or a full disk.
STORAGE_FAULTS = (OperationalError, InterfaceError, PoolTimeout, OSError)
_EXPECTED = (RefusedError, InputError, RequestValidationError, HTTPException, ClientDisconnect)


class ErrorView(BaseModel):
    """`code` is stable. Some codes add fields, such as `expected` and `retry_after`."""

    model_config = ConfigDict(extra="allow")

    code: str
    message: str


def refusal(status: int, code: str, message: str, **details: Any) -> RefusedError:
    return RefusedError(message, code, status, details)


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
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        return refusal(error.status_code, code, f"{error.detail}. The routes are listed at /docs.")
    if isinstance(error, ClientDisconnect):
        return refusal(400, "bad_request", "The connection ended before the body did.")
    if isinstance(error, STORAGE_FAULTS):
        log.error("Storage failed: %s", getattr(error, "orig", error))
        message = "The server cannot use its storage just now, so nothing changed. Send it again."
        return refusal(503, "storage_unavailable", message, retry_after=1)
    # The text of an unforeseen error could hold a theta, so only the operator sees it.
    log.error("Unforeseen error", exc_info=error)
    return refusal(500, "internal_error", "The server failed. Its log tells its operator why.")


def error_body(refused: RefusedError) -> dict[str, Any]:
    # A message may quote input that is not valid Unicode.
    message = str(refused).encode(errors="replace").decode()
    return {"code": refused.code, "message": message, **refused.details}


def error_response(error: Exception) -> JSONResponse:
    refused = as_refusal(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if "retry_after" in refused.details:
        headers["Retry-After"] = str(math.ceil(refused.details["retry_after"]))
    if refused.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(error_body(refused), refused.status, headers)


def handle_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        return error_response(error)

    for kind in (*_EXPECTED, *STORAGE_FAULTS, Exception):
        app.add_exception_handler(kind, handle)


def _explain(invalid: RequestValidationError) -> str:
    errors = invalid.errors()
    if errors[0]["type"] == "json_invalid":
        return f"The body is not JSON: {errors[0]['ctx']['error']}."
    if isinstance(errors[0].get("input"), bytes):
        return "The body must be JSON, sent with Content-Type: application/json."
    return "\n".join(f"{place}: {fault}" for place, fault in problems_of(errors).items())
