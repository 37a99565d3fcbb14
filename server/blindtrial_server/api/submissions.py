from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from blindtrial_eval.spec.fields import AnyCase
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.api.parameters import ZIP, Anyone, Paged
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import submissions
from blindtrial_server.usecases.submissions import (
    Accepted,
    Nomination,
    SubmissionView,
    UploadRequest,
    accept_upload,
)

router = APIRouter(prefix="/competitions/{slug}", tags=["submissions"])


@router.post(
    "/submissions",
    status_code=201,
    responses={200: {"model": Accepted}},
    openapi_extra={"requestBody": {"required": True, "content": ZIP}},
)
async def submit(
    slug: str,
    user: Anyone,
    request: Request,
    response: Response,
    stage: Annotated[Stage, AnyCase] | None = None,
    nominate: bool = False,
    name: Annotated[str, Query(max_length=1000)] = "agent.zip",
) -> Accepted:
    """Upload an agent and, with a `stage`, queue its run. The same upload again returns that run.

    The body is a zip or, with a `name` that ends in .py, one Python file.
    """
    wanted = UploadRequest(name, stage, nominate)
    accepted, new = await accept_upload(user, slug, wanted, request.stream())
    response.status_code = 201 if new else 200
    return accepted


@router.get("/submissions")
def list_submissions(slug: str, user: Anyone, span: Paged) -> Page[SubmissionView]:
    """Newest first: a team's own, or every team's for an organizer."""
    return submissions.list_submissions(user, slug, span)


@router.get("/submissions/{id}/zip", response_class=FileResponse, responses={200: {"content": ZIP}})
def download_submission(slug: str, id: str, user: Anyone) -> FileResponse:
    """What was uploaded, for its team and for organizers."""
    path = submissions.get_zip(user, slug, id)
    return FileResponse(path, media_type="application/zip", filename=path.name)


@router.put("/nomination")
def nominate_submission(slug: str, body: Nomination, user: Anyone) -> SubmissionView:
    """Choose the submission that is played as the team's test run at the close."""
    return submissions.nominate_submission(user, slug, body.submission)


@router.delete("/nomination", status_code=204)
def withdraw_nomination(slug: str, user: Anyone) -> None:
    """Have no submission played at the close."""
    submissions.withdraw_nomination(user, slug)
