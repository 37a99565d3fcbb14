"""A team's own pages: its runs, quotas and submissions."""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from fastapi import Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from blindtrial_envs.errors import InputError
from blindtrial_eval.play.result import lane_scores
from blindtrial_eval.spec.fields import Section
from blindtrial_eval.spec.stages import Stage
from blindtrial_server.api import submissions
from blindtrial_server.contest.jobs import job_of
from blindtrial_server.contest.results import outcome_of
from blindtrial_server.contest.run_endings import REASONS
from blindtrial_server.contest.runs import find_run
from blindtrial_server.errors import refusal
from blindtrial_server.store.paging import Paged, Span
from blindtrial_server.store.tables import RunTaskRow
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.lists import list_runs
from blindtrial_server.usecases.receipts import has_receipt, receipt_of
from blindtrial_server.usecases.uploads import Wish, accept_upload, require_within
from blindtrial_server.usecases.views.competitions import view_competition
from blindtrial_server.usecases.views.jobs import view_output, view_queue
from blindtrial_server.usecases.views.runs import view_run
from blindtrial_server.usecases.views.submissions import list_submissions
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.views.lanes import MAX_MARKS, curve_chart
from blindtrial_server.web.visits import (
    AnyVisit,
    MemberVisit,
    Visit,
    check_form_key,
    go_to,
    page_router,
)

router = page_router()

_TEAM = "/competitions/{slug}/team"
_ROWS = 20
# Room for a form's other fields and boundaries, beside its file.
_FORM_BYTES = 2**16


class _Upload(Section):
    stage: Stage | None


@router.get(_TEAM)
def team_page(slug: str, visit: MemberVisit, span: Paged) -> Response:
    with visit.server.database.read() as session:
        competition = find_competition(session, slug)
        team = visit.caller.require_team(session, competition)
        values = {
            "about": view_competition(session, competition, visit.caller),
            "disqualified": team.disqualified,
            "runs": list_runs(session, competition, visit.caller, Span(span.offset, _ROWS)),
            "submissions": list_submissions(session, competition, visit.caller, Span(0, 100)),
            "upload_mb": competition.spec.hosted.upload_mb,
        }
    return visit.show("team", **values)


@router.post(f"{_TEAM}/submissions")
async def upload(slug: str, visit: AnyVisit) -> Response:
    """The server's limit on bodies spares this path, so the form is read only once it is sized."""
    await run_in_threadpool(_check_size, slug, visit)
    async with visit.request.form(max_files=1, max_fields=8) as form:
        await check_form_key(visit.request)
        file, play = form.get("file"), form.get("play")
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose a .py file or a zip to upload.")
        stage = checked(_Upload, stage=None if play == "nominate" else play).stage
        wish = Wish(file.filename, stage, nominate=stage is None)
        accepted, _ = await accept_upload(visit.server, visit.caller, slug, wish, _chunks(file))
    return go_to(f"/runs/{accepted.run.id}" if accepted.run else visit.viewer.home)


def _check_size(slug: str, visit: Visit) -> None:
    if visit.viewer.name is None:
        raise refusal(401, "signed_out", "Sign in to upload.")
    with visit.server.database.read() as session:
        competition = find_competition(session, slug)
        visit.caller.require_team(session, competition)
        limits = competition.spec.hosted
    headers = visit.request.headers
    if "content-length" not in headers or "transfer-encoding" in headers:
        raise refusal(411, "length_required", "The upload must state its length.")
    require_within(limits, int(headers["content-length"]) - _FORM_BYTES)


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(2**20):
        yield chunk


@router.post(f"{_TEAM}/nomination")
def nominate(slug: str, visit: MemberVisit, submission: Text = "") -> Response:
    """With no submission, the nomination is withdrawn."""
    if submission:
        body = checked(submissions.Nomination, submission=submission)
        submissions.nominate_submission(slug, body, visit.caller, visit.server)
    else:
        submissions.withdraw_nomination(slug, visit.caller, visit.server)
    return go_to(f"{visit.viewer.home}#submissions")


@router.get("/runs/{id}")
def run_page(id: str, visit: MemberVisit, span: Paged) -> Response:
    """For the run's team and for organizers."""
    with visit.server.database.read() as session:
        row = find_run(session, id, visit.caller)
        run, hosted = view_run(row), job_of(session, row) is not None
        output = hosted and view_output(session, row, visit.caller, Span(span.offset, _ROWS))
        values = {
            "about": view_competition(session, row.team.competition, visit.caller),
            "run": run,
            "reason": run.reason and REASONS.get(run.reason, run.reason),
            "results": {task.name: _results(task) for task in row.tasks if task.name in run.scores},
            "queue": hosted and view_queue(session, row),
            "output": output,
            "shown_lanes": MAX_MARKS,
            "has_receipt": has_receipt(row),
        }
    return visit.show("run", **values)


@router.get("/runs/{id}/receipt.json")
def download_receipt(id: str, visit: MemberVisit) -> Response:
    with visit.server.database.read() as session:
        receipt = receipt_of(find_run(session, id, visit.caller))
    name = f"{receipt.competition}-receipt-{receipt.run[:8]}.json"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(
        receipt.model_dump_json(indent=2), headers=headers, media_type="application/json"
    )


def _results(task: RunTaskRow) -> dict[str, Any]:
    outcome = outcome_of(task)
    scores = lane_scores(outcome.trial_scores)
    finished = scores[~np.isnan(scores)]
    return {
        "mean": float(finished.mean()) if len(finished) else None,
        "finished": len(finished),
        "curves": curve_chart(task.run.spec.task(task.name), [outcome.curve]),
    }
