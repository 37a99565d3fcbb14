"""Results as Markdown, LaTeX or CSV, to paste into a report, a paper or a spreadsheet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import name as unicode_name

from blindtrial_eval.files.sheets import csv_text
from blindtrial_eval.reports import grids
from blindtrial_eval.reports.aggregates import HEADINGS, aggregate_grids, improvement_grid
from blindtrial_eval.reports.grids import Board, Grid, printable
from blindtrial_eval.stats.pairs import neighbour_pairs, pair_count


def _greek(letter: str) -> str:
    """pdfLaTeX has Greek only as mathematics."""
    name = unicode_name(letter).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.title() if letter.isupper() else name}$"


_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "±": r"$\pm$", "−": "$-$"}
    | {letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
)
# LaTeX never breaks a float, so what would not fit on a page goes into the next.
_FLOAT_LINES = 36
_HEAD_LINES = 3

# A class of 300 has 44,850 pairs.
MOST_PAIRS = 200
_MOST_IMPROVEMENTS = 28


class Report(NamedTuple):
    summary: str
    grids: list[Grid]
    remarks: list[str]
    details: list[Grid]  # too long for a paper
    details_heading: str = ""


def ranking_report(ranking: Board, most_pairs: int | None = MOST_PAIRS) -> Report:
    tables = [grids.entry_grid(ranking)] if ranking["entries"] else []
    if ranking["baselines"]:
        tables.append(grids.baseline_grid(ranking))
    tables += grids.metric_grids(ranking)
    if ranking["tasks"] and ranking["entries"]:
        tables.append(grids.task_grid(ranking))
    if "aggregates" in ranking:
        improvements = improvement_grid(ranking, _MOST_IMPROVEMENTS)
        tables += [*aggregate_grids(ranking), *[improvements] * bool(improvements.rows)]
    listed = ranking["pairs"] if "pairs" in ranking else neighbour_pairs(ranking)
    pairs = [*listed[:most_pairs], *ranking["baseline_pairs"][:most_pairs]][:most_pairs]
    details = [grids.pair_grid(pairs, ranking["claims"])] if pairs else []
    remarks = [*ranking["notes"], *grids.legend(ranking)]
    total = pair_count(ranking) + len(ranking["baseline_pairs"])
    which = "the first" if "pairs" in ranking else "neighbours at the top,"
    cut = f": {which} {len(pairs)} of {total:,}" * (len(pairs) < total)
    return Report(_opening(ranking), tables, remarks, details, f"Pairs{cut}")


def curves_report(comparison: Board) -> Report:
    remarks = [*comparison["notes"], *grids.curve_legend(comparison)]
    return Report(_opening(comparison), grids.curve_grids(comparison), remarks, [])


def _opening(result: Board) -> str:
    return " ".join(filter(None, [result.get("reading"), result["summary"]]))


def markdown(report: Report) -> str:
    tables = map(_markdown_table, [*report.grids, *report.details])
    remarks = "\n".join(f"- {_markdown_text(remark)}" for remark in report.remarks)
    return "\n\n".join(filter(None, [_markdown_text(report.summary), *tables, remarks])) + "\n"


def latex(report: Report) -> str:
    """Tables for the booktabs package, with the summary as the first one's caption."""
    caption = " ".join([report.summary, *report.remarks])
    floats: list[list[Grid]] = [[]]
    room = _FLOAT_LINES - min(len(caption) // 70, _FLOAT_LINES // 2)
    for grid in report.grids:
        rows = grid.rows
        while rows:
            if floats[-1] and room < len(rows) + _HEAD_LINES:
                floats.append([])
                room = _FLOAT_LINES
            part, rows = rows[: room - _HEAD_LINES], rows[room - _HEAD_LINES :]
            floats[-1].append(replace(grid, rows=part))
            room -= len(part) + _HEAD_LINES
    return "".join(
        _latex_float("Continued." if i else caption, own) for i, own in enumerate(floats)
    )


def curves_csv(comparison: Board) -> str:
    """A row for each pair at each checkpoint."""
    means = {own["name"]: own["means"] for own in comparison["agents"]}
    rows = [
        [
            *(x, pair["a"], pair["b"], means[pair["a"]][i], means[pair["b"]][i]),
            *(pair["p"][i], pair["p_holm"][i], pair["better"][i]),
        ]
        for pair in comparison["pairs"]
        for i, x in enumerate(comparison["checkpoints"])
    ]
    return csv_text(["checkpoint", "a", "b", "mean_a", "mean_b", "p", "p_holm", "better"], rows)


def standings_csv(ranking: Board) -> str:
    """A row for each entry, then each baseline, with numbers at full precision."""
    header = ["place", "name", "baseline", "place_low", "place_high", "copeland", "win_share"]
    header += ["mean", "mean_low", "mean_high", "lanes", "failed"]
    # Only a server's board says how its entries were played.
    routed = "void_lanes" in ranking
    header += ["play", "own_lanes"] * routed
    header += list(measures_of(next(iter([*ranking["entries"], *ranking["baselines"]]), {})))
    rows = [
        [
            *(own.get("place"), own["name"], kind == "baselines"),
            *(own.get("place_interval") or (None, None)),
            *(own.get("copeland"), own.get("win_share"), own["mean"]),
            *(own["mean_interval"] or (None, None)),
            *(own["lanes"], own["failed"]),
            *(own.get("play", "baseline"), own.get("own_lanes", False)) * routed,
            *measures_of(own).values(),
        ]
        for kind in ("entries", "baselines")
        for own in ranking[kind]
    ]
    return csv_text(header, rows)


def measures_of(competitor: Board) -> dict[str, float | None]:
    """A table's further columns by heading, where there are metrics, constraints or aggregates."""
    broken = competitor.get("broken")
    aggregates = {
        heading: value
        for name in HEADINGS
        if name in competitor
        for heading, value in zip(
            (name, f"{name}_low", f"{name}_high"),
            (competitor[name], *(competitor[f"{name}_interval"] or (None, None))),
            strict=True,
        )
    }
    return {
        **aggregates,
        **({} if broken is None else {"broken": broken}),
        **{f"mean {name}": x for name, x in competitor.get("metrics", {}).items()},
        **{f"placed by {name}": x for name, x in (competitor.get("placed_by") or {}).items()},
    }


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#]", r"\\\g<0>", printable(text))
    # At the start of a paragraph, "1. " and "- " would begin a list.
    return re.sub(r"^(\d*)([.)+-] )", r"\1\\\2", escaped)


def _markdown_table(grid: Grid) -> str:
    rule = [":--" if i in grid.text_columns else "--:" for i in range(len(grid.header))]
    header, *rows = ([_markdown_text(cell) for cell in row] for row in [grid.header, *grid.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _latex_text(text: str) -> str:
    signed = re.sub(r"(?<![^\s\[(])-(?=\d)", "−", printable(text))
    # Two hyphens, as in an option's name, would be set as a dash.
    return "-{}-".join(part.translate(_LATEX) for part in signed.split("--"))


def _latex_float(caption: str, parts: Sequence[Grid]) -> str:
    tables = "".join(f"\\par\\medskip\n{_latex_table(part)}\n" for part in parts)
    head = f"\\begin{{table}}\n\\centering\n\\caption{{{_latex_text(caption)}}}\n"
    return f"{head}{tables}\\end{{table}}\n"


def _latex_table(grid: Grid) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    align = "".join("l" if i in grid.text_columns else "r" for i in range(len(grid.header)))
    head = [rf"\begin{{tabular}}{{{align}}}", r"\toprule", line(grid.header), r"\midrule"]
    return "\n".join([*head, *map(line, grid.rows), r"\bottomrule", r"\end{tabular}"])
