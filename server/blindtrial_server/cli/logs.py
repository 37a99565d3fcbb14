"""The server's log: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from blindtrial_eval.protocol.tokens import without_tokens


class JsonLines(logging.Formatter):
    """A record's `extra={"fields": {...}}` become keys of its line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        # Nothing logs a token on purpose, but a caller can paste one into an address.
        return without_tokens(json.dumps(line, default=str))


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("blindtrial.server").setLevel(logging.INFO)
