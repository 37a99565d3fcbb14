"""What an organizer does to a competition, team or run, each after a page that asks first."""

from abc import abstractmethod
from typing import ClassVar

from fastapi import Response

from blindtrial_eval.bundle.layout import Decision
from blindtrial_eval.files.phrases import count, listing
from blindtrial_server import clock
from blindtrial_server.store.paging import MAX_LIMIT, Span
from blindtrial_server.usecases import competitions, enrolment, faults, jobs, runs, teams
from blindtrial_server.usecases.organizers import Why
from blindtrial_server.web.confirming import (
    Action,
    Actions,
    Answer,
    Answered,
    Question,
    nothing_to_do,
)
from blindtrial_server.web.forms import checked, moment_of
from blindtrial_server.web.organizer import show_tokens
from blindtrial_server.web.page_request import PageRequest, Staff, go_to, page_router

router = page_router("/competitions/{slug}/organize/confirm")

_ALL = Span(0, MAX_LIMIT)


def _reason(answer: Answer) -> str | None:
    return checked(Why, reason=answer.reason or None).reason


class Close(Action):
    verb, back = "Close", "/organize"

    def describe(self) -> list[str]:
        effects = [
            "No new run is admitted, except from a team with an extension. Uploads already "
            "accepted still count, nominations are played and runs under way get their grace. "
            "Then the test board is unsealed for everyone."
        ]
        if self.about.grading:
            effects.append("If the grading accepts late runs, their days count from now.")
        return effects

    def perform(self, answer: Answer) -> None:
        competitions.close_competition(self.user, self.slug)


class Reveal(Action):
    verb, back = "Reveal", "/organize"

    def describe(self) -> list[str]:
        effects = [
            "The secret, the hidden distribution and every lane's theta become public, with "
            "replays. No board can change afterwards."
        ]
        if self.about.closed and self.about.stages["validation"].open:
            effects.append("The validation stage closes, and its runs under way end uncharged.")
        return effects

    def perform(self, answer: Answer) -> None:
        competitions.reveal_competition(self.user, self.slug)


class Refund(Action):
    verb, back = "Refund", "/organize/runs"

    def describe(self) -> list[str]:
        run, self.fields = self.find_run(), ("reason",)
        if run.ended_at and not run.charged:
            raise nothing_to_do("That run is not charged, or has been refunded")
        effects = ["The run leaves the board and stops counting against the quota."]
        if not run.ended_at:
            effects.append("It is under way, and ends now.")
        self._needs_extension = False
        if run.play != "baseline":
            team = teams.get_team(self.user, self.slug, run.team)
            if team.view.disqualified:
                effects.append("The team is disqualified, and cannot play until it is restored.")
            elif run.stage not in team.open_stages:
                self._needs_extension = True
                effects.append(
                    f"The {run.stage} stage has closed, so the team can play again only with an "
                    "extension. You are asked for one next."
                )
        return effects

    def perform(self, answer: Answer) -> Response | None:
        run = runs.refund_run(self.user, self.target, _reason(answer))
        if not self._needs_extension:
            return None
        return go_to(self.request.http.url.path, action="extend", target=run.team, stage=run.stage)


class Cancel(Action):
    verb, back = "Cancel", "/organize"

    def describe(self) -> list[str]:
        queue = jobs.list_jobs(self.user, self.slug, "queue", _ALL).items
        job = next((job for job in queue if job.id == self.target), None)
        if job is None:
            raise nothing_to_do("That job is not in the queue any more")
        kind = "replay" if job.replay else "run"
        self.subject = f"the {job.stage} {kind} {job.run[:8]} of {job.team}"
        if job.replay:
            return ["The replay stops, and the run keeps its scores."]
        effects = ["The job stops, and its run is not charged."]
        if job.stage == "test" and job.play == "hosted" and self.about.closed:
            effects.append("The test has closed, so the team has no entry unless you extend it.")
        return effects

    def perform(self, answer: Answer) -> None:
        jobs.cancel_job(self.user, self.target)


