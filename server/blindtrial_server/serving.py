"""Runs the application under uvicorn."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from blindtrial_envs.errors import InputError
from blindtrial_eval.protocol.frames import MAX_FRAME_BYTES
from blindtrial_server.app import create_app
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import opening

# Pings keep a proxy from closing a stream whose agent is thinking.
PING_SECONDS = 20.0
# A team has a socket for each task and one for requests, and many shells allow only 1,024 files.
_OPEN_FILES = 65_536


class WebServer:
    """Bound to its port from the start, so `url` is right even for port 0."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        _allow_many_sockets()
        self._socket = _listen(settings.host, settings.port)
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        try:
            with opening():
                self.app = create_app(settings)
        except InputError:
            self._socket.close()
            raise
        config = uvicorn.Config(
            self.app,
            ws="websockets-sansio",
            ws_max_size=MAX_FRAME_BYTES,
            ws_per_message_deflate=False,
            # An agent that thinks for minutes answers no pings, and some proxies drop them.
            ws_ping_timeout=None,
            ws_ping_interval=PING_SECONDS,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            access_log=False,
            log_config=None,
            log_level="warning",
        )
        self._server = uvicorn.Server(config)

    @property
    def admin_token(self) -> str:
        return self.settings.admin_token_file.read_text().strip()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Serve from a thread. On leaving, save every run and stop."""
        thread = threading.Thread(target=self._server.run, args=([self._socket],), name="server")
        thread.start()
        try:
            while not self._server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise InputError("The server stopped as it started; its log says why.")
            yield
        finally:
            self._server.should_exit = True
            thread.join()


def _allow_many_sockets() -> None:
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise InputError(f"Cannot listen on {host} port {port}: {cause}. Try --port.") from error
