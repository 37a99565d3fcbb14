"""The people on a roster. Any competition of a series leads to them all."""
# mypy: warn-return-any=False

from collections.abc import Iterable

from blindtrial._client.api import Api, route
from blindtrial._client.bodies import names_body
from blindtrial._client.methods import replies


class PeopleMethods:
    _api: Api

    def people(self, slug: str) -> list[replies.Person]:
        """Everyone on the roster, with their name, e-mail address and team. For organizers."""
        return self._api.get_items(route("competitions", slug, "people"))

    def move_person(
        self, slug: str, student_id: str, team: str, *, also: Iterable[str] = ()
    ) -> replies.PlacedPerson:
        """Put someone in another team, for the open assignments and `also`. For organizers."""
        body = {"team": team, "also": names_body(also)}
        return self._api.post(_person(slug, student_id, "move"), body)

    def reset_person_token(self, slug: str, student_id: str) -> replies.PersonToken:
        """Give one person a new token. The old one stops working at once. For organizers."""
        return self._api.post(_person(slug, student_id, "token"), repeatable=True)

    def remove_person(self, slug: str, student_id: str) -> replies.PlacedPerson:
        """Take someone out of their team, which ends their access at once. For organizers."""
        return self._api.post(_person(slug, student_id, "remove"), repeatable=True)

    def erase_person(self, slug: str, student_id: str) -> None:
        """Forget someone for good, in the audit log too. No board changes. For organizers."""
        self._api.request("POST", _person(slug, student_id, "erase"), repeatable=False)


def _person(slug: str, student_id: str, action: str) -> str:
    return route("competitions", slug, "people", student_id, action)