class _Ruling(Action):
    back = "/organize"
    ruling: ClassVar[Decision]

    def describe(self) -> list[str]:
        run, self.fields = self.find_run(), ("reason",)
        listed = faults.list_faults(self.user, self.slug, _ALL).items
        fault = next((fault for fault in listed if fault.run == run.id), None)
        if fault is None:
            raise nothing_to_do("That run has no open fault")
        return [fault.summary, self.effect(fault)]

    @abstractmethod
    def effect(self, fault: faults.FaultView) -> str: ...

    def perform(self, answer: Answer) -> None:
        closes = moment_of(answer.closes) if answer.closes else None
        fields = {"ruling": self.ruling, "reason": _reason(answer), "closes": closes}
        faults.rule_on_fault(self.user, self.target, checked(faults.NewRuling, **fields))


class PlayAgain(_Ruling):
    verb, ruling = "Play again", "again"

    def effect(self, fault: faults.FaultView) -> str:
        if fault.play != "remote":
            return "Mend the cause first: the run is queued again at once."
        if fault.stage != "test":
            return "The team gets the run back, and can use it while the stage is open to it."
        self.fields += ("closes",)
        return (
            "The team gets its test run back, on lanes of its own. It has until the time below, "
            f"or at least {count(faults.TIME_TO_PLAY_AGAIN.days, 'day')} if you leave that empty."
        )


class Void(_Ruling):
    verb, ruling = "Void the faulted lanes of", "void"

    def effect(self, fault: faults.FaultView) -> str:
        if fault.play == "baseline" and fault.fault != "environment":
            return "The baseline is left off the board, and nobody else loses a lane."
        return "Those lanes count for no entry, and the run goes on the board."


class Count(_Ruling):
    verb, ruling = "Count the faulted lanes of", "count"

    def effect(self, fault: faults.FaultView) -> str:
        return "They count as lanes that the agent failed, and the run goes on the board."


class _OnTeam(Action):
    back, final = "/organize/teams", False

    def find_team(self) -> teams.TeamReport:
        team = teams.get_team(self.user, self.slug, self.target)
        self.subject = team.view.name
        return team


class Extend(_OnTeam):
    verb = "Extend"

    def describe(self) -> list[str]:
        team, self.fields = self.find_team(), ("stage", "closes")
        self.stages = ["practice"] if self.about.revealed_at else ["test", "validation", "practice"]
        effects = ["The stage stays open to this team until then, even if you close it for others."]
        if team.view.late_days:
            self.stages = ["test"]
            effects = ["The team entered late. Its late days are counted from the new close."]
        elif self.about.revealed_at:
            effects.append("The secret is revealed, so only practice can be extended.")
        elif not (team.view.quotas["test"].left or "test" in team.playing):
            self.stages.remove("test")
            effects.append("The team has used its test run. To extend the test, refund that first.")
        elif self.about.sealed:
            effects.append("If it is the test, the board stays sealed until the team has played.")
        else:
            effects.append("The test board stays unsealed, and the team plays lanes of its own.")
        if team.view.disqualified:
            effects.append("The team is disqualified, and cannot play until it is restored.")
        return effects

    def perform(self, answer: Answer) -> None:
        fields = {"stage": answer.stage or "test", "closes": moment_of(answer.closes)}
        teams.extend_team(self.user, self.slug, self.target, checked(teams.Extension, **fields))


class Unextend(_OnTeam):
    verb = "Withdraw the extension of"

    def describe(self) -> list[str]:
        extensions = self.find_team().view.extensions
        if not extensions:
            raise nothing_to_do("The team has no extension")
        self.fields, self.stages = ("stage",), sorted(extensions)
        return [
            *(
                f"Its {own} is extended to {clock.show(at)}."
                for own, at in sorted(extensions.items())
            ),
            "The stage then closes for this team as for everyone. If that time has passed, its "
            "run under way may end at once, and a test board that waits for it is unsealed.",
        ]

    def perform(self, answer: Answer) -> None:
        extension = checked(teams.Extension, stage=answer.stage, closes=None)
        teams.extend_team(self.user, self.slug, self.target, extension)


class Disqualify(_OnTeam):
    verb = "Disqualify"

    def describe(self) -> list[str]:
        if self.find_team().view.disqualified:
            raise nothing_to_do("The team is already disqualified")
        self.fields = ("reason",)
        return [
            "The team leaves the boards and can start no run. It can be restored, but its open "
            "runs end now, for good."
        ]

    def perform(self, answer: Answer) -> None:
        teams.disqualify_team(self.user, self.slug, self.target, _reason(answer))


