from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from blindtrial_eval.bundle.receipts import Receipt
from blindtrial_server.api.callers import Anyone, Organizer
from blindtrial_server.contest import runs as service
from blindtrial_server.contest.audit import Why
from blindtrial_server.contest.callers import Caller
from blindtrial_server.contest.new_run import NewRun
from blindtrial_server.contest.refunds import refund
from blindtrial_server.contest.run_endings import end_run
from blindtrial_server.errors import refusal
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.receipts import receipt_of
from blindtrial_server.usecases.views.runs import OutcomeView, RunView, view_outcome, view_run

router = APIRouter(tags=["runs"])


@router.post("/competitions/{slug}/runs", status_code=201, responses={200: {"model": RunView}})
def start_run(
    slug: str, body: NewRun, caller: Anyone, server: Server, response: Response
) -> RunView:
    """Open a run, or return the team's open run of a scored stage. Step 0 charges it."""
    with server.database.write() as session:
        team = caller.require_team(session, find_competition(session, slug, lock=True))
        run, new = service.start_run(session, team, body, server.settings.max_open_practice_runs)
        response.status_code = 201 if new else 200
        return view_run(run)


@router.get("/runs/{id}")
def get_run(id: str, caller: Anyone, server: Server) -> RunView:
    """A run's status and scores, for its team and for organizers."""
    with server.database.read() as session:
        return view_run(service.find_run(session, id, caller))


@router.get("/runs/{id}/tasks/{task}")
def get_outcome(
    id: str,
    task: str,
    caller: Anyone,
    server: Server,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> OutcomeView:
    """Per-trial scores and learning curves of a task that has ended, for a page of its lanes."""
    with server.database.read() as session:
        row = service.find_task(service.find_run(session, id, caller), task)
        if not (row.finished or row.run.ended_at):
            raise refusal(409, "task_not_ended", f"The task {task} is still being played.")
        return view_outcome(row, slice(offset, offset + limit))


@router.get("/runs/{id}/receipt")
def get_receipt(id: str, caller: Anyone, server: Server) -> Receipt:
    """A signed record of a test run that has ended, which `verify` can hold against a bundle."""
    with server.database.read() as session:
        return receipt_of(service.find_run(session, id, caller))


@router.post("/runs/{id}/refund")
def refund_run(id: str, organizer: Organizer, server: Server, body: Why | None = None) -> RunView:
    """Give a scored run back to its team, ending it if it is open. Repeating this is harmless."""
    with server.database.write() as session:
        run = service.find_run(session, id, Caller(organizer=organizer), lock=True)
        refund(session, organizer, run, body.reason if body else None)
        return view_run(run)


@router.post("/runs/{id}/abandon")
async def abandon_run(id: str, caller: Anyone, server: Server) -> RunView:
    """End the team's run now. Its unfinished lanes fail, or all of them if it is hosted.

    A run that has begun stays charged.
    """

    def abandon() -> RunView:
        with server.database.write() as session:
            run = service.find_run(session, id, caller, lock=True)
            caller.require_team(session, run.team.competition)
            end_run(session, run, "abandoned")
            return view_run(run)

    # Lanes that finished since the last save must keep their scores.
    await server.holder.release_run(id, caller)
    return await run_in_threadpool(abandon)
