"""`blindtrial power`."""

from typing import Annotated, Any

from typer import Option

from blindtrial_eval.reports.grids import Grid
from blindtrial_eval.terminal.commands import Json, print_json


def power(
    entries: Annotated[int, Option(help="The size of the field.")] = 10,
    win_chance: Annotated[
        list[float] | None,
        Option(help="How often the better of two entries wins an untied lane. Repeatable."),
    ] = None,
    power: Annotated[float, Option(help="The wanted chance of separating the two.")] = 0.8,
    ties: Annotated[float, Option(help="The share of lanes expected to tie.")] = 0.0,
    lanes: Annotated[int | None, Option(help="Also show what so many lanes can do.")] = None,
    as_json: Json = False,
) -> None:
    """Say how many lanes a test stage needs to separate two entries."""
    from blindtrial_eval.stats.power import chance_to_separate, fewest_lanes, lanes_needed
    from blindtrial_eval.terminal.rankings import print_grid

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
