"""Prints a ranking, as computed here or as received from a server, to the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blindtrial_eval.reports.aggregates import aggregate_grids, improvement_grid
from blindtrial_eval.reports.grids import (
    Grid,
    baseline_grid,
    curve_grids,
    curve_legend,
    entry_grid,
    legend,
    metric_grids,
    pair_grid,
    printable,
    task_grid,
)
from blindtrial_eval.stats.pairs import neighbour_pairs, pair_count

# Beyond this many pairs, only neighbours on the board are shown.
_MOST_PAIRS = 28


def print_ranking(ranking: Mapping[str, Any], title: str) -> None:
    _print_line(title, "bold")
    _print_line(ranking["summary"])
    if ranking["entries"]:
        print_grid(entry_grid(ranking))
    if ranking["baselines"]:
        print_grid(baseline_grid(ranking), "Baselines, which do not vote")
    for grid in metric_grids(ranking):
        print_grid(grid)
    if ranking.get("tasks") and ranking["entries"]:
        print_grid(task_grid(ranking), "Place on each task, and mean")
    _print_pairs(ranking)
    if "aggregates" in ranking:
        for grid, heading in zip(aggregate_grids(ranking), ("Aggregates", None), strict=True):
            print_grid(grid, heading)
        if (improvements := improvement_grid(ranking, _MOST_PAIRS)).rows:
            print_grid(improvements, "Probability of improvement")
    _print_remarks([*ranking["notes"], *legend(ranking)])


def print_curves(comparison: Mapping[str, Any], title: str) -> None:
    _print_line(title, "bold")
    _print_line(comparison["summary"])
    for grid in curve_grids(comparison):
        print_grid(grid)
    _print_remarks([*comparison["notes"], *curve_legend(comparison)])


def print_grid(grid: Grid, heading: str | None = None) -> None:
    _print_line("")
    if heading:
        _print_line(heading, "bold")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, name in enumerate(grid.header):
        # Long names fold; a number is never cut.
        is_text = column in grid.text_columns
        table.add_column(
            Text(printable(name)),
            justify="left" if is_text else "right",
            overflow="fold",
            min_width=None if is_text else max((len(row[column]) for row in grid.rows), default=0),
            no_wrap=not is_text and len(name) <= 14,
        )
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(highlight=False).print(table)


def _print_line(text: str, style: str = "") -> None:
    Console(highlight=False).print(Text(printable(text), style=style))


def _print_remarks(remarks: Sequence[str]) -> None:
    if remarks:
        _print_line("")
    for remark in remarks:
        _print_line(remark)


def _print_pairs(ranking: Mapping[str, Any]) -> None:
    tests = "Sign tests" if ranking["test"] == "sign" else "Mann-Whitney tests"
    tests = "Sequential sign tests" if ranking.get("sequential") else tests
    heading = tests if ranking["claims"] else "Lanes won, tied and lost"
    pairs: Sequence[Any] = ranking.get("pairs", ())
    if (total := pair_count(ranking)) > _MOST_PAIRS:
        rest = f"--json has all {total:,} pairs" if pairs else "--entry NAME shows one against all"
        pairs = neighbour_pairs(ranking, 10)
        heading += f": neighbours at the top ({rest})"
    if pairs:
        print_grid(pair_grid(pairs, ranking["claims"]), heading)
    pairs, heading = ranking["baseline_pairs"], "Against the baselines"
    if len(pairs) > _MOST_PAIRS:
        pairs = pairs[:10]
        heading += f": the first 10 (--json has all {len(ranking['baseline_pairs']):,} pairs)"
    if pairs:
        print_grid(pair_grid(pairs, ranking["claims"]), heading)
