"""Creates a competition from its file."""

from anyio import to_thread
from fastapi import Response, UploadFile

from blindtrial_envs.errors import InputError, RefusedError
from blindtrial_server.contest.preparations import Preparing
from blindtrial_server.usecases.competitions import create_competition
from blindtrial_server.web.competition_form import (
    WAIT_SECONDS,
    Uploads,
    faults_in,
    read_form,
    structure_of,
)
from blindtrial_server.web.forms import Text, text_of
from blindtrial_server.web.page_request import Organizer, go_to, page_router

router = page_router("/create")


@router.get("")
def create_page(request: Organizer) -> Response:
    return request.show("organize/create", text="", lines=[], unplaced=[])


@router.post("")
async def create(
    request: Organizer,
    text: Text = "",
    read: Text = "",
    file: UploadFile | None = None,
    tables: Uploads = None,
    files: Uploads = None,
) -> Response:
    """While the server prepares, the form comes back with what was `read` from its uploads."""
    text = text_of(file) if file and file.filename else text
    try:
        read = read or await to_thread.run_sync(read_form, request.user, text, file, tables, files)
        created = await create_competition(request.user, structure_of(read), WAIT_SECONDS)
    except (InputError, RefusedError) as error:
        return request.show("organize/create", 422, **faults_in(text, error))
    if isinstance(created, Preparing):
        waiting = {
            "path": "/create",
            "fields": {"text": text, "read": read},
            "doing": created.doing,
        }
        return request.show("organize/preparing", 202, title="Create a competition", **waiting)
    return go_to(f"/competitions/{created.slug}/organize")
