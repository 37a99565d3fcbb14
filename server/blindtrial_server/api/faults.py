from fastapi import APIRouter

from blindtrial_server.api.parameters import Organizer, Paged
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import faults
from blindtrial_server.usecases.faults import FaultView, NewRuling
from blindtrial_server.usecases.views.runs import RunView

router = APIRouter(tags=["faults"])


@router.get("/competitions/{slug}/faults")
def list_faults(slug: str, span: Paged, user: Organizer) -> Page[FaultView]:
    """The open faults, oldest first. Those of the test stage hold the seal and the reveal."""
    return faults.list_faults(user, slug, span)


@router.post("/runs/{id}/ruling")
def rule_on_fault(id: str, body: NewRuling, user: Organizer) -> RunView:
    """Settle a run's open fault. Repeating a ruling is harmless."""
    return faults.rule_on_fault(user, id, body)
