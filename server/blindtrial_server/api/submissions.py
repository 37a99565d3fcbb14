from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from blindtrial_eval.spec.fields import AnyCase, Section
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.api.callers import Anyone
from blindtrial_server.contest import nominations as nominating
from blindtrial_server.contest.submissions import find_submission
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.uploads import Wish, accept_upload, require_hosting
from blindtrial_server.usecases.views import submissions as views
from blindtrial_server.usecases.views.submissions import Accepted, SubmissionView

router = APIRouter(prefix="/competitions/{slug}", tags=["submissions"])

_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}


class Nomination(Section):
    submission: str


@router.post(
    "/submissions",
    status_code=201,
    responses={200: {"model": Accepted}},
    openapi_extra={"requestBody": {"required": True, "content": _ZIP}},
)
async def submit(
    slug: str,
    caller: Anyone,
    server: Server,
    request: Request,
    response: Response,
    stage: Annotated[Stage, AnyCase] | None = None,
    nominate: bool = False,
    name: Annotated[str, Query(max_length=1000)] = "agent.zip",
) -> Accepted:
    """Upload an agent and, with a `stage`, queue its run. The same upload again returns that run.

    The body is a zip or, with a `name` that ends in .py, one Python file.
    """
    wish = Wish(name, stage, nominate)
    accepted, new = await accept_upload(server, caller, slug, wish, request.stream())
    response.status_code = 201 if new else 200
    return accepted


@router.get("/submissions")
def list_submissions(
    slug: str, caller: Anyone, server: Server, span: Paged
) -> Page[SubmissionView]:
    """Newest first: a team's own, or every team's for an organizer."""
    with server.database.read() as session:
        return views.list_submissions(session, find_competition(session, slug), caller, span)


@router.get(
    "/submissions/{id}/zip", response_class=FileResponse, responses={200: {"content": _ZIP}}
)
def download_submission(slug: str, id: str, caller: Anyone, server: Server) -> FileResponse:
    """What was uploaded, for its team and for organizers."""
    with server.database.read() as session:
        submission = find_submission(session, find_competition(session, slug), id, caller)
    path = server.settings.upload(submission.id)
    return FileResponse(path, media_type="application/zip", filename=path.name)


@router.put("/nomination")
def nominate_submission(
    slug: str, body: Nomination, caller: Anyone, server: Server
) -> SubmissionView:
    """Choose the submission that is played as the team's test run at the close."""
    with server.database.read() as session:
        caller.require_team(session, find_competition(session, slug))
    require_hosting(server)
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        submission = find_submission(session, competition, body.submission, caller)
        nominating.nominate(session, submission)
        return views.view_submission(session, submission)


@router.delete("/nomination", status_code=204)
def withdraw_nomination(slug: str, caller: Anyone, server: Server) -> None:
    """Have no submission played at the close."""
    with server.database.write() as session:
        team = caller.require_team(session, find_competition(session, slug, lock=True))
        nominating.withdraw_nomination(session, team)
