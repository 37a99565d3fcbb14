from fastapi import APIRouter
from pydantic import Field

from blindtrial_eval.bundle.layout import Decision
from blindtrial_eval.spec.fields import Moment
from blindtrial_server.api.callers import Organizer
from blindtrial_server.contest.audit import Why
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.runs import find_run
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.usecases import faults as service
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.views.runs import RunView, view_run

router = APIRouter(tags=["faults"])


class NewRuling(Why):
    ruling: Decision = Field(
        description="Play it `again`, `void` its lanes for everyone, or `count` them as failed."
    )
    closes: Moment | None = Field(
        default=None, description="How long a team has to play again; by default three days."
    )


@router.get("/competitions/{slug}/faults")
def list_faults(
    slug: str, span: Paged, organizer: Organizer, server: Server
) -> Page[service.FaultView]:
    """The open faults, oldest first. Those of the test stage hold the seal and the reveal."""
    with server.database.read() as session:
        return service.list_faults(session, find_competition(session, slug), span)


@router.post("/runs/{id}/ruling")
def rule_on_fault(id: str, body: NewRuling, organizer: Organizer, server: Server) -> RunView:
    """Settle a run's open fault. Repeating a ruling is harmless."""
    with server.database.write() as session:
        run = find_run(session, id, Caller(organizer=organizer), lock=True)
        service.rule(session, organizer, run, body.ruling, closes=body.closes, reason=body.reason)
        return view_run(run)
