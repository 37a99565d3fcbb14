"""Settling runs that went wrong: `blindtrial faults` and `refund`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from blindtrial._cli.options import Reason, Slug
from blindtrial._cli.printing import print_rows
from blindtrial._cli.server import Server
from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from blindtrial._client.methods.replies import Fault, Run

_RULINGS = {
    "again": "play the run again, once the cause is mended",
    "void": "its faulted lanes count for nobody; an unplayed baseline is left out",
    "count": "its faulted lanes count as the agent's failures",
}


def faults(
    server: Server,
    slug: Slug,
    run_ids: Annotated[
        list[str] | None, Argument(metavar="[RUN_ID]...", help="The runs to rule on.")
    ] = None,
    rule: Annotated[str | None, Option(metavar="RULING", help="again, void or count.")] = None,
    every: Annotated[bool, Option("--all", help="Rule on every open fault.")] = False,
    closes: Annotated[
        str | None,
        Option(metavar="TIME", help="For a remote test run played again. [default: 3 days]"),
    ] = None,
    reason: Reason = None,
) -> None:
    """List the failures that may not be an agent's, or rule on them. They hold the seal."""
    if bool(rule) != bool(run_ids or every) or (run_ids and every) or (closes and not rule):
        raise InputError(
            "To rule, name the runs or pass --all, and add --rule again, void or count."
        )
    if rule and rule.lower() not in _RULINGS:
        raise InputError(f"A ruling is again, void or count, not {rule!r}.")
    found = server.client.faults(slug)
    if rule:
        for run_id in run_ids or [fault["run"] for fault in found]:
            if server.client.run_status(run_id)["competition"] != slug:
                raise InputError(f"The run {run_id} is not one of {slug}.")
            run = server.client.rule_on_fault(run_id, rule.lower(), closes=closes, reason=reason)
            if not server.as_json:
                print(_ruled(run))
        found = server.client.faults(slug)
    server.exit_if_json(found)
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
    server: Server,
    run_id: Annotated[str, Argument(metavar="RUN_ID", help="As `runs` shows it.")],
    reason: Reason = None,
) -> None:
    """Give a scored run back to its team, ending it if it is open."""
    run = server.client.refund(run_id, reason=reason)
    server.exit_if_json(run)
    print(f"{run['team']}'s {run['stage']} run no longer counts, on a board or against a quota.")
    stage = server.client.competition(run["competition"])["stages"][run["stage"]]
    if stage["closed"] and stage["open"]:
        print("Playing again now counts as late, unless you forgive it: blindtrial teams extend")
    elif stage["closed"]:
        print("The stage has closed, so to play again the team needs: blindtrial teams extend")
