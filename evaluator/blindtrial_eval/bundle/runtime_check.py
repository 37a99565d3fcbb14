"""Gets a bundle's runtimes ready to be replayed, and says where their code will run."""

from collections.abc import Callable
from tempfile import TemporaryFile

from blindtrial_envs.errors import InputError
from blindtrial_eval.bundle.layout import runtime_file
from blindtrial_eval.bundle.reading import Bundle
from blindtrial_eval.bundle.report import Finding, Report
from blindtrial_eval.files.file_sets import MAX_ZIP_BYTES, files_of_zip
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.installer import BuildError
from blindtrial_eval.isolation.runtimes import build_runtime
from blindtrial_eval.spec.runtime_files import keep_files, user_cache
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.workers.sandboxes import check_sandbox

TRUST_ADVICE = "If you trust the bundle's code, pass --trust-code."


def can_replay(
    bundle: Bundle, report: Report, task: TaskSpec, trusted: bool, show: Callable[[str], None]
) -> bool:
    """If not, the report says why."""
    if task.runtime is None:
        return True
    if task.runtime.digest and (fault := _take_files(bundle, task.runtime.digest)):
        message = f"Task {task.name}: {fault}."
        report.faults.append(Finding(check="commitment", message=message, task=task.name))
        return False
    try:
        where = _where_code_runs(trusted)
        build_runtime(task.runtime, user_cache(), show)
    except (SandboxUnavailable, BuildError) as error:
        message = f"Task {task.name} was not replayed. {' '.join(str(error).split())}"
        report.unchecked.append(Finding(check="scores", message=message, task=task.name))
        return False
    report.notes.append(f"Task {task.name} brings code of its own, which was run {where}.")
    return True


def _where_code_runs(trusted: bool) -> str:
    try:
        check_sandbox()
    except SandboxUnavailable as error:
        if trusted:
            return "with no sandbox, as you asked"
        message = f"It brings code of its own, which needs a sandbox. {error} {TRUST_ADVICE}"
        raise SandboxUnavailable(message) from None
    return "in a sandbox"


def _take_files(bundle: Bundle, digest: str) -> str | None:
    """Copy them to the user's cache, or say what is wrong with them."""
    name = runtime_file(digest)
    # A zip inside a zip is slow to seek in.
    with bundle.open(name) as source, TemporaryFile() as copy:
        while copy.tell() <= MAX_ZIP_BYTES and (chunk := source.read(2**20)):
            copy.write(chunk)
        try:
            with files_of_zip(copy) as files:
                found = keep_files(files, user_cache())
        except InputError as error:
            return f"{name} has been altered: {str(error).rstrip('.')}"
    if found != digest:
        return f"{name} does not hold the files that the commitment binds"
    return None if bundle.is_as_listed(name) else f"{name} has been altered"
