"""Progress bars on standard error, one for each task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


def shows_progress(wish: bool | None) -> bool:
    """By default, progress is shown in terminals and notebooks."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter if wish is None else wish


@contextmanager
def progress_bars(
    labels: Sequence[str], show: bool | None
) -> Iterator[Callable[[Sequence[float]], None]]:
    """Yield a function that takes each bar's share."""
    if not shows_progress(show):
        yield lambda shares: None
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
