"""Overseeing a competition under way: `blindtrial runs`, `refund` and `audit`."""

import json
from typing import Annotated, Any

import typer

from blindtrial._cli.listing import fetch_items, print_rows
from blindtrial._cli.organize.competitions import Reason
from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_eval.terminal.commands import Json, print_json

Limit = Annotated[int, typer.Option(min=1, help="How many to show, newest first.")]


def runs(
    slug: Slug,
    stage: Annotated[str | None, typer.Option(help="practice, validation or test.")] = None,
    status: Annotated[str | None, typer.Option(help="open, running, finished or failed.")] = None,
    team: Annotated[str | None, typer.Option(help="For organizers: one team's.")] = None,
    limit: Limit = 100,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """List runs with their progress: your team's, or for an organizer everyone's."""
    from blindtrial._client.api import route

    chosen = {"stage": stage and stage.lower(), "status": status and status.lower(), "team": team}
    with connect(url, token) as api:
        found = fetch_items(api, route("competitions", slug, "runs"), limit, **chosen)
    if as_json:
        return print_json(found)
    header = ["Run", "Team", "Stage", "Status", "Done", "Charged", "Created"]
    print_rows(header, map(_run_row, found), empty="No runs.")
    _say_if_cut(found, limit)


def refund(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="As `runs` shows it.")],
    reason: Reason = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Give a scored run back to its team, ending it if it is open."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        run = api.post(route("runs", run_id, "refund"), {"reason": reason}, repeatable=True)
        if as_json:
            return print_json(run)
        print(
            f"{run['team']}'s {run['stage']} run no longer counts, on a board or against a quota."
        )
        stage = api.get(route("competitions", run["competition"]))["stages"][run["stage"]]
    if not stage["open"]:
        print("The stage has closed, so to play again the team needs: blindtrial teams extend")


def audit(
    slug: Annotated[
        str | None, typer.Argument(metavar="[SLUG]", help="[default: the whole server]")
    ] = None,
    limit: Limit = 100,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show what organizers have done."""
    with connect(url, token) as api:
        entries = fetch_items(api, "/audit", limit, competition=slug)
    if as_json:
        return print_json(entries)
    rows = (
        (
            *(show_time(entry["at"]), entry["organizer"], entry["competition"] or ""),
            *(entry["action"], _details(entry["details"])),
        )
        for entry in entries
    )
    print_rows(
        ["When", "Organizer", "Competition", "Action", "Details"], rows, empty="Nothing yet."
    )
    _say_if_cut(entries, limit)


def _run_row(run: dict[str, Any]) -> list[str]:
    status = f"{run['status']} ({run['reason']})" if run["reason"] else run["status"]
    status += ", own lanes" * run["own_lanes"]
    if run["fault"] == "environment":
        status += f", fault ruled {run['ruling']}" if run["ruling"] else ", fault"
    return [
        *(run["id"], run["team"], run["stage"], status, f"{run['progress']:.0%}"),
        *("yes" if run["charged"] else "no", show_time(run["created_at"])),
    ]


def _details(details: dict[str, Any]) -> str:
    text = " ".join(f"{key}={json.dumps(x, ensure_ascii=False)}" for key, x in details.items())
    return text if len(text) <= 200 else f"{text[:200]}… (--json has it all)"


def _say_if_cut(items: list[Any], limit: int) -> None:
    if len(items) == limit:
        print(f"These are the latest {limit}; --limit shows more.")
