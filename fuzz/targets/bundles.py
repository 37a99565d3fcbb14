"""A result's bundle, as `verify` reads it."""

import gzip
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.mutating import Target


def _verifier() -> tuple[bytes, Callable[[Path], object]]:
    """A real server's bundle, and what checks one."""
    from blindtrial_envs.errors import InputError
    from blindtrial_eval.bundle.verifying import verify
    from fuzz.world import finished_competition
    from tests.support.server import serving

    def no_agent(baseline: object) -> None:
        raise InputError("Baselines are not played here.")

    with TemporaryDirectory() as home, serving(Path(home), workers=0) as host:
        slug = finished_competition(host).slug
        packed = host.admin.get(f"/competitions/{slug}/exports/bundle.zip").content
    return packed, lambda path: verify(path, no_agent)


def bundle_zip(folder: Path) -> Target:
    (packed, verify), path = _verifier(), folder / "input.zip"

    def read(data: bytes) -> None:
        path.write_bytes(data)
        verify(path)

    return [packed], read


def bundle_files(folder: Path) -> Target:
    """An input is a file's name, a NUL and its content, in a bundle that is otherwise whole."""
    (packed, verify), unpacked = _verifier(), folder / "input"
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        archive.extractall(unpacked)
        files = {name.encode(): archive.read(name) for name in archive.namelist()}

    def read(data: bytes) -> None:
        name, _, content = data.partition(b"\0")
        if name in files:
            path = unpacked / name.decode()
            path.write_bytes(gzip.compress(content) if name.endswith(b".gz") else content)
            try:
                verify(unpacked)
            finally:
                path.write_bytes(files[name])

    return [
        name + b"\0" + (gzip.decompress(content) if name.endswith(b".gz") else content)
        for name, content in files.items()
    ], read
