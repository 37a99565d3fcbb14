"""Dictionaries that a notebook shows as tables. In every other way they are plain ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from blindtrial_eval.files import html
from blindtrial_eval.reports.documents import Report
from blindtrial_eval.reports.grids import Board, Grid, printable

Data = TypeVar("Data", bound=Mapping[str, Any])

# A class of 300 has 44,850 pairs.
_MOST_DETAILS = 200


class Shown(dict[str, Any]):
    report: Callable[[Board], Report]

    def _repr_html_(self) -> str | None:
        try:
            report = self.report(self)
        except (LookupError, TypeError, AttributeError):
            return None  # its user has changed it, so it is shown as any dictionary is
        parts = [html.element("p", printable(report.summary)), *map(_table, report.grids)]
        for grid in report.details:
            shown = replace(grid, rows=grid.rows[:_MOST_DETAILS])
            cut = f": the first {_MOST_DETAILS} of {len(grid.rows):,}" * (shown != grid)
            parts.append(f"<details><summary>Pairs{cut}</summary>{_table(shown)}</details>")
        parts += (f"<div>{html.element('small', printable(own))}</div>" for own in report.remarks)
        return html.block(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle opens without Blindtrial."""
        return dict, (dict(self),)


def with_tables(data: Data, report: Callable[[Board], Report]) -> Data:
    shown = Shown(data)
    shown.report = report
    return cast(Data, shown)


def _table(grid: Grid) -> str:
    header, *rows = ([printable(cell) for cell in row] for row in [grid.header, *grid.rows])
    return html.table(header, rows, grid.text_columns)
