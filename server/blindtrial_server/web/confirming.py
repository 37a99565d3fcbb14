"""An action is taken only after a page has named its object and said what it will do.

The form carries a digest of those words. They are worked out again when it is sent, and if they
differ, the page asks anew.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar

from fastapi import Form, Response
from pydantic import BaseModel

from blindtrial_envs.errors import InputError, RefusedError, suggest
from blindtrial_server.errors import refusal
from blindtrial_server.replies import as_refusal
from blindtrial_server.usecases import competitions, runs
from blindtrial_server.usecases.views import RunView
from blindtrial_server.web.page_request import PageRequest, go_to


class Answer(BaseModel):
    action: str = ""
    target: str = ""
    seen: str = ""
    reason: str = ""
    stage: str = ""
    closes: str = ""
    team: str = ""
    also: str = ""


Answered = Annotated[Answer, Form()]


class Action(ABC):
    """`back` is the page that it is asked for from, under the competition's own address."""

    verb: ClassVar[str]
    back: ClassVar[str]
    final: ClassVar[bool] = True

    def __init__(self, request: PageRequest, slug: str, target: str) -> None:
        self.request, self.user, self.slug, self.target = request, request.user, slug, target
        self.about = competitions.get_competition(request.user, slug)
        self.subject = self.about.title
        self.fields: tuple[str, ...] = ()
        self.stages: list[str] = []

    @abstractmethod
    def describe(self) -> list[str]:
        """Set the `subject` and the `fields` to ask for, and return the effects as things stand."""

    @abstractmethod
    def perform(self, answer: Answer) -> Response | None:
        """Return a reply only to go somewhere other than `back`."""

    def find_run(self) -> RunView:
        run = runs.get_run(self.user, self.target)
        if run.competition != self.slug:
            raise refusal(404, "run_not_found", f"That run is not one of {self.slug}.")
        self.subject = f"the {run.stage} run {run.id[:8]} of {run.team}"
        return run


Actions = Mapping[str, type[Action]]


def nothing_to_do(why: str) -> RefusedError:
    return refusal(409, "nothing_to_do", f"{why}, so nothing was done.")


class Question:
    def __init__(self, actions: Actions, request: PageRequest, slug: str, answer: Answer) -> None:
        if answer.action not in actions:
            raise InputError(f"There is no such action; {suggest(answer.action, actions)}")
        self._answer = answer
        self._action = actions[answer.action](request, slug, answer.target)
        self._effects = self._action.describe()
        words = json.dumps([self._action.subject, self._effects])
        self._seen = hashlib.sha256(words.encode()).hexdigest()[:16]

    def ask(self, problem: RefusedError | None = None) -> Response:
        return self._action.request.show(
            "confirm",
            problem.status if problem else 200,
            about=self._action.about,
            action=self._action,
            effects=self._effects,
            answer=self._answer.model_copy(update={"seen": self._seen}),
            path=self._action.request.http.url.path,
            problem=problem,
        )

    def settle(self) -> Response:
        action = self._action
        if self._answer.seen not in ("", self._seen):
            message = "This has changed since you were asked, so nothing was done. Read it again."
            return self.ask(refusal(409, "changed", message))
        try:
            reply = action.perform(self._answer)
        except (InputError, RefusedError) as error:
            return self.ask(as_refusal(error))
        return reply or go_to(f"/competitions/{action.slug}{action.back}")
