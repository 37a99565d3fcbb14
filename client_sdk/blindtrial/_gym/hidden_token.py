"""Keeps a token out of a Gymnasium spec, which loggers print, pickle and upload.

The spec holds a stand-in. This process and its forks can turn that back into the token, so
`env.spec.make()` works; any other process uses BLINDTRIAL_TOKEN.
"""

import inspect
import os
import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import gymnasium

from blindtrial_envs.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

_PREFIX = "hidden-"
_tokens: dict[str, str] = {}


def hiding_token(make: Callable[P, T]) -> Callable[P, T]:
    """Swap the `token` argument for its stand-in, before anything can fail and quote it."""

    @wraps(make)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        token = keywords.get("token")
        if token is not None and not isinstance(token, str):
            raise InputError(f"A token is text, not {type(token).__name__}.")
        if token and not token.startswith(_PREFIX):
            keywords["token"] = stand_in = _stand_in(token)
            _replace_in_gymnasium(token, stand_in)
        return make(*arguments, **keywords)

    return call


def real_token(stand_in: str | None) -> str | None:
    if not stand_in:
        return None
    if token := _tokens.get(stand_in) or os.environ.get("BLINDTRIAL_TOKEN"):
        return token
    raise InputError(
        "This environment's spec was made in another process, and a spec holds no token. "
        "Set BLINDTRIAL_TOKEN, or pass token= to blindtrial.make in this process."
    )


def _stand_in(token: str) -> str:
    known = (name for name, own in list(_tokens.items()) if own == token)
    stand_in = next(known, None) or _PREFIX + secrets.token_hex(8)
    _tokens[stand_in] = token
    return stand_in


def _replace_in_gymnasium(token: str, stand_in: str) -> None:
    """Change the copies of the arguments that `gymnasium.make` and `make_vec` have kept.

    After we return, they build specs from those copies, some on vectors that we never see, and
    they quote them in a TypeError. Gymnasium has no hook for this, so its frames are searched.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == gymnasium.make.__module__:
            values: list[Any] = list(frame.f_locals.values())
            for value in values:
                if isinstance(value, dict) and value.get("token") is token:
                    value["token"] = stand_in
