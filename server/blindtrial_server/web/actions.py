"""What an organizer does to a competition, team or run, each after a page that asks first."""

from typing import NamedTuple

from fastapi import Response

from blindtrial_envs.errors import InputError, RefusedError, suggest
from blindtrial_server.api import competitions, faults, jobs, runs, teams
from blindtrial_server.contest.audit import Why
from blindtrial_server.errors import as_refusal
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.organizer import show_tokens
from blindtrial_server.web.visits import OrganizerVisit, Visit, go_to, page_router

router = page_router("/competitions/{slug}/organize/confirm")


class Action(NamedTuple):
    """`back` is the dashboard page that it is asked for from, and returns to."""

    verb: str
    back: str
    effect: str
    final: bool = False


ACTIONS = {
    "close": Action(
        "Close",
        "",
        "No new run is admitted. Uploads already accepted still count, runs under way get their "
        "grace, and then the test board is unsealed for everyone.",
        final=True,
    ),
    "reveal": Action(
        "Reveal",
        "",
        "The secret, the hidden distribution and every lane's theta become public, with replays. "
        "No board can change afterwards.",
        final=True,
    ),
    "refund": Action(
        "Refund",
        "/runs",
        "The run leaves the board and stops counting against the quota. If it is open, it ends.",
        final=True,
    ),
    "cancel": Action(
        "Cancel",
        "",
        "The job stops, and its run is not charged. After the close, a team whose test run is "
        "cancelled has no entry unless you extend it.",
        final=True,
    ),
    "again": Action(
        "Play again",
        "",
        "Mend the cause first. An upload or a baseline is queued at once. A team that played "
        "remotely gets its run back: a test run on lanes of its own, with at least three days.",
        final=True,
    ),
    "void": Action(
        "Void the faulted lanes of",
        "",
        "They count for no entry. A baseline that was never played is left off the board.",
        final=True,
    ),
    "count": Action(
        "Count the faulted lanes of",
        "",
        "They count as lanes that the agent failed, and the run goes on the board.",
        final=True,
    ),
    "extend": Action(
        "Extend",
        "/teams",
        "A sealed test board waits for the team. An unsealed one stays open, and the team plays "
        "lanes of its own.",
    ),
    "disqualify": Action(
        "Disqualify",
        "/teams",
        "The team leaves the boards and can start no run. It can be restored, but its open runs "
        "end now, for good.",
    ),
    "restore": Action("Restore", "/teams", "The team returns to the boards, and may play again."),
    "reset": Action(
        "Reset the token of",
        "/teams",
        "The old token stops working at once, and every browser that used it is signed out.",
        final=True,
    ),
    "revoke": Action(
        "Revoke", "/teams", "Nobody else can join with it. Teams that have joined stay.", final=True
    ),
}


@router.get("")
def ask(slug: str, visit: OrganizerVisit, action: str = "", target: str = "") -> Response:
    return _ask(slug, visit, action, target, None, {"reason": "", "stage": "test", "closes": ""})


def _ask(
    slug: str,
    visit: Visit,
    action: str,
    target: str,
    problem: RefusedError | None,
    typed: dict[str, str],
) -> Response:
    if action not in ACTIONS:
        raise InputError(f"There is no such action; {suggest(action, ACTIONS)}")
    about = competitions.get_competition(slug, visit.caller, visit.server)
    subject = target or about.title
    if action in ("refund", "again", "void", "count"):
        run = runs.get_run(target, visit.caller, visit.server)
        subject = f"the {run.stage} run {run.id[:8]} of {run.team}"
    elif action in ("cancel", "revoke"):
        subject = f"{'job' if action == 'cancel' else 'invite'} {target[:8]}"
    return visit.show(
        "organize/confirm",
        problem.status if problem else 200,
        about=about,
        name=action,
        action=ACTIONS[action],
        target=target,
        subject=subject,
        problem=problem,
        typed=typed,
    )


@router.post("")
def act(
    slug: str,
    visit: OrganizerVisit,
    action: Text = "",
    target: Text = "",
    reason: Text = "",
    stage: Text = "test",
    closes: Text = "",
) -> Response:
    typed = {"reason": reason, "stage": stage, "closes": closes}
    try:
        if action == "reset":
            team = teams.reset_token(slug, target, visit.organizer, visit.server)
            return show_tokens(slug, visit, [(team.name, "", team.token)], "The token is reset.")
        _perform(slug, visit, action, target, typed)
    except (InputError, RefusedError) as error:
        return _ask(slug, visit, action, target, as_refusal(error), typed)
    return go_to(f"/competitions/{slug}/organize{ACTIONS[action].back}")


def _perform(slug: str, visit: Visit, action: str, target: str, typed: dict[str, str]) -> None:
    by, why = (visit.organizer, visit.server), checked(Why, reason=typed["reason"] or None)
    match action:
        case "close":
            competitions.close_competition(slug, *by)
        case "reveal":
            competitions.reveal_competition(slug, *by)
        case "refund":
            runs.refund_run(target, *by, why)
        case "again" | "void" | "count":
            ruling = checked(faults.NewRuling, ruling=action, reason=why.reason)
            faults.rule_on_fault(target, ruling, *by)
        case "cancel":
            jobs.cancel_job(target, *by)
        case "extend":
            # The browser's date picker has no zone; the form says that it is UTC.
            closes = f"{typed['closes']}Z" if typed["closes"] else None
            extension = checked(teams.Extension, stage=typed["stage"], closes=closes)
            teams.extend_team(slug, target, extension, *by)
        case "disqualify":
            teams.disqualify_team(slug, target, *by, why)
        case "restore":
            teams.restore_team(slug, target, *by)
        case "revoke" if target.isdecimal() and len(target) < 10:
            teams.revoke_invite(slug, int(target), *by)
        case _:
            raise InputError("That is not one of the dashboard's actions.")
