"""`blindtrial faults`."""

from typing import Annotated, Any

import typer

from blindtrial._cli.listing import fetch_items, print_rows
from blindtrial._cli.organize.competitions import Reason
from blindtrial._cli.server import Slug, Token, Url, connect
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json

_RULINGS = {
    "again": "play the run again, once the cause is mended",
    "void": "its faulted lanes count for nobody; an unplayed baseline is left out",
    "count": "its faulted lanes count as the agent's failures",
}


def faults(
    slug: Slug,
    run_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN_ID]...", help="The runs to rule on.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="RULING", help="again, void or count.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Rule on every open fault.")] = False,
    closes: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="For a remote test run played again. [default: 3 days]"),
    ] = None,
    reason: Reason = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """List the failures that may not be an agent's, or rule on them. They hold the seal."""
    from blindtrial._client.api import route

    if bool(rule) != bool(run_ids or every) or (run_ids and every) or (closes and not rule):
        raise InputError(
            "To rule, name the runs or pass --all, and add --rule again, void or count."
        )
    if rule and rule.lower() not in _RULINGS:
        raise InputError(f"A ruling is again, void or count, not {rule!r}.")
    path = route("competitions", slug, "faults")
    with connect(url, token) as api:
        found = fetch_items(api, path)
        if rule:
            body = {"ruling": rule.lower(), "closes": closes, "reason": reason}
            for run_id in run_ids or [fault["run"] for fault in found]:
                if api.get(route("runs", run_id))["competition"] != slug:
                    raise InputError(f"The run {run_id} is not one of {slug}.")
                run = api.post(route("runs", run_id, "ruling"), body, repeatable=True)
                if not as_json:
                    print(_ruled(run))
            found = fetch_items(api, path)
    if as_json:
        return print_json(found)
    _print_faults(slug, found)


def _ruled(run: dict[str, Any]) -> str:
    outcome = {
        "again": "is given back to the team" if run["play"] == "remote" else "is queued again",
        "void": "has its faulted lanes voided for everyone" if run["charged"] else "is left out",
        "count": "counts, with its faulted lanes as failures",
    }[run["ruling"]]
    return f"{run['team']}'s {run['stage']} run {outcome}."


def _print_faults(slug: str, found: list[dict[str, Any]]) -> None:
    rows = ([fault[key] for key in ("run", "team", "stage", "play", "summary")] for fault in found)
    print_rows(["Run", "Team", "Stage", "Played", "Fault"], rows, empty="No open faults.")
    if found:
        print(
            f"\nThe server's log has the cause. Rule with: blindtrial faults {slug} RUN_ID --rule"
        )
        for ruling, effect in _RULINGS.items():
            print(f"  {ruling:<6} {effect}")
