"""Prints tables and paragraphs."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from blindtrial_eval.reports.grids import printable


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Plain columns that are never cut or folded, so that an id can be copied or grepped."""
    from rich.cells import cell_len

    table = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    if len(table) == 1:
        return print(empty)
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (x + " " * (width - cell_len(x)) for x, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())


def say_if_cut(items: Sized, limit: int) -> None:
    if len(items) == limit:
        print(f"These are the latest {limit}; --limit shows more.")


def print_wrapped(text: str, indent: str = "", later: str | None = None) -> None:
    """Fit a paragraph to the terminal. `later` indents the lines after the first."""
    lines = textwrap.wrap(
        printable(" ".join(text.split())),
        min(max(shutil.get_terminal_size().columns, 40), 100),
        initial_indent=indent,
        subsequent_indent=later or indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    print("\n".join(lines))


def show_state(state: Mapping[str, Any]) -> str:
    """A `state` of the server's, which words it for its pages too."""
    return f"{state['words']}{f' ({note})' if (note := state['note']) else ''}"
