"""Videos of revealed test runs. A thread makes them one at a time, so no request waits for one."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from blindtrial_envs.drawing.episodes import Episode
from blindtrial_envs.drawing.video import Video
from blindtrial_envs.errors import InputError
from blindtrial_server.errors import log, refusal

# Anyone may ask for a video. Past these limits they are told to wait, and the oldest are deleted.
_MOST_WAITING = 16
_MOST_BYTES = 2**30
# A failure is shown for this long, and then the video is tried again.
_FAILURE_SECONDS = 60

Recorder = Callable[[Path], Video]


class Videos:
    """The folder is only a cache, which servers that share a home also share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._queue: SimpleQueue[tuple[str, Recorder]] = SimpleQueue()
        self._waiting: set[str] = set()
        self._failures: dict[str, tuple[float, str]] = {}
        # A daemon, so that a long video does not hold up a server that is told to stop.
        self._thread = threading.Thread(target=self._work, name="videos", daemon=True)

    def file(self, name: str) -> Path:
        path = self._folder / f"{name}.mp4"
        if not (re.fullmatch("[0-9a-f]{32}", name) and path.is_file()):
            raise refusal(404, "not_found", "There is no such video. Open its replay page again.")
        return path

    def find(self, name: str, record: Recorder) -> Video | str | None:
        """The video, or why it could not be made; or None, while it is on its way."""
        with self._lock:
            try:
                episode, *rest = json.loads((self._folder / f"{name}.json").read_bytes())
                return Video(Episode(*episode), *rest)
            except FileNotFoundError:
                pass
            now = time.monotonic()
            self._failures = {key: own for key, own in self._failures.items() if own[0] > now}
            if name in self._failures:
                return self._failures[name][1]
            if name not in self._waiting:
                if len(self._waiting) >= _MOST_WAITING:
                    raise refusal(503, "busy", "Other videos are being made. Try again later.")
                self._waiting.add(name)
                self._queue.put((name, record))
            if self._thread.ident is None:
                self._thread.start()
        return None

    def _work(self) -> None:
        while True:
            name, record = self._queue.get()
            failure = None
            try:
                self._make(name, record)
            except InputError as error:
                failure = str(error)
            except Exception:
                log.exception("A video could not be made")
                failure = "This video could not be made. The server's log says why."
            with self._lock:
                self._waiting.remove(name)
                if failure:
                    self._failures[name] = time.monotonic() + _FAILURE_SECONDS, failure

    def _make(self, name: str, record: Recorder) -> None:
        self._folder.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=self._folder) as drafts:
            video, facts = Path(drafts, f"{name}.mp4"), Path(drafts, f"{name}.json")
            facts.write_text(json.dumps(record(video)))
            self._make_room(video.stat().st_size)
            for draft in (video, facts):  # the facts say that the video is whole
                draft.replace(self._folder / draft.name)

    def _make_room(self, size: int) -> None:
        for path in sorted(self._folder.glob("*.mp4"), key=lambda own: -own.stat().st_mtime):
            if (size := size + path.stat().st_size) > _MOST_BYTES:
                path.with_suffix(".json").unlink(missing_ok=True)
                path.unlink(missing_ok=True)


def video_name(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
