"""A whole comparison as one HTML file, which needs no other and runs no script."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from importlib.metadata import version

from matplotlib.figure import Figure

from blindtrial_eval.files.html import element
from blindtrial_eval.reports import documents
from blindtrial_eval.reports.aggregates import methods
from blindtrial_eval.reports.figures import render
from blindtrial_eval.reports.grids import Board, printable
from blindtrial_eval.reports.notebook import html_table

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>A comparison of agents</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem;
  color: #1a1a1a; background: #fff; overflow-wrap: break-word }
table { border-collapse: collapse; margin: 1.2rem 0; display: block; overflow-x: auto;
  font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; white-space: nowrap }
th { border-top: 2px solid; border-bottom: 1px solid }
tr:last-child td { border-bottom: 2px solid }
figure { margin: 2rem 0 } img { max-width: 100% }
figcaption, li { color: #555; font-size: .9rem }
pre { background: #f4f4f4; padding: .8rem; white-space: pre-wrap; font-size: .85rem }
</style></head><body><h1>A comparison of agents</h1>"""

_CAPTIONS = {
    "aggregates": "Aggregate scores.",
    "profiles": "Performance profiles: the share of runs that score above each threshold.",
    "efficiency": "Sample efficiency: the IQM as training goes on.",
    "separation": "Which agents the test does not separate. That does not make them equal.",
    "wins": "Wins and losses in each pair.",
    "places": "Places.",
    "scores": "The scores behind the test.",
}


def report_page(ranking: Board, figures: Mapping[str, Figure], command: str) -> str:
    report = documents.ranking_report(ranking)
    parts = [_HEAD, _text("p", report.summary), *map(html_table, report.grids)]
    for grid in report.details:
        parts += [_text("h3", report.details_heading), html_table(grid)]
    parts.append("<ul>")
    parts += [*(_text("li", remark) for remark in report.remarks), "</ul><h2>Figures</h2>"]
    for name, figure in figures.items():
        image, caption = b64encode(render(figure, "svg")).decode(), _CAPTIONS[name]
        parts.append(
            f'<figure><img alt="{escape(caption)}" src="data:image/svg+xml;base64,{image}">'
            f"{element('figcaption', caption)}</figure>"
        )
    parts += ["<h2>Methods</h2>", _text("p", f"{ranking['reading']} {methods(ranking)}")]
    parts += [_text("p", f"Made with Blindtrial {version('blindtrial')}:"), _text("pre", command)]
    parts.append("<h2>The tables as text</h2>")
    for name, write in {"LaTeX": documents.latex, "Markdown": documents.markdown}.items():
        parts.append(f"<details><summary>{name}</summary>{element('pre', write(report))}</details>")
    return "\n".join([*parts, "</body></html>\n"])


def _text(tag: str, text: str) -> str:
    return element(tag, printable(text))
