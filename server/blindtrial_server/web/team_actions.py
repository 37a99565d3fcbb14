"""What a team does to an upload or a run, each after a page that asks first."""

from anyio import from_thread
from fastapi import Response

from blindtrial_server import clock
from blindtrial_server.usecases import runs, submissions, teams
from blindtrial_server.usecases.submissions import SubmissionView
from blindtrial_server.web.confirming import (
    Action,
    Actions,
    Answer,
    Answered,
    Question,
    nothing_to_do,
)
from blindtrial_server.web.page_request import PageRequest, SignedIn, go_to, page_router

router = page_router("/competitions/{slug}/team/confirm")


def _named(upload: SubmissionView) -> str:
    """Teams upload many files of one name."""
    return f"{upload.name} ({upload.sha256[:8]})"


class _OnUpload(Action):
    back, final = "/team", False

    def find_upload(self) -> SubmissionView:
        upload = submissions.get_submission(self.user, self.slug, self.target)
        self.subject = _named(upload)
        return upload

    def other_nomination(self) -> SubmissionView | None:
        chosen = submissions.get_nomination(self.user, self.slug)
        waits = chosen and chosen.nomination == "waiting" and chosen.id != self.target
        return chosen if waits else None


def _history(upload: SubmissionView) -> str:
    finished = any(run.status == "finished" for run in upload.runs)
    never = "" if finished else ", and has never finished a run"
    return f"It was uploaded at {clock.show(upload.uploaded_at)}{never}."


class Nominate(_OnUpload):
    verb = "Nominate"

    def describe(self) -> list[str]:
        effects = [
            _history(self.find_upload()),
            "The server plays it at the close as your one test run, unless you have played that "
            "by then. Until the close you can change your mind.",
        ]
        if other := self.other_nomination():
            effects.append(f"It replaces your nomination of {_named(other)}.")
        return effects

    def perform(self, answer: Answer) -> None:
        submissions.nominate_submission(self.user, self.slug, self.target)


class Withdraw(_OnUpload):
    verb = "Withdraw"

    def describe(self) -> list[str]:
        if self.find_upload().nomination != "waiting":
            raise nothing_to_do(f"{self.subject} is not your nomination any more")
        return ["Nothing is then played for you at the close, unless you nominate again."]

    def perform(self, answer: Answer) -> None:
        submissions.withdraw_nomination(self.user, self.slug, self.target)


class PlayTest(_OnUpload):
    verb, final = "Start the test run with", True

    def describe(self) -> list[str]:
        effects = [
            _history(self.find_upload()),
            "This is your one test run: it starts now, and you get no other.",
        ]
        if cost := self.about.stages["test"].late_cost:
            effects.append(cost)
        if other := self.other_nomination():
            effects.append(f"Your nomination of {_named(other)} will then not be played.")
        return effects

    def perform(self, answer: Answer) -> Response:
        run = submissions.play_submission(self.user, self.slug, self.target, "test")
        return go_to(f"/runs/{run.id}")


class Abandon(Action):
    verb, back = "Abandon", "/team"

    def describe(self) -> list[str]:
        run = self.find_run()
        if run.ended_at:
            raise nothing_to_do("That run has already ended")
        if not run.charged:
            return ["The run ends now. It has not been charged, so this costs nothing."]
        lost = "all its lanes" if run.play == "hosted" else "its unfinished lanes"
        cost = "you get no other test run" if run.stage == "test" else "counts against your quota"
        return [f"The run ends now, and {lost} fail. It stays charged, and {cost}."]

    def perform(self, answer: Answer) -> None:
        from_thread.run(runs.abandon_run, self.user, self.target)


ACTIONS: Actions = {
    "nominate": Nominate,
    "withdraw": Withdraw,
    "test": PlayTest,
    "abandon": Abandon,
}


def _question(slug: str, request: PageRequest, answer: Answer) -> Question:
    teams.get_own_team(request.user, slug)  # refuses staff, who could read the run or the upload
    return Question(ACTIONS, request, slug, answer)


@router.get("")
def ask(slug: str, request: SignedIn, action: str = "", target: str = "") -> Response:
    return _question(slug, request, Answer(action=action, target=target)).ask()


@router.post("")
def act(slug: str, request: SignedIn, answer: Answered) -> Response:
    return _question(slug, request, answer).settle()
