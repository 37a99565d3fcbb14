"""The templates that this process keeps between lanes. Each serves one lane at a time."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial

from blindtrial_eval.isolation.errors import NotForkable, SandboxUnavailable
from blindtrial_eval.isolation.forking.template import Template
from blindtrial_eval.isolation.process import SandboxProcess

# Jobs take turns on a worker, but each idle template holds its agent's memory.
_MOST_IDLE = 3

_lock = threading.Lock()
_idle: list[tuple[Hashable, Template]] = []
_unforkable: deque[Hashable] = deque(maxlen=256)


def fork_lane(
    key: Hashable, make: Callable[[], Template], cancelled: Callable[[], bool]
) -> SandboxProcess | None:
    """A copy of the template for `key`, or None if this agent must be started the slow way."""
    if key in _unforkable:
        return None
    if kept := _take(key):
        with suppress(SandboxUnavailable):  # it has just ended, or been killed
            return _fork(key, kept, cancelled)
    try:
        return _fork(key, make(), cancelled)
    except (NotForkable, SandboxUnavailable):
        _unforkable.append(key)
        return None


@atexit.register
def close_templates(keep: int = 0) -> None:
    """End all idle templates but the latest `keep`."""
    with _lock:
        living = [entry for entry in _idle if not entry[1].has_ended]
        kept = living[max(len(living) - keep, 0) :]
        surplus = [entry for entry in _idle if entry not in kept]
        _idle[:] = kept
    for _, template in surplus:
        template.close()


def _take(key: Hashable) -> Template | None:
    with _lock:
        at = next((at for at, (own, _) in enumerate(_idle) if own == key), None)
        return None if at is None else _idle.pop(at)[1]


def _fork(key: Hashable, template: Template, cancelled: Callable[[], bool]) -> SandboxProcess:
    try:
        return template.fork(cancelled, partial(_put_back, key, template))
    except BaseException:
        template.close()
        raise


def _put_back(key: Hashable, template: Template) -> None:
    with _lock:
        _idle.append((key, template))
    close_templates(keep=_MOST_IDLE)


# A fork of this process must neither use its parent's templates nor end them.
os.register_at_fork(after_in_child=_idle.clear)
