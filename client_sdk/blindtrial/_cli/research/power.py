"""`blindtrial power`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import blindtrial
from blindtrial._cli.printing import print_wrapped
from blindtrial._cli.research.compare import RunIs
from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.grids import Grid
from blindtrial_eval.terminal.commands import Json, print_json

_AS_COMPARE = "How to read the pilot: see compare."


def power(
    pilot: Annotated[
        list[Path] | None,
        Argument(metavar="[PILOT]...", help="A pilot's tables, logs or results, as for compare."),
    ] = None,
    entries: Annotated[
        int | None, Option(help="The size of the field. [default: a pilot's, or 10]")
    ] = None,
    win_chance: Annotated[
        list[float] | None,
        Option(help="How often the better of two entries wins an untied lane. Repeatable."),
    ] = None,
    power: Annotated[float, Option(help="The wanted chance of separating the two.")] = 0.8,
    ties: Annotated[float, Option(help="The share of lanes expected to tie.")] = 0.0,
    lanes: Annotated[int | None, Option(help="Also show what so many lanes can do.")] = None,
    unmatched: Annotated[bool, Option("--unmatched", help=_AS_COMPARE)] = False,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help=_AS_COMPARE)] = False,
    pool: Annotated[bool, Option("--pool", help=_AS_COMPARE)] = False,
    group: Annotated[list[str] | None, Option(metavar="COLUMN", help=_AS_COMPARE)] = None,
    trial: Annotated[list[str] | None, Option(metavar="COLUMN", help=_AS_COMPARE)] = None,
    agent: Annotated[list[str] | None, Option(metavar="NAME", help=_AS_COMPARE)] = None,
    agent_column: Annotated[str | None, Option(metavar="COLUMN", help=_AS_COMPARE)] = None,
    score_column: Annotated[str | None, Option(metavar="COLUMN", help=_AS_COMPARE)] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help=_AS_COMPARE)] = None,
    blanks_fail: Annotated[bool, Option("--blanks-fail", help=_AS_COMPARE)] = False,
    files: Annotated[str | None, Option(metavar="PATTERN", help=_AS_COMPARE)] = None,
    run_is: Annotated[RunIs | None, Option(help=_AS_COMPARE)] = None,
    as_json: Json = False,
) -> None:
    """Say how many lanes it takes to separate two entries, perhaps going by a pilot."""
    from blindtrial_eval.stats.power import chance_to_separate, fewest_lanes, lanes_needed
    from blindtrial_eval.terminal.rankings import print_grid

    if pilot:
        if win_chance or ties or lanes is not None:
            raise InputError("A pilot takes the place of --win-chance, --ties and --lanes.")
        plan = blindtrial.power(
            *pilot,
            entries=entries,
            power=power,
            unmatched=unmatched,
            lower_is_better=lower_is_better,
            pool=pool,
            group=group,
            trial=trial or (),
            agents=agent or (),
            agent_column=agent_column,
            score_column=score_column,
            decimal=decimal,
            blanks_fail=blanks_fail,
            files=files,
            run_is=run_is and run_is.value,
        )
        return print_json(plan) if as_json else _show_plan(plan)
    entries = 10 if entries is None else entries
    cases: list[dict[str, Any]] = [
        {
            "win_chance": chance,
            "lanes_needed": lanes_needed(entries, chance, power, ties),
            "power": None if lanes is None else chance_to_separate(lanes, entries, chance, ties),
        }
        for chance in win_chance or (0.55, 0.6, 0.7, 0.8, 0.9)
    ]
    fewest = fewest_lanes(entries)
    if as_json:
        asked = {"entries": entries, "power": power, "ties": ties, "lanes": lanes}
        return print_json({**asked, "fewest_lanes": fewest, "cases": cases})
    grid = Grid(["Better entry wins", "Lanes needed"], [], text_columns=())
    grid.header.extend([] if lanes is None else [f"Chance with {lanes:,}"])
    for case in cases:
        reached = [] if lanes is None else [f"{int(case['power'] * 100)}%"]
        grid.rows.append([f"{case['win_chance'] * 100:g}%", f"{case['lanes_needed']:,}", *reached])
    print(f"To separate two of {entries:,} entries, with a chance of {power * 100:g}%:")
    print_grid(grid)
    print(f"\nFewer than {fewest} untied lanes can separate nobody. The lanes of all tasks count.")


def _show_plan(plan: dict[str, Any]) -> None:
    from blindtrial_eval.terminal.rankings import print_grid

    unit = "Lanes" if plan["test"] == "sign" else "Runs of each"
    rows = []
    for own in plan["pairs"]:
        low, high = own["win_interval"]
        fewest, most = own["lanes_interval"]
        rows.append(
            [
                *(own["a"], own["b"], f"{own['wins']}–{own['ties']}–{own['losses']}"),
                f"{own['win_chance']:.0%} ({low:.0%}–{high:.0%})",
                f"{own['lanes_needed']:,}" if own["lanes_needed"] else "unknown",
                f"{fewest or 0:,} to {most:,}" if most else f"{fewest or 0:,} or more",
            ]
        )
    print_wrapped(plan["reading"])
    print(f"To separate two of {plan['entries']:,}, with a chance of {plan['power'] * 100:g}%:")
    print_grid(Grid(["A", "B", "Pilot", "A wins", unit, "Could be"], rows, text_columns=(0, 1)))
    print()
    print_wrapped(
        "The ranges hold with 95% confidence. Where one has no end, the pilot cannot rule out that "
        "the two are equal. Leave the pilot's own scores out of the real experiment."
    )
