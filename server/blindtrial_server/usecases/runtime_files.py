"""The files of a task's runtime: organizers send them, and teams get those that are shared."""

from collections.abc import AsyncIterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from anyio import to_thread
from pydantic import BaseModel, Field

from blindtrial_eval.files.file_sets import MAX_BYTES, MAX_ZIP_BYTES, FileSet, files_of_zip
from blindtrial_eval.spec.runtime_files import keep_files, zip_of
from blindtrial_server.contest.seal import shares_files
from blindtrial_server.errors import refusal
from blindtrial_server.store.disk import flush
from blindtrial_server.usecases.user import User


class RuntimeFiles(BaseModel):
    digest: str = Field(description="Give it beside `files` in a task's `runtime`.")
    files: list[str]


async def accept_runtime_files(user: User, chunks: AsyncIterable[bytes]) -> RuntimeFiles:
    """Take a zip. The same files again change nothing."""

    def keep_zip(file: IO[bytes]) -> RuntimeFiles:
        with files_of_zip(file) as files:
            return RuntimeFiles(digest=keep_runtime_files(user, files), files=list(files))

    with TemporaryFile(dir=user.as_organizer().server.settings.home) as file:
        async for chunk in chunks:
            if file.tell() + len(chunk) > MAX_ZIP_BYTES:
                message = f"A runtime's files may have at most {MAX_BYTES // 2**20} MiB."
                raise refusal(413, "upload_too_large", message)
            await to_thread.run_sync(file.write, chunk)
        return await to_thread.run_sync(keep_zip, file)


def keep_runtime_files(user: User, files: FileSet) -> str:
    """Return their digest, once they would outlast a power cut."""
    home = user.as_organizer().server.settings.home
    digest = keep_files(files, home)
    flush(zip_of(digest, home), home)
    return digest


def get_runtime_files(user: User, slug: str, task: str) -> Path:
    with user.reading(slug) as (session, competition):
        if not user.is_staff_of(competition):
            user.require_team(session, competition)
        runtime = competition.spec.task(task).runtime
        if runtime is None or runtime.digest is None:
            raise refusal(404, "not_found", f"The task {task} has no files.")
        if not user.organizes(competition) and not shares_files(competition, runtime):
            message = f"The files of {task} are not shared until {slug} is revealed."
            raise refusal(403, "forbidden", message)
        return zip_of(runtime.digest, user.server.settings.home)
