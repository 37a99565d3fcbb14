"""`blindtrial compare`."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

import blindtrial
from blindtrial._cli.options import By
from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.tables.options import Question
from blindtrial_eval.terminal.commands import Json, print_json


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"
    latex = "latex"
    csv = "csv"


class FigureFormat(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


class RunIs(StrEnum):
    file = "file"
    folder = "folder"


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


def compare(
    context: typer.Context,
    tables: Annotated[
        list[Path], Argument(metavar="PATH...", help="Folders of logs, tables, or an export.")
    ],
    by: Annotated[
        By | None,
        Option(help="What decides the places. [default: an export's ranking, or copeland]"),
    ] = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="The scores are costs or errors.")
    ] = False,
    unmatched: Annotated[
        bool, Option("--unmatched", help="The runs are independent: rows pair nothing.")
    ] = False,
    baseline: Annotated[
        list[str] | None, Option(metavar="NAME", help="An agent that does not vote. Repeatable.")
    ] = None,
    failure_score: Annotated[
        list[str] | None,
        Option(metavar="[TASK=]SCORE", help="What a failed lane counts as in a mean."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        Option(metavar="TASK=LOW:HIGH", help="Maps a task to 0..1 in a mean over tasks."),
    ] = None,
    group: Annotated[
        list[str] | None, _column("Rows that share it make one lane. Repeatable.")
    ] = None,
    pool: Annotated[
        bool, Option("--pool", help="Count each seed of a game as a lane, not each game.")
    ] = False,
    trial: Annotated[list[str] | None, _column("Names the trials. Repeatable.")] = None,
    agent_column: Annotated[str | None, _column("Names the agents of a long table.")] = None,
    score_column: Annotated[str | None, _column("The column or tag that holds the scores.")] = None,
    agent: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="An agent: its column, or words in its runs' names. Repeatable."
        ),
    ] = None,
    files: Annotated[
        str | None,
        Option(metavar="PATTERN", help="In folders, read only such files: 'eval/*.csv'."),
    ] = None,
    run_is: Annotated[RunIs | None, Option(help="What holds one run's logs.")] = None,
    final: Annotated[
        float, Option(metavar="SHARE", help="A curve is scored by this last part of its steps.")
    ] = 0.1,
    until: Annotated[
        float | None, Option(metavar="STEP", help="Curves end here; runs well short of it failed.")
    ] = None,
    checkpoint: Annotated[str | None, _column("Compare learning curves along this column.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Also compare the time to reach this score.")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="The task whose curves are compared.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="'.' or ',', where 1,250 is ambiguous.")
    ] = None,
    blanks_fail: Annotated[
        bool, Option("--blanks-fail", help="Count blank and absent scores as failed lanes.")
    ] = False,
    sequential: Annotated[
        bool, Option("--sequential", help="Use the test that lets you add lanes and look again.")
    ] = False,
    aggregates: Annotated[
        bool, Option("--aggregates", help="Add the IQM and its kin, with bootstrap intervals.")
    ] = False,
    reference: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Normalize the aggregates by each task's random and human."),
    ] = None,
    resamples: Annotated[int, Option(help="For the aggregates' intervals.")] = 50_000,
    seed: Annotated[int, Option(help="Of those resamples.")] = 0,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Write tables, figures and methods to one file."),
    ] = None,
    output: Annotated[Format, Option("--format", help="How to print it.")] = Format.terminal,
    figures: Annotated[Path | None, Option(metavar="DIR", help="Save figures here.")] = None,
    figure_format: Annotated[FigureFormat, Option(help="Their file type.")] = FigureFormat.png,
    as_json: Json = False,
) -> None:
    """Rank the agents in logs or tables of scores, and say which differences are real."""
    if as_json and output != Format.terminal:
        raise InputError("Choose one of --json and --format.")
    failure = _failure_score(failure_score or [])
    options: dict[str, Any] = {
        "lower_is_better": lower_is_better,
        "unmatched": unmatched,
        "failure_score": failure,
        "group": group,
        "pool": pool,
        "trial": trial or (),
        "agent_column": agent_column,
        "score_column": score_column,
        "decimal": decimal,
        "blanks_fail": blanks_fail,
        "agents": agent or (),
        "files": files,
        "run_is": run_is and run_is.value,
        "until": until,
        "figures": figures,
        "figure_format": figure_format.value,
    }
    context.with_resource(_asking_with_the_command(context))
    result: Mapping[str, Any]
    if checkpoint:
        if aggregates or reference or report:
            raise InputError(
                "Aggregates and reports find a table's steps by themselves, if that column is "
                "called step, episode or epoch: leave out --checkpoint."
            )
        if baseline or scale or by not in (None, By.copeland) or isinstance(failure, dict):
            raise InputError(
                "Learning curves take no --baseline, --scale or --by, and one --failure-score."
            )
        if sequential:
            raise InputError("--sequential tests final scores: leave out --checkpoint.")
        result = blindtrial.compare_curves(
            *tables, checkpoint=checkpoint, threshold=threshold, task=task, **options
        )
    elif threshold is not None or task:
        raise InputError("--threshold and --task are for learning curves: pass --checkpoint too.")
    else:
        result = blindtrial.compare(
            *tables,
            by=cast(Any, by and by.value),
            final=final,
            baselines=baseline or (),
            scales=dict(map(_scale, scale or [])),
            sequential=sequential,
            aggregates=aggregates,
            reference=reference,
            resamples=resamples,
            seed=seed,
            report=report,
            **options,
        )
        result = cast(Any, result).unlisted()
    if as_json:
        print_json(result)
    else:
        _show(
            result,
            output,
        )
    if figures:
        typer.echo(f"Figures are in {figures}.", err=True)
    if report:
        typer.echo(f"The report is in {report}.", err=True)


@contextmanager
def _asking_with_the_command(context: typer.Context) -> Iterator[None]:
    """Each answer to a question is shown as the whole command, ready to paste."""
    try:
        yield
    except Question as question:
        words = ["blindtrial", "compare", *map(str, context.params["tables"])]
        for option in context.command.params:
            value, flag = context.params.get(option.name or ""), option.opts[0]
            if flag.startswith("--") and value not in (None, option.default):
                for each in value if isinstance(value, list | tuple) else [value]:
                    words += [flag] if each is True else [flag, str(each)]
        lines = question.asked(shlex.join(words)).split("\n")
        raise InputError("\n".join(map(printable, lines))) from None


def _show(result: Mapping[str, Any], output: Format) -> None:
    from blindtrial_eval.reports import documents
    from blindtrial_eval.terminal.rankings import print_curves, print_ranking

    curves = "checkpoints" in result
    if output == Format.terminal:
        (print_curves if curves else print_ranking)(result, result["reading"])
    elif output == Format.csv:
        print((documents.curves_csv if curves else documents.standings_csv)(result), end="")
        # CSV has no place for them, and they may say that a blank was counted as a failure.
        for note in result["reading"], *result["notes"]:
            typer.echo(printable(note), err=True)
    else:
        # LaTeX has no table of pairs, and Markdown has them all.
        most = 0 if output == Format.latex else None
        report = (
            documents.curves_report(result) if curves else documents.ranking_report(result, most)
        )
        print((documents.latex if output == Format.latex else documents.markdown)(report), end="")


def _failure_score(given: list[str]) -> float | dict[str, float] | None:
    try:
        scores = {task: float(score) for task, _, score in (text.rpartition("=") for text in given)}
        if "" in scores and len(given) > 1:
            raise ValueError
    except ValueError:
        raise InputError(
            "--failure-score takes one number, or TASK=NUMBER for each task, such as car=-5000."
        ) from None
    return scores.get("", scores or None)


def _scale(given: str) -> tuple[str, tuple[float, float]]:
    task, _, bounds = given.rpartition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        raise InputError(
            f"--scale takes TASK=LOW:HIGH, such as car=-5000:0, not {given!r}."
        ) from None
    return task, (low, high)
