"""Routes about the people of a series. Any of its competitions leads to them all."""

from fastapi import APIRouter

from blindtrial_server.api.parameters import Organizer, Paged
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import people
from blindtrial_server.usecases.people import NewPlace, PersonView, PlacedPerson
from blindtrial_server.usecases.teams import PersonToken

router = APIRouter(prefix="/competitions/{slug}/people", tags=["people"])

# An id may hold a slash.
_PERSON = "/{student_id:path}"


@router.get("")
def list_people(slug: str, span: Paged, user: Organizer) -> Page[PersonView]:
    """Everyone on the roster, with their name, e-mail address and team."""
    return people.list_people(user, slug, span)


@router.post(f"{_PERSON}/move")
def move_person(slug: str, student_id: str, body: NewPlace, user: Organizer) -> PlacedPerson:
    """Put someone in another team. Their access to the old one ends at once."""
    return people.move_person(user, slug, student_id, body)


@router.post(f"{_PERSON}/token")
def reset_person_token(slug: str, student_id: str, user: Organizer) -> PersonToken:
    """Give one person a new token. The old one stops working at once."""
    return people.reset_person_token(user, slug, student_id)


@router.post(f"{_PERSON}/remove")
def remove_person(slug: str, student_id: str, user: Organizer) -> PlacedPerson:
    """Take someone out of their team. Their token stops working at once."""
    return people.remove_person(user, slug, student_id)


@router.post(f"{_PERSON}/erase", status_code=204)
def erase_person(slug: str, student_id: str, user: Organizer) -> None:
    """Forget someone for good, in the audit log too. No board or bundle changes."""
    people.erase_person(user, slug, student_id)
