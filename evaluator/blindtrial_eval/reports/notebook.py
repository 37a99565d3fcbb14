"""Dictionaries that a notebook shows as tables. In every other way they are plain ones."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from blindtrial_eval.files import html
from blindtrial_eval.reports.documents import Report
from blindtrial_eval.reports.grids import Board, Grid, printable
from blindtrial_eval.stats.pairs import Pairs

Data = TypeVar("Data", bound=Mapping[str, Any])


class Shown(dict[str, Any]):
    """A large field's pairs become a list when they are first asked for, in whatever way."""

    report: Callable[[Board], Report]

    def unlisted(self) -> dict[str, Any]:
        """A plain dictionary for our own reports, which take pairs a few at a time."""
        return dict(super().items())

    def __getitem__(self, key: str) -> Any:
        if isinstance(value := super().__getitem__(key), Pairs):
            value = self[key] = list(value)
        return value

    def __iter__(self) -> Iterator[str]:
        # With this defined, Python copies and unpacks through `__getitem__`.
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def items(self) -> Any:
        self.update(dict(self))
        return super().items()

    def values(self) -> Any:
        self.update(dict(self))
        return super().values()

    def _repr_html_(self) -> str | None:
        try:
            report = self.report(self.unlisted())
        except (LookupError, TypeError, AttributeError):
            return None  # its user has changed it, so it is shown as any dictionary is
        parts = [html.element("p", printable(report.summary)), *map(html_table, report.grids)]
        for grid in report.details:
            heading = html.element("summary", report.details_heading)
            parts.append(f"<details>{heading}{html_table(grid)}</details>")
        parts += (f"<div>{html.element('small', printable(own))}</div>" for own in report.remarks)
        return html.block(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle opens without Blindtrial."""
        return dict, (dict(self),)


def with_tables(data: Data, report: Callable[[Board], Report]) -> Data:
    shown = Shown(data)
    shown.report = report
    return cast(Data, shown)


def html_table(grid: Grid) -> str:
    header, *rows = ([printable(cell) for cell in row] for row in [grid.header, *grid.rows])
    return html.table(header, rows, grid.text_columns)
