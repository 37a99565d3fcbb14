from fastapi import APIRouter, Request
from fastapi.responses import FileResponse

from blindtrial_server.api.parameters import ZIP, Anyone, Organizer
from blindtrial_server.usecases import runtime_files
from blindtrial_server.usecases.runtime_files import RuntimeFiles

router = APIRouter(tags=["runtime files"])


@router.post("/runtime-files", openapi_extra={"requestBody": {"required": True, "content": ZIP}})
async def send_runtime_files(user: Organizer, request: Request) -> RuntimeFiles:
    """Send a zip of the files that one task's `runtime` names, before creating or amending."""
    return await runtime_files.accept_runtime_files(user, request.stream())


@router.get(
    "/competitions/{slug}/tasks/{task}/files",
    response_class=FileResponse,
    responses={200: {"content": ZIP}},
)
def download_runtime_files(slug: str, task: str, user: Anyone) -> FileResponse:
    """For organizers, and for teams if the files are shared or the competition is revealed."""
    path = runtime_files.get_runtime_files(user, slug, task)
    return FileResponse(path, media_type="application/zip", filename=f"{task}.zip")
