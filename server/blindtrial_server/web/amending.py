"""Amends a competition, or moves one of its dates, after a page that shows what will change."""

from typing import Any

import tomli_w
from anyio import to_thread
from fastapi import Response, UploadFile
from pydantic_core import to_json

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_eval.spec.runtime_files import written_runtimes
from blindtrial_server.contest.preparations import Preparing
from blindtrial_server.replies import as_refusal
from blindtrial_server.usecases import amendments
from blindtrial_server.usecases.amendment_preview import Unconfirmed
from blindtrial_server.web.audit import value_in_words
from blindtrial_server.web.competition_form import (
    WAIT_SECONDS,
    Uploads,
    faults_in,
    read_form,
    structure_of,
)
from blindtrial_server.web.forms import Text, moment_of, text_of
from blindtrial_server.web.page_request import Organizer, PageRequest, go_to, page_router

router = page_router("/competitions/{slug}/organize")


@router.get("/amend")
def amend_page(slug: str, request: Organizer) -> Response:
    return _show_forms(slug, request)


def _show_forms(slug: str, request: PageRequest, status: int = 200, **values: Any) -> Response:
    if not values.get("text"):
        file = amendments.get_file(request.user, slug)
        for _, runtime in written_runtimes(file):
            # Both are kept unless the files or requirements change, which these would hinder.
            runtime.pop("digest", None)
            runtime.pop("pins", None)
        values["text"] = tomli_w.dumps(file, multiline_strings=True)
    blank = {"lines": (), "unplaced": (), "problem": None, "date": "test.closes", "time": ""}
    return request.show_in(slug, "organize/amend", status, **blank | values)


@router.post("/dates")
async def move_date(
    slug: str, request: Organizer, date: Text = "", time: Text = "", remove: Text = ""
) -> Response:
    stage, _, end = date.partition(".")
    try:
        if end not in ("opens", "closes"):
            raise InputError("Choose the date to move.")
        patch = {stage: {end: None if remove else moment_of(time)}}
        return await _amend(slug, request, "", to_json(patch).decode(), "")
    except (InputError, RefusedError) as error:
        refused, typed = as_refusal(error), {"date": date, "time": time}
    return await to_thread.run_sync(
        lambda: _show_forms(slug, request, refused.status, problem=refused, **typed)
    )


@router.post("/amend")
async def amend(
    slug: str,
    request: Organizer,
    text: Text = "",
    read: Text = "",
    agreed: Text = "",
    file: UploadFile | None = None,
    tables: Uploads = None,
    files: Uploads = None,
) -> Response:
    """The preview sends back what was `read`: a whole file with its `text`, or else a patch."""
    text = text_of(file) if file and file.filename else text
    try:
        if not read:
            old = await to_thread.run_sync(amendments.get_file, request.user, slug)
            read = await to_thread.run_sync(read_form, request.user, text, file, tables, files, old)
        return await _amend(slug, request, text, read, agreed)
    except (InputError, RefusedError) as error:
        status, faults = as_refusal(error).status, faults_in(text, error)
    return await to_thread.run_sync(lambda: _show_forms(slug, request, status, **faults))


async def _amend(slug: str, request: PageRequest, text: str, read: str, agreed: str) -> Response:
    structure = structure_of(read)
    whole = "slug" in structure or text
    amend = amendments.replace_competition if whole else amendments.amend_competition
    path = f"/competitions/{slug}/organize"
    fields = {"text": text, "read": read, "agreed": agreed}
    try:
        amended = await amend(request.user, slug, structure, WAIT_SECONDS, agreed)
    except Unconfirmed as preview:
        changes = {
            key: [value_in_words(change[end]) for end in ("from", "to")]
            for key, change in preview.changes.items()
        }
        values = {"changes": changes, "effects": preview.effects, "outdated": bool(agreed)}
        fields["agreed"] = preview.key
        status = 409 if agreed else 200
        return await to_thread.run_sync(
            lambda: request.show_in(slug, "organize/preview", status, fields=fields, **values)
        )
    if isinstance(amended, Preparing):
        waiting = {"path": f"{path}/amend", "fields": fields, "doing": amended.doing}
        return request.show("organize/preparing", 202, title="Amend a competition", **waiting)
    return go_to(f"{path}/audit")
