"""Fetches a paged list from a server, and prints it as a table."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindtrial._client.api import Api

_PAGE = 1000


def fetch_items(api: "Api", path: str, most: int | None = None, **query: Any) -> list[Any]:
    items: list[Any] = []
    while True:
        limit = _PAGE if most is None else min(_PAGE, most - len(items))
        page = api.get(path, offset=len(items), limit=limit, **query)
        items += page["items"]
        if not page["items"] or len(items) >= min(page["total"], most or page["total"]):
            return items


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Plain columns that are never cut or folded, so that an id can be copied or grepped."""
    from rich.cells import cell_len

    from blindtrial_eval.reports.grids import printable

    table = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    if len(table) == 1:
        return print(empty)
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (x + " " * (width - cell_len(x)) for x, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())
