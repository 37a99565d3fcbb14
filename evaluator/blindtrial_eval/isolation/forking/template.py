"""A template as its caller sees it, and the sandbox of one of its copies."""

import platform
import socket
from collections.abc import Callable
from pathlib import Path

from blindtrial_eval.isolation.bubblewrap import Sandbox
from blindtrial_eval.isolation.errors import AgentFailed, NotForkable, SandboxUnavailable
from blindtrial_eval.isolation.limits import Limits
from blindtrial_eval.isolation.process import SandboxProcess


class Template(SandboxProcess):
    """Runs `module`, which calls `supervise_template`, from `opening` up to its fork point.

    Raises `NotForkable` if it does not get there within its limits, or cannot be copied safely.
    It ends by itself once `folder` is deleted, or after a minute without a copy.
    """

    _forks = True

    def __init__(
        self,
        sandbox: Sandbox,
        folder: Path,
        limits: Limits,
        module: str,
        opening: bytes,
        cancelled: Callable[[], bool],
    ) -> None:
        if platform.machine() != "x86_64":
            raise NotForkable("Only x86-64 processes are copied.")
        try:
            super().__init__(sandbox, folder, limits, module, cancelled, opening)
        except SandboxUnavailable as error:
            raise NotForkable(str(error)) from error
        self._place = sandbox, folder
        try:
            self._reach_fork_point()
        except BaseException:
            self.close()
            raise

    def _reach_fork_point(self) -> None:
        try:
            self.begin()
            while not (self._ended or self._unread):
                self._read_more()
            self._take(self._wait(self._poll, 0))
            if self._report != b"ready" or self._unread:
                raise AgentFailed("error", self.output[-200:].decode(errors="replace"))
            self.watchdog.check()
        except AgentFailed as failed:
            raise NotForkable(self.explain(failed).text) from None

    @property
    def has_ended(self) -> bool:
        return self._bubblewrap.poll() is not None

    def fork(self, cancelled: Callable[[], bool], on_close: Callable[[], None]) -> SandboxProcess:
        """The sandbox of a new copy, to be closed before the next. Raises `SandboxUnavailable`."""
        return _Copy(self, cancelled, on_close)


class _Copy(SandboxProcess):
    """It starts with the template's output and times, as if it had done the imports itself."""

    def __init__(
        self, template: Template, cancelled: Callable[[], bool], on_close: Callable[[], None]
    ) -> None:
        self._template = template
        self._on_close: list[Callable[[], None]] = []
        super().__init__(*template._place, template._limits, template._module, cancelled)
        self.output += template.output
        self.watchdog.continue_from(template.watchdog, template.pid)
        self._on_close.append(on_close)

    def _launch(self, sandbox: Sandbox, folder: Path | None, passed: list[int]) -> None:
        self._bubblewrap = self._template._bubblewrap
        self._closing.callback(self._read_output)
        socket.send_fds(self._template._control, [b"!"], passed)

    def close(self) -> None:
        super().close()
        while self._on_close:
            self._on_close.pop()()
