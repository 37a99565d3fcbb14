"""What teams and organizers upload: agents, requirements and a runtime's files."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.mutating import Target

_AGENT = b"def helper(x): ...\nclass A:\n  def act(self, step): return helper(step)\nB = A\n"
_MANIFESTS = [
    b'agent = "a.py:A"\nseed = 3\n[params]\nalpha = 0.5\nsizes = [1, {a = "b"}]\n',
    b'command = ["./a.py", "--fast"]\n',
    b'agent = "a.py"\n',
]


def _uploader(folder: Path) -> Callable[[bytes], None]:
    from blindtrial_eval.hosted.submission.archive import inspect, unpack
    from blindtrial_eval.hosted.submission.manifest import read_manifest
    from blindtrial_eval.spec.hosted import HostedSpec

    path, limits = folder / "input.zip", HostedSpec(upload_mb=1, unpacked_mb=1)

    def upload(packed: bytes) -> None:
        path.write_bytes(packed)
        accepted = inspect(path, limits)
        with TemporaryDirectory() as unpacked:
            try:
                unpack(path, unpacked, limits)
                found = read_manifest(Path(unpacked))
            except ValueError as error:
                raise AssertionError("an accepted upload could not be played") from error
        assert found.as_toml() == accepted.as_toml()

    return upload


def _zipped(files: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def upload_zip(folder: Path) -> Target:
    files = {"top/a.py": _AGENT, "top/agent.toml": _MANIFESTS[0], "top/é/data": b"", "top/b/": b""}
    return [_zipped(files), _zipped({"a.py": _AGENT}, zipfile.ZIP_DEFLATED)], _uploader(folder)


def upload_files(folder: Path) -> Target:
    """An input is an agent.toml, a NUL and the agent's source."""
    upload = _uploader(folder)

    def read(data: bytes) -> None:
        manifest, _, source = data.partition(b"\0")
        upload(_zipped({"agent.toml": manifest, "a.py": source}))

    return [manifest + b"\0" + _AGENT for manifest in _MANIFESTS], read


def requirements(folder: Path) -> Target:
    """What is accepted goes into a file for uv, where each must be a line that names a package."""
    from importlib.metadata import distribution

    from blindtrial_eval.hosted.submission.requirements import parse_requirements, unmet
    from blindtrial_eval.spec.runtime import read_requirement

    installed = {name: distribution(name) for name in ("numpy", "httpx")}
    plain = re.compile(r"[a-z0-9][a-z0-9-]*(\[[a-z0-9,-]+\])?([<>=!~][\w.,*+<>=!~-]+)?")

    def read(data: bytes) -> None:
        lines = parse_requirements(data)
        for line in lines:
            assert plain.fullmatch(line), line
            assert read_requirement(line) == line, "a server could not load what it stored"
        unmet(lines, installed)

    frozen = "# Editable install (blindtrial==0.2.0)\r\n-e c:\\own\r\nnumpy~=2.1 # é\r\n"
    return [
        b"numpy\nhttpx[socks]>0.1rc1\nblindtrial @ file:///own",
        b"Highway_Env [b, a] (>= 1.8, < 2)",
        b"numpy==2.1.*,!=1!2.1.1.post1+cpu",
        frozen.encode("utf-8-sig"),
        frozen.encode("utf-16"),
    ], read


def runtime_files(folder: Path) -> Target:
    from blindtrial_eval.files.file_sets import files_of_zip, keep, unpack

    def read(data: bytes) -> None:
        with TemporaryDirectory(dir=folder) as store, files_of_zip(io.BytesIO(data)) as files:
            digest = keep(files, Path(store))
            with files_of_zip(Path(store, f"{digest}.zip")) as kept:
                assert unpack(kept, Path(store, "unpacked")) == digest

    files = {"lab.py": _AGENT, "maps/": b"", "maps/é.txt": b"1", "maps/.env": b""}
    return [_zipped(files), _zipped(files, zipfile.ZIP_DEFLATED)], read
