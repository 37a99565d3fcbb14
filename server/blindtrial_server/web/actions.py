"""What an organizer does to a competition, team or run, each after a page that asks first."""

from typing import NamedTuple

from fastapi import Response

from blindtrial_envs.errors import InputError, RefusedError, suggest
from blindtrial_server.replies import as_refusal
from blindtrial_server.usecases import competitions, enrolment, faults, jobs, runs, teams
from blindtrial_server.usecases.organizers import Why
from blindtrial_server.usecases.user import User
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.organizer import show_tokens
from blindtrial_server.web.page_request import Organizer, PageRequest, go_to, page_router

router = page_router("/competitions/{slug}/organize/confirm")


class Action(NamedTuple):
    """`back` is the dashboard page that it is asked for from, and returns to."""

    verb: str
    effect: str
    back: str = ""
    final: bool = True


ACTIONS = {
    "close": Action(
        "Close",
        "No new run is admitted. Uploads already accepted still count, runs under way get their "
        "grace, and then the test board is unsealed for everyone.",
    ),
    "reveal": Action(
        "Reveal",
        "The secret, the hidden distribution and every lane's theta become public, with replays. "
        "No board can change afterwards.",
    ),
    "refund": Action(
        "Refund",
        "The run leaves the board and stops counting against the quota. If it is open, it ends.",
        back="/runs",
    ),
    "cancel": Action(
        "Cancel",
        "The job stops, and its run is not charged. After the close, a team whose test run is "
        "cancelled has no entry unless you extend it.",
    ),
    "again": Action(
        "Play again",
        "Mend the cause first. An upload or a baseline is queued at once. A team that played "
        "remotely gets its run back: a test run on lanes of its own, with at least three days.",
    ),
    "void": Action(
        "Void the faulted lanes of",
        "They count for no entry. A baseline that was never played is left off the board.",
    ),
    "count": Action(
        "Count the faulted lanes of",
        "They count as lanes that the agent failed, and the run goes on the board.",
    ),
    "extend": Action(
        "Extend",
        "A sealed test board waits for the team. An unsealed one stays open, and the team plays "
        "lanes of its own.",
        back="/teams",
        final=False,
    ),
    "disqualify": Action(
        "Disqualify",
        "The team leaves the boards and can start no run. It can be restored, but its open runs "
        "end now, for good.",
        back="/teams",
        final=False,
    ),
    "restore": Action(
        "Restore", "The team returns to the boards, and may play again.", back="/teams", final=False
    ),
    "reset": Action(
        "Reset the token of",
        "The old token stops working at once, and every browser that used it is signed out.",
        back="/teams",
    ),
    "revoke": Action(
        "Revoke", "Nobody else can join with it. Teams that have joined stay.", back="/teams"
    ),
}


@router.get("")
def ask(slug: str, request: Organizer, action: str = "", target: str = "") -> Response:
    return _ask(slug, request, action, target, None, {"reason": "", "stage": "test", "closes": ""})


def _ask(
    slug: str,
    request: PageRequest,
    action: str,
    target: str,
    problem: RefusedError | None,
    typed: dict[str, str],
) -> Response:
    if action not in ACTIONS:
        raise InputError(f"There is no such action; {suggest(action, ACTIONS)}")
    about = competitions.get_competition(request.user, slug)
    subject = target or about.title
    if action in ("refund", "again", "void", "count"):
        run = runs.get_run(request.user, target)
        subject = f"the {run.stage} run {run.id[:8]} of {run.team}"
    elif action in ("cancel", "revoke"):
        subject = f"{'job' if action == 'cancel' else 'invite'} {target[:8]}"
    return request.show(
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
    request: Organizer,
    action: Text = "",
    target: Text = "",
    reason: Text = "",
    stage: Text = "test",
    closes: Text = "",
) -> Response:
    typed = {"reason": reason, "stage": stage, "closes": closes}
    try:
        if action == "reset":
            team = teams.reset_token(request.user, slug, target)
            return show_tokens(slug, request, [(team.name, "", team.token)], "The token is reset.")
        _perform(request.user, slug, action, target, typed)
    except (InputError, RefusedError) as error:
        return _ask(slug, request, action, target, as_refusal(error), typed)
    return go_to(f"/competitions/{slug}/organize{ACTIONS[action].back}")


def _perform(user: User, slug: str, action: str, target: str, typed: dict[str, str]) -> None:
    reason = checked(Why, reason=typed["reason"] or None).reason
    match action:
        case "close":
            competitions.close_competition(user, slug)
        case "reveal":
            competitions.reveal_competition(user, slug)
        case "refund":
            runs.refund_run(user, target, reason)
        case "again" | "void" | "count":
            ruling = checked(faults.NewRuling, ruling=action, reason=reason)
            faults.rule_on_fault(user, target, ruling)
        case "cancel":
            jobs.cancel_job(user, target)
        case "extend":
            # The browser's date picker has no zone; the form says that it is UTC.
            closes = f"{typed['closes']}Z" if typed["closes"] else None
            extension = checked(teams.Extension, stage=typed["stage"], closes=closes)
            teams.extend_team(user, slug, target, extension)
        case "disqualify":
            teams.disqualify_team(user, slug, target, reason)
        case "restore":
            teams.restore_team(user, slug, target)
        case "revoke" if target.isdecimal() and len(target) < 10:
            enrolment.revoke_invite(user, slug, int(target))
        case _:
            raise InputError("That is not one of the dashboard's actions.")
