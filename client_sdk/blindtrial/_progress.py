"""Progress bars on standard error, one for each task."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 0.25
_BAR_WIDTH = 20


def shows_progress(show: bool | None) -> bool:
    """By default, progress is shown in terminals and notebooks."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter if show is None else show


@contextmanager
def progress_bars(
    labels: Sequence[str], show: bool | None
) -> Iterator[Callable[[Sequence[float]], None]]:
    """Yield a function that takes how full each bar is, from 0 to 1."""
    if not shows_progress(show):
        yield lambda shares: None
        return
    if Console(stderr=True).is_jupyter:
        # Rich's bars need widgets, which many notebooks lack and none saves.
        with _progress_line(labels) as show_line:
            yield show_line
        return
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    # Standard output is left alone: it may be a pipe that waits for JSON.
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        bars = [progress.add_task(label, total=1.0) for label in labels]

        def update(shares: Sequence[float]) -> None:
            for bar, share in zip(bars, shares, strict=True):
                progress.update(bar, completed=share)

        yield update


@contextmanager
def _progress_line(labels: Sequence[str]) -> Iterator[Callable[[Sequence[float]], None]]:
    """One line of text, which a notebook redraws after each carriage return."""
    latest: Sequence[float] = [0.0] * len(labels)
    due = 0.0

    def draw(end: str) -> None:
        parts = (
            f"{label} {'█' * int(share * _BAR_WIDTH):░<{_BAR_WIDTH}} {share:4.0%}"
            for label, share in zip(labels, latest, strict=True)
        )
        print("\r" + ", ".join(parts), end=end, file=sys.stderr, flush=True)

    def update(shares: Sequence[float]) -> None:
        nonlocal latest, due
        latest = shares
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            draw(end="")

    try:
        yield update
    finally:
        draw(end="\n")