class Restore(_OnTeam):
    verb = "Restore"

    def describe(self) -> list[str]:
        team = self.find_team()
        if not team.view.disqualified:
            raise nothing_to_do("The team is not disqualified")
        has_test_run = team.view.quotas["test"].left
        playable = [stage for stage in team.open_stages if stage != "test" or has_test_run]
        effects = ["The team returns to the boards."]
        if playable:
            effects.append(f"It may play again in {listing(playable)}.")
        if not has_test_run:
            effects.append("It has used its test run, which stays charged until you refund it.")
        elif "test" not in team.open_stages and self.about.closed:
            effects.append(
                "The test has closed, so the team can start a test run only with an extension. "
                "If it has nominated an upload, that is played now."
            )
        return effects

    def perform(self, answer: Answer) -> None:
        teams.restore_team(self.user, self.slug, self.target)


class ResetToken(_OnTeam):
    verb, final = "Reset the token of", True

    def describe(self) -> list[str]:
        self.find_team()
        return [
            "The team's token and those of its people stop working at once, and every browser that "
            "used one is signed out."
        ]

    def perform(self, answer: Answer) -> Response:
        team = teams.reset_token(self.user, self.slug, self.target)
        rows = [{"team": team.name, "token": team.token}]
        rows += [{"team": team.name, **dict(person)} for person in team.people]
        return show_tokens(self.slug, self.request, rows, "The token is reset.")


class Rename(_OnTeam):
    verb, team_label = "Rename", "New name"

    def describe(self) -> list[str]:
        self.find_team()
        self.fields = ("team",)
        return [
            "The team keeps its old name where it has a test run, and in revealed competitions, "
            "because receipts and bundles hold that name."
        ]

    def perform(self, answer: Answer) -> None:
        name = checked(teams.NewTeam, name=answer.team).name
        teams.rename_team(self.user, self.slug, self.target, name)


class Remove(_OnTeam):
    verb = "Remove"

    def describe(self) -> list[str]:
        if self.find_team().view.removed:
            raise nothing_to_do("The team is already removed")
        place = f"all of {self.about.series}" if self.about.series else "the competition"
        return [
            f"The team leaves {place}. Its tokens and its people's stop working, and its open runs "
            "end. Its entries stay on their boards, and adding its name again brings it back."
        ]

    def perform(self, answer: Answer) -> None:
        teams.remove_team(self.user, self.slug, self.target)


class Revoke(Action):
    verb, back = "Revoke", "/organize/teams"

    def describe(self) -> list[str]:
        invites = enrolment.list_invites(self.user, self.slug, _ALL).items
        if not any(str(own.id) == self.target and not own.revoked_at for own in invites):
            raise nothing_to_do("That invite is revoked, or was never made")
        self.subject = f"invite {self.target}"
        return ["Nobody else can join with it. Teams that have joined stay."]

    def perform(self, answer: Answer) -> None:
        enrolment.revoke_invite(self.user, self.slug, int(self.target))


ACTIONS: Actions = {
    "close": Close,
    "reveal": Reveal,
    "refund": Refund,
    "cancel": Cancel,
    "again": PlayAgain,
    "void": Void,
    "count": Count,
    "extend": Extend,
    "unextend": Unextend,
    "disqualify": Disqualify,
    "restore": Restore,
    "reset": ResetToken,
    "rename": Rename,
    "remove": Remove,
    "revoke": Revoke,
}
_FOR_ASSISTANTS = "refund", "extend", "unextend"


def _question(slug: str, request: PageRequest, answer: Answer) -> Question:
    if answer.action not in _FOR_ASSISTANTS:
        request.user.as_organizer()
    return Question(ACTIONS, request, slug, answer)


@router.get("")
def ask(slug: str, request: Staff, action: str = "", target: str = "", stage: str = "") -> Response:
    return _question(slug, request, Answer(action=action, target=target, stage=stage)).ask()


@router.post("")
def act(slug: str, request: Staff, answer: Answered) -> Response:
    return _question(slug, request, answer).settle()
