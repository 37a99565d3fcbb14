"""Requests to a server: its refusals, and trying again."""

import logging
import os
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from blindtrial._client.address import DEFAULT_URL, http_client, server_url
from blindtrial_envs.errors import BlindtrialError, InputError, RefusedError, UnreachableError

log = logging.getLogger("blindtrial")

# Long enough for a server to compile a domain. Asking again is always safe for a step.
REPLY_SECONDS = 60.0
# How long a server that has gone away is waited for.
PATIENCE_SECONDS = 600.0
# A shorter wait is not worth a warning.
_QUIET_SECONDS = 3.0
_PAGE_SIZE = 1000


class DroppedError(Exception):
    """No answer came, so the request may or may not have been carried out."""


def route(*segments: object) -> str:
    """A path whose segments stay segments, whatever they hold.

    >>> route("competitions", "a/b?c", "teams")
    '/competitions/a%2Fb%3Fc/teams'
    """
    parts = [quote(str(segment), safe="", errors="replace") for segment in segments]
    return "".join(
        f"/{part.replace('.', '%2E') if not part.strip('.') else part}" for part in parts
    )


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def read_refusal(status: int, body: Mapping[str, Any]) -> RefusedError:
    details = {key: body[key] for key in body.keys() - {"code", "message", "status"}}
    return RefusedError(body["message"], body["code"], status, details)


class Patience:
    """Waits between tries, longer each time, for at most `seconds` in all."""

    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._began = time.monotonic()
        self._pause = 0.0
        self._told = False

    def wait(self, error: DroppedError | RefusedError) -> None:
        """Raise if trying again is pointless, or has gone on for too long."""
        if isinstance(error, RefusedError):
            if error.status != 503 and error.code != "rate_limited":
                raise error
            self._pause = max(self._pause, float(error.details.get("retry_after", 0)))
        waited = time.monotonic() - self._began
        if waited + self._pause >= self._seconds:
            if isinstance(error, RefusedError):
                raise error from None
            raise UnreachableError(f"Cannot reach {self._url}: {error}") from None
        if waited > _QUIET_SECONDS and not self._told:
            log.warning("Waiting for %s (%s)", self._url, error)
            self._told = True
        # Clients that lost the server together should not all come back together.
        time.sleep(self._pause * random.SystemRandom().uniform(1.0, 1.2))
        self._pause = min(2 * self._pause + 0.05, 2.0)


class Api:
    """Sends requests to one server, with one token. `reached` says whether it has ever answered."""

    def __init__(
        self, url: str | None, token: str | None, patience: float = PATIENCE_SECONDS
    ) -> None:
        typed = url or os.environ.get("BLINDTRIAL_URL") or DEFAULT_URL
        self.url = server_url(typed)
        self._assumed_https = "://" not in typed and self.url.startswith("https:")
        token = (token or os.environ.get("BLINDTRIAL_TOKEN") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token holds characters that no token has; copy it again.")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._patience = patience
        self.reached = False
        self._http = http_client(
            self.url,
            base_url=f"{self.url}/api/v1",
            headers=self.headers,
            timeout=httpx.Timeout(REPLY_SECONDS, connect=10),
        )

    def close(self) -> None:
        self._http.close()

    def patience(self) -> Patience:
        return Patience(self.url, self._patience)

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, repeatable=True, params=without_none(query))

    def post(self, path: str, body: Any = None, *, repeatable: bool = False) -> Any:
        return self.call("POST", path, repeatable=repeatable, json=body)

    def pages(self, path: str, limit: int | None = None, **query: Any) -> Iterator[Any]:
        """The pages of a list: all, or those that hold its first `limit` items."""
        offset = 0
        while True:
            size = _PAGE_SIZE if limit is None else min(_PAGE_SIZE, limit - offset)
            yield (page := self.get(path, offset=offset, limit=size, **query))
            offset += len(page["items"])
            if not page["items"] or offset >= min(page["total"], limit or page["total"]):
                return

    def get_pages(self, path: str, limit: int | None = None, **query: Any) -> Any:
        """The last page of a list, with the `items` of every page."""
        pages = list(self.pages(path, limit, **query))
        return pages[-1] | {"items": [item for page in pages for item in page["items"]]}

    def get_items(self, path: str, limit: int | None = None, **query: Any) -> list[Any]:
        return list(self.get_pages(path, limit, **query)["items"])

    def download(self, path: str, place: Path, **query: Any) -> None:
        """Write the reply to a file as it arrives."""
        response = self.request("GET", path, repeatable=True, stream=True, params=query)
        try:
            with closing(response), place.open("wb") as file:
                file.writelines(response.iter_bytes())
        except httpx.RequestError as error:
            raise UnreachableError(f"The download from {self.url} broke off: {error}") from None

    def call(self, method: str, path: str, *, repeatable: bool, **options: Any) -> Any:
        """A request whose reply is JSON."""
        response = self.request(method, path, repeatable=repeatable, **options)
        try:
            return response.json()
        except ValueError:
            raise self._foreign(response) from None

    def request(
        self, method: str, path: str, *, repeatable: bool, **options: Any
    ) -> httpx.Response:
        """A request that may have been carried out is sent again only if it is `repeatable`."""
        patience = self.patience()
        while True:
            try:
                return self.send(method, path, **options)
            except RefusedError as error:
                patience.wait(error)
            except DroppedError as error:
                unsent = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
                # A server that has never answered is more likely mistyped than restarting.
                if not self.reached or not (repeatable or unsent):
                    raise self._unreachable(f"Cannot reach {self.url}: {error}") from None
                patience.wait(error)

    def send(
        self, method: str, path: str, *, stream: bool = False, **options: Any
    ) -> httpx.Response:
        """One try. With `stream`, the caller reads a successful reply and closes it."""
        try:
            request = self._http.build_request(method, path, **options)
            response = self._http.send(request, stream=stream)
            if not response.is_success:
                response.read()
        except httpx.RequestError as error:
            raise DroppedError(str(error) or type(error).__name__) from error
        if response.is_success:
            self.reached = True
            return response
        try:
            refused = read_refusal(response.status_code, response.json())
        except (ValueError, KeyError, AttributeError):
            raise self._foreign(response) from None
        self.reached = True
        raise refused

    def drop_practice(self, run_id: str) -> None:
        """Abandon it, as a team may have only so many open. If this fails, it ends when idle."""
        with suppress(BlindtrialError, DroppedError):
            self.send("POST", route("runs", run_id, "abandon"), timeout=2)

    def round_trip_seconds(self) -> float:
        """The best of three, since one may meet a new connection or a busy moment."""
        replies = (self.request("GET", "/health", repeatable=True) for _ in range(3))
        return min(reply.elapsed.total_seconds() for reply in replies)

    def _foreign(self, response: httpx.Response) -> Exception:
        """An answer from something else, such as a proxy whose server is restarting."""
        answer = f"{response.status_code} {response.reason_phrase}"
        if response.status_code in (408, 429) or response.is_server_error:
            return DroppedError(f"a proxy answered {answer}")
        if response.has_redirect_location:
            answer += f", pointing to {response.headers['location']}"
        return self._unreachable(f"{self.url} does not answer as Blindtrial does: {answer}.")

    def _unreachable(self, message: str) -> UnreachableError:
        if self._assumed_https and not self.reached:
            message += (
                f"\nAn address without a scheme means HTTPS. For plain HTTP, which sends your "
                f"token in clear, write {self.url.replace('https', 'http', 1)}"
            )
        return UnreachableError(message)
