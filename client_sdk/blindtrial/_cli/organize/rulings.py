"""Settling runs that went wrong: `blindtrial faults` and `refund`."""

from typing import TYPE_CHECKING, Annotated

import typer

from blindtrial._cli.options import Reason, Slug, Token, Url, connect
from blindtrial._cli.printing import print_rows
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json

if TYPE_CHECKING:
    from blindtrial._client.methods.replies import Fault, Run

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

    if bool(rule) != bool(run_ids or every) or (run_ids and every) or (closes and not rule):
        raise InputError(
            "To rule, name the runs or pass --all, and add --rule again, void or count."
        )
    if rule and rule.lower() not in _RULINGS:
        raise InputError(f"A ruling is again, void or count, not {rule!r}.")
    with connect(url, token) as client:
        found = client.faults(slug)
        if rule:
            for run_id in run_ids or [fault["run"] for fault in found]:
                if client.run_status(run_id)["competition"] != slug:
                    raise InputError(f"The run {run_id} is not one of {slug}.")
                run = client.rule_on_fault(run_id, rule.lower(), closes=closes, reason=reason)
                if not as_json:
                    print(_ruled(run))
            found = client.faults(slug)
    if as_json:
        return print_json(found)
    _print_faults(slug, found)


def _ruled(run: "Run") -> str:
    outcome = {
        "again": "is given back to the team" if run["play"] == "remote" else "is queued again",
        "void": "has its faulted lanes voided for everyone" if run["charged"] else "is left out",
        "count": "counts, with its faulted lanes as failures",
    }[str(run["ruling"])]
    return f"{run['team']}'s {run['stage']} run {outcome}."


def _print_faults(slug: str, found: list["Fault"]) -> None:
    rows = ((own["run"], own["team"], own["stage"], own["play"], own["summary"]) for own in found)
    print_rows(["Run", "Team", "Stage", "Played", "Fault"], rows, empty="No open faults.")
    if found:
        print(
            f"\nThe server's log has the cause. Rule with: blindtrial faults {slug} RUN_ID --rule"
        )
        for ruling, effect in _RULINGS.items():
            print(f"  {ruling:<6} {effect}")


def refund(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="As `runs` shows it.")],
    reason: Reason = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Give a scored run back to its team, ending it if it is open."""

    with connect(url, token) as client:
        run = client.refund(run_id, reason=reason)
        if as_json:
            return print_json(run)
        print(
            f"{run['team']}'s {run['stage']} run no longer counts, on a board or against a quota."
        )
        stage = client.competition(run["competition"])["stages"][run["stage"]]
    if not stage["open"]:
        print("The stage has closed, so to play again the team needs: blindtrial teams extend")
