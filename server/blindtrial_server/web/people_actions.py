"""What an organizer does to a person, each after a page that asks first."""

from fastapi import Response

from blindtrial_server.usecases import people
from blindtrial_server.usecases.series import get_series
from blindtrial_server.web.confirming import (
    Action,
    Actions,
    Answer,
    Answered,
    Question,
    nothing_to_do,
)
from blindtrial_server.web.forms import checked
from blindtrial_server.web.organizer import knows_token, show_tokens
from blindtrial_server.web.page_request import Organizer, page_router

router = page_router("/competitions/{slug}/organize/people/confirm")


class _OnPerson(Action):
    back = "/organize/people"

    def find_person(self) -> people.PersonView:
        person = people.get_person(self.user, self.slug, self.target)
        self.subject = f"{person.name} ({person.student_id})" if person.name else person.student_id
        return person

    def show(self, person: people.PlacedPerson, said: str) -> Response | None:
        """Go back to the list, unless there is a token to save or to reset."""
        if person.shared_token:
            said += f" {knows_token(person.shared_token)}"
        elif not person.token:
            return None
        return show_tokens(self.slug, self.request, [dict(person)] if person.token else [], said)


class Move(_OnPerson):
    verb, final, team_label = "Move", False, "To the team"

    def describe(self) -> list[str]:
        team, series = self.find_person().team, self.about.series
        assignments = get_series(self.user, series).competitions if series else []
        self.closed = [own.slug for own in assignments if own.closed]
        self.fields = ("team", "also") if self.closed else ("team",)
        effects = [f"Their access to {team} ends at once." if team else "They get a new token."]
        if self.closed:
            effects.append("An assignment that has closed keeps the teams that did the work.")
        return effects

    def perform(self, answer: Answer) -> Response | None:
        wanted = checked(people.NewPlace, team=answer.team, also=answer.also.split())
        return self.show(people.move_person(self.user, self.slug, self.target, wanted), "Moved.")


class ResetToken(_OnPerson):
    verb = "Reset the token of"

    def describe(self) -> list[str]:
        self._person = self.find_person()
        if self._person.team is None:
            raise nothing_to_do("They have no team and no token")
        return ["Their old token stops working at once. The rest of their team plays on."]

    def perform(self, answer: Answer) -> Response:
        new = people.reset_person_token(self.user, self.slug, self.target)
        rows = [dict(self._person) | dict(new)]
        return show_tokens(self.slug, self.request, rows, "The token is reset.")


class Remove(_OnPerson):
    verb, final = "Remove", False

    def describe(self) -> list[str]:
        if (team := self.find_person().team) is None:
            raise nothing_to_do("They have no team")
        return [f"They leave {team}, and their token stops working. Moving them brings them back."]

    def perform(self, answer: Answer) -> Response | None:
        return self.show(people.remove_person(self.user, self.slug, self.target), "Removed.")


class Erase(_OnPerson):
    verb = "Erase"

    def describe(self) -> list[str]:
        self.find_person()
        return [
            "The server forgets them, in gradebooks and the audit log too, so export their grades "
            "first. No board or bundle changes."
        ]

    def perform(self, answer: Answer) -> None:
        people.erase_person(self.user, self.slug, self.target)


ACTIONS: Actions = {"move": Move, "reset": ResetToken, "remove": Remove, "erase": Erase}


@router.get("")
def ask(slug: str, request: Organizer, action: str = "", target: str = "") -> Response:
    return Question(ACTIONS, request, slug, Answer(action=action, target=target)).ask()


@router.post("")
def act(slug: str, request: Organizer, answer: Answered) -> Response:
    return Question(ACTIONS, request, slug, answer).settle()
