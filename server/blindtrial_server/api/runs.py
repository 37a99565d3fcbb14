from typing import Annotated

from fastapi import APIRouter, Query, Response

from blindtrial_eval.bundle.receipts import Receipt
from blindtrial_server.api.parameters import Anyone, Staff
from blindtrial_server.contest.runs import NewRun
from blindtrial_server.usecases import runs
from blindtrial_server.usecases.organizers import Why
from blindtrial_server.usecases.views import OutcomeView, RunView

router = APIRouter(tags=["runs"])


@router.post("/competitions/{slug}/runs", status_code=201, responses={200: {"model": RunView}})
async def start_run(slug: str, body: NewRun, user: Anyone, response: Response) -> RunView:
    """Open a run, or return the team's open run of a scored stage. Step 0 charges it."""
    run, new = await runs.start_run(user, slug, body)
    response.status_code = 201 if new else 200
    return run


@router.get("/runs/{id}")
def get_run(id: str, user: Anyone) -> RunView:
    """A run's status and scores, for its team and for staff."""
    return runs.get_run(user, id)


@router.get("/runs/{id}/tasks/{task}")
def get_outcome(
    id: str,
    task: str,
    user: Anyone,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> OutcomeView:
    """Per-trial scores and learning curves of a task that has ended, for a page of its lanes."""
    return runs.get_outcome(user, id, task, slice(offset, offset + limit))


@router.get("/runs/{id}/receipt")
def get_receipt(id: str, user: Anyone) -> Receipt:
    """A signed record of a test run that has ended, which `verify` can hold against a bundle."""
    return runs.get_receipt(user, id)


@router.post("/runs/{id}/refund")
def refund_run(id: str, user: Staff, body: Why | None = None) -> RunView:
    """Give a scored run back to its team, ending it if it is open. Repeating this is harmless."""
    return runs.refund_run(user, id, body.reason if body else None)


@router.post("/runs/{id}/abandon")
async def abandon_run(id: str, user: Anyone) -> RunView:
    """End the team's run now. Its unfinished lanes fail, or all of them if it is hosted.

    A run that has begun stays charged.
    """
    return await runs.abandon_run(user, id)
