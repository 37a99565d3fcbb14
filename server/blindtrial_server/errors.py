"""The server raises a `refusal` with a status, or `InputError` for a 422.

`replies` turns every exception into a reply.
"""

import logging
from typing import Any

from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from blindtrial_envs.errors import RefusedError

log = logging.getLogger("blindtrial.server")

# A locked or unreachable database, or a full disk. PostgreSQL calls it internal when it has ended
# an idle transaction, or has become a read-only standby.
STORAGE_FAULTS = (OperationalError, InterfaceError, InternalError, PoolTimeout, OSError)


def refusal(status: int, code: str, message: str, **details: Any) -> RefusedError:
    return RefusedError(message, code, status, details)
