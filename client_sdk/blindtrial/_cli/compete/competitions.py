"""Looking at a competition: `blindtrial fetch`, `board` and `series`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from blindtrial._cli.options import BoardStage, Slug
from blindtrial._cli.printing import print_rows, show_state
from blindtrial._cli.server import Server
from blindtrial_eval.terminal.commands import show_time

_FILES_SHOWN = 5


def fetch(
    server: Server,
    slug: Slug,
    out: Annotated[Path | None, Option(help="The file to write. [default: SLUG.toml]")] = None,
    force: Annotated[bool, Option("--force", help="Replace a different file.")] = False,
    kit: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write it here, with a working agent and a training script."),
    ] = None,
) -> None:
    """Write what a competitor may know of a competition, as a file for evaluate and tune."""
    fetched = server.client.fetch(slug, out, force=force, kit=kit)
    server.exit_if_json(fetched)
    print(f"Wrote {fetched['path']}, with {_contents(fetched['file'])}.")
    if files := fetched["files"]:
        more = f" and {len(files) - _FILES_SHOWN:,} more" * (len(files) > _FILES_SHOWN)
        print(f"Wrote the environment's files: {', '.join(files[:_FILES_SHOWN])}{more}.")
    for task in fetched["file"]["tasks"]:
        runtime = task.get("runtime", {})
        if runtime.get("withheld"):
            print(
                f"The files of {task['name']} are not shared, so it cannot be played here. "
                f"Practise on the server: blindtrial run {slug} AGENT --stage practice"
            )
        elif pins := runtime.get("pins"):
            print(f"{task['name']} is played with {', '.join(pins)}, installed on first use.")
    if pins := fetched["file"].get("hosted", {}).get("pins"):
        print(f"Hosted agents get {', '.join(pins)}.")
    if kit:
        for verb, paths in (("Wrote", fetched["kit"]), ("Kept your", fetched["kept"])):
            if paths:
                print(f"{verb} {', '.join(paths)}.")
        print(f"{kit / 'README.md'} has the commands to begin with.")


def _contents(file: dict[str, Any]) -> str:
    if file["methodology"] == "secret":
        thetas = len(file["tasks"][0]["table"])
        return f"a tuning set of {thetas} for each task; scored stages draw other thetas"
    drawn = "distributions of thetas" if file["methodology"] == "meta" else "thetas"
    return f"the distribution from which scored stages draw their {drawn}"


def board(
    server: Server,
    slug: Slug,
    stage: BoardStage = None,
    entry: Annotated[
        str | None, Option(metavar="NAME", help="Show this entry against each rival instead.")
    ] = None,
) -> None:
    """Show a leaderboard."""
    from blindtrial_eval.reports.grids import pair_grid
    from blindtrial_eval.terminal.rankings import print_grid, print_ranking

    if entry is not None:
        pairs = server.client.pairs(slug, stage and stage.lower(), entry=entry)
        server.exit_if_json(pairs)
        if not pairs:
            return print("It has no rival yet.")
        return print_grid(pair_grid(pairs, claims=pairs[0]["p"] is not None))
    ranking = server.client.leaderboard(slug, stage and stage.lower())
    server.exit_if_json(ranking)
    print_ranking(ranking, f"{ranking['competition']}: {ranking['stage']} board")


def series(server: Server, name: str) -> None:
    """List the assignments of a series, with their deadlines and how far your team is."""
    found = server.client.series(name)
    server.exit_if_json(found)
    rows = (
        (
            *(own["slug"], own["title"], show_state(own["state"])),
            (show_time(own["closes"]) if own["closes"] else "") + " (extended)" * own["extended"],
            show_state(own["standing"]) if own["standing"] else "",
        )
        for own in found["competitions"]
    )
    header = ["Competition", "Title", "State", "Closes", "Test run" if found["team"] else ""]
    print_rows(header, rows, empty="No competitions.")
