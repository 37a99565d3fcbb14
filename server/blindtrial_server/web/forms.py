"""Reads what people type or upload in a form."""

from typing import Annotated, Any, TypeVar

from fastapi import Form, UploadFile
from pydantic import BaseModel, ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.fields import spec_error

M = TypeVar("M", bound=BaseModel)

Text = Annotated[str, Form()]


def checked(model: type[M], /, **fields: Any) -> M:
    """The body that the REST API would take, refused in the same words."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(str(spec_error(error))) from None


def text_of(upload: UploadFile) -> str:
    try:
        return upload.file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{upload.filename} is not UTF-8 text; save it as UTF-8.") from None


def moment_of(typed: str) -> str:
    """The browser's date picker has no zone; the form says that it is UTC."""
    if not typed:
        raise InputError("Choose a date and a time.")
    return f"{typed}Z"
