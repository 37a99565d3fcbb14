"""`blindtrial tune`."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Option

import blindtrial
from blindtrial._cli.compete.agent_options import read_params, read_value, split_pair
from blindtrial._cli.options import AgentName, By, CompetitionFile, Params, ParamsFile, Seed
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.reports.grids import Grid, printable
from blindtrial_eval.terminal.commands import Json, print_json

_MOST_ROWS, _MOST_ERRORS = 15, 3


def tune(
    file: CompetitionFile,
    agent: AgentName,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Values to try. Repeatable.")
    ] = None,
    uniform: Annotated[
        list[str] | None, Option(metavar="KEY=LOW:HIGH", help="A range to draw from. Repeatable.")
    ] = None,
    log_uniform: Annotated[
        list[str] | None, Option(metavar="KEY=LOW:HIGH", help="The same, on a logarithmic scale.")
    ] = None,
    samples: Annotated[
        int | None, Option(help="Candidates to draw at random. With a range, 20 by default.")
    ] = None,
    param: Params = None,
    params: ParamsFile = None,
    by: Annotated[By | None, Option(help="What chooses. By default, the file's ranking.")] = None,
    lanes: Annotated[int | None, Option(help="Lanes of each task for each candidate.")] = None,
    holdout: Annotated[int | None, Option(help="Thetas kept back to score the winner.")] = None,
    seed: Seed = None,
    workers: Annotated[int | None, Option(help="Processes. By default, one a core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers play instead.")
    ] = None,
    out: Annotated[Path, Option(help="The file for the winner's parameters.")] = Path(
        "params.toml"
    ),
    as_json: Json = False,
) -> None:
    """Search an agent's parameters, here or on a cluster. Run it again to resume."""
    from blindtrial_eval.batch.cluster import cluster

    if scheduler and workers is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    axes = [
        *map(_grid, grid or ()),
        *(_range("uniform", pair) for pair in uniform or ()),
        *(_range("log_uniform", pair) for pair in log_uniform or ()),
    ]
    named = [*(name for name, _ in axes), *read_params(param)]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice; list its values once, as --grid KEY=A,B.")
    try:
        with cluster(scheduler) if scheduler else nullcontext() as executor:
            tuning = blindtrial.tune(
                file,
                agent,
                dict(axes),
                samples=samples,
                params=read_params(param, params),
                by=cast(Any, by and by.value),
                lanes=lanes,
                holdout=holdout,
                seed=seed,
                out=out,
                workers=workers,
                executor=executor,
            )
    except KeyboardInterrupt:
        print("Stopped. Finished candidates are kept: the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    if as_json:
        print_json(tuning)
    else:
        _show(tuning)
        print(f"Wrote {out}. To use it: {shlex.join([agent, '--params', str(out)])}")
        if (tables := tuning["tuned_rows"]) and all(
            tuning["tasks"][task]["held_out_lanes"] for task in tables
        ):
            words = [str(file), agent, "--params", str(out), "--held-out", str(out)]
            print(f"To play just the rows set aside: blindtrial evaluate {shlex.join(words)}")
    held_out = [own for own in tuning["tasks"].values() if own["held_out_lanes"]]
    if held_out and all(own["held_out_failed"] == own["held_out_lanes"] for own in held_out):
        raise AgentError("The winner failed every held-out lane.")


def _grid(pair: str) -> tuple[str, list[Any]]:
    """Read values between commas. They may be lists themselves.

    >>> _grid("a=.5, 1, rbf"), _grid("a=[1, 2]"), _grid("a=[8],[8,8]")
    (('a', [0.5, 1, 'rbf']), ('a', [1, 2]), ('a', [[8], [8, 8]]))
    """
    name, text = split_pair(pair, "--grid", "alpha=0.1,0.2")
    values = read_value(f"[{text}]")
    if not isinstance(values, list):
        values = [read_value(part) for part in text.strip("[] ").split(",") if part.strip()]
    if len(values) == 1 and isinstance(values[0], list):
        return name, values[0]
    for value in values:
        if isinstance(value, str) and not value.strip("0123456789.+-e;: ") and value[1:]:
            raise InputError(f"--grid takes values between commas, such as 0.1,0.2, not {text!r}.")
    return name, values


def _range(kind: str, pair: str) -> tuple[str, dict[str, list[float]]]:
    option = f"--{kind.replace('_', '-')}"
    name, text = split_pair(pair, option, "alpha=0.01:1")
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(
            f"{option} takes KEY=LOW:HIGH, such as alpha=0.01:1, not {pair!r}."
        ) from None
    return name, {kind: [low, high]}


def _show(tuning: Mapping[str, Any]) -> None:
    from blindtrial_eval.reports.documents import measures_of
    from blindtrial_eval.reports.wording import aggregate_name
    from blindtrial_eval.terminal.rankings import print_grid

    candidates = tuning["candidates"]
    first = candidates[0]["params"]
    varied = [key for key in first if any(c["params"][key] != first[key] for c in candidates)]

    def spell(candidate: Mapping[str, Any]) -> str:
        return " ".join(f"{key}={_cell(candidate['params'][key])}" for key in varied or first)

    resumed = f" ({tuning['resumed']} from the journal)" if tuning["resumed"] else ""
    by = "Copeland score" if tuning["by"] == "copeland" else aggregate_name(tuning["by"])
    print(printable(f"{len(candidates)} candidates of {tuning['agent']}{resumed}, by {by}."))
    rows = [
        [_cell(c["place"]), spell(c), *(_cell(c[key]) for key in ("copeland", "mean", "failed"))]
        for c in candidates[:_MOST_ROWS]
    ]
    header = ["Place", "Parameters", "Copeland", "Mean", "Failed lanes"]
    measures = list(measures_of(candidates[0]))
    for row, candidate in zip(rows, candidates, strict=False):
        row += [_cell(measures_of(candidate).get(name)) for name in measures]
    print_grid(Grid([*header, *measures], rows, text_columns=(1,)))
    if len(candidates) > _MOST_ROWS:
        print(f"--json has the other {len(candidates) - _MOST_ROWS}.")
    troubled = [candidate for candidate in candidates if candidate["error"]]
    for candidate in troubled[:_MOST_ERRORS]:
        print(printable(f"{spell(candidate)}: {candidate['error']}"))
    if len(troubled) > _MOST_ERRORS:
        print(f"{len(troubled) - _MOST_ERRORS} more had failures.")

    header = ["Task", "Thetas", "Mean", "Held out", "Mean there", "Drop", "95% interval"]
    keys = "lanes", "mean", "held_out_lanes", "held_out_mean", "drop"
    rows = [
        [
            task,
            *(_cell(own[key]) for key in keys),
            " to ".join(map(_cell, own["drop_interval"] or ())),
        ]
        for task, own in tuning["tasks"].items()
    ]
    print_grid(Grid(header, rows, text_columns=(0,)), f"Winner: {spell(candidates[0])}")
    print()
    if tuning["held_out_error"]:
        print(printable(f"The winner failed on held-out lanes. {tuning['held_out_error']}"))
    if any(own["held_out_lanes"] for own in tuning["tasks"].values()):
        print("The drop is the overfitting, give or take the luck of which thetas were held out.")
    else:
        print("Nothing was held out, so the winner's mean flatters it.")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "–" if value is None else str(value)
