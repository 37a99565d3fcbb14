"""Inputs that once got past a parser's checks. `fuzz/run` looks for more."""

import io
import struct
import tracemalloc
import zipfile

import pytest
from gymnasium.spaces import Discrete

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.description import Description
from blindtrial_eval.bundle.reading import open_bundle
from blindtrial_eval.files.file_sets import files_of_zip
from blindtrial_eval.hosted.submission.archive import inspect
from blindtrial_eval.hosted.submission.manifest import parse_manifest
from blindtrial_eval.hosted.submission.requirements import parse_requirements
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import parse_competition, parse_toml
from blindtrial_server.settings import Settings
from blindtrial_server.store.backup.archive import restore
from blindtrial_server.web.competition_form import locate
from tests.support.cars import car

SETTING = {"name": "g", "kind": "keyword", "loose": False, "effect": "unknown"}
TOML_READERS = {
    "competition": lambda text: parse_competition(parse_toml(text)),
    "agent": lambda text: parse_manifest(text.encode()),
}


@pytest.mark.parametrize("read", TOML_READERS.values(), ids=TOML_READERS)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(f"slug = 0x{'f' * 4000}", "too many digits", id="hexadecimal"),
        pytest.param(f"seed = [0b{'1' * 15_000}]", "too many digits", id="binary"),
        pytest.param(f"seed = {'9' * 5000}", "too many digits", id="decimal"),
        pytest.param(f"{'a.' * 500}a = 1", "nest too deeply", id="key"),
        pytest.param(f"[{'a . ' * 500}a]", "nest too deeply", id="header"),
    ],
)
def test_toml_that_python_could_not_show_or_would_read_slowly_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "change",
    [
        {"baselines": [{"name": "b", "agent": "own:Agent", "params": {"word": "\ud800"}}]},
        car(domain="gym:FrozenLake-v1", theta={"desc": ["SF", "\ud800G"]}),
    ],
)
def test_text_that_could_not_be_stored_is_refused(change):
    with pytest.raises(SpecError, match="not Unicode"):
        parse_competition(car() | change)


@pytest.mark.parametrize("name", ["\u200d", "\u200c \u200d"])
def test_a_name_of_joiners_alone_is_not_visible(name):
    with pytest.raises(SpecError, match="expected visible text"):
        parse_competition(car() | {"baselines": [{"name": name, "agent": "random"}]})


@pytest.mark.parametrize("line", ["numpy_", "numpy_>=2", "numpy[dev_]"])
def test_a_requirement_that_could_not_be_read_again_as_stored_is_refused(line):
    with pytest.raises(InputError, match="expected a package's name"):
        parse_requirements(line.encode())


@pytest.mark.parametrize(
    "change", [{"frames_per_second": 10**400}, {"settings": [SETTING | {"real": 10**400}]}]
)
def test_a_workers_number_that_no_float_holds_is_refused(change):
    sound = Description(observation_space=Discrete(2), action_space=Discrete(2)).to_json()
    with pytest.raises(InputError, match="too large"):
        Description.from_json(sound | change)


def test_a_long_header_is_not_copied_for_each_key_below_it():
    text = f"[{'a' * 100_000}]\n" + "".join(f"key{i} = 1\n" for i in range(500))
    tracemalloc.start()
    try:
        assert locate(text, {"slug": "is missing"}) == {0: ["slug: is missing"]}
        assert tracemalloc.get_traced_memory()[1] < 20 * len(text)
    finally:
        tracemalloc.stop()


def zipped(about=b'{"format": 1, "database": "sqlite", "made_at": ""}', extra=b""):
    """Holds the file that each kind of zip is first asked for."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in ("bundle.json", "backup.json", "database", "admin-token", "é.py"):
            archive.writestr(entry := zipfile.ZipInfo(name), about)
            entry.extra = extra
            entry.flag_bits |= 0x800
    return packed.getvalue()


def with_field(packed, record, offset, field):
    """Overwrite the same field in every record of one kind."""
    first, *others = packed.split(record)
    changed = (part[: offset - 4] + field + part[offset - 4 + len(field) :] for part in others)
    return record.join([first, *changed])


INDEX, HEADER = b"PK\1\2", b"PK\3\4"
DAMAGED_ZIPS = {
    "name in the index": zipped().replace("é".encode(), b"\xff\xff"),
    "name in a header": with_field(with_field(zipped(), HEADER, 6, b"\0\x08"), HEADER, 30, b"\xff"),
    "offset": with_field(zipped(extra=struct.pack("<HHQ", 1, 8, 2**63)), INDEX, 42, b"\xff" * 4),
    "password": with_field(zipped(), INDEX, 8, b"\1"),
    "version": with_field(zipped(), INDEX, 6, b"\xff"),
}


def read_bundle(path):
    with open_bundle(path):
        pass


def read_backup(path):
    restore(Settings(home=path.with_name("home"), database_url=""), path)


def read_upload(path):
    inspect(path, HostedSpec())


@pytest.mark.parametrize("read", [read_bundle, read_backup, read_upload])
@pytest.mark.parametrize("packed", DAMAGED_ZIPS.values(), ids=DAMAGED_ZIPS)
def test_a_damaged_zip_is_refused_as_one(tmp_path, read, packed):
    (path := tmp_path / "given.zip").write_bytes(packed)
    with pytest.raises(InputError, match=r"not a whole|damaged|encrypted"):
        read(path)


def read_runtime_files(path):
    with files_of_zip(path):
        pass


@pytest.mark.parametrize("read", [read_bundle, read_backup, read_upload, read_runtime_files])
def test_a_zip_with_a_nameless_file_is_refused(tmp_path, read):
    (path := tmp_path / "given.zip").write_bytes(zipped().replace("é".encode(), b"\0\0"))
    with pytest.raises(InputError, match=r"has no name|not a whole backup|^'' "):
        read(path)


@pytest.mark.parametrize("about", [b"[", b"[]", b"{}", b'{"format": 1}'])
def test_a_backup_that_does_not_describe_itself_is_refused(tmp_path, about):
    (path := tmp_path / "given.zip").write_bytes(zipped(about))
    with pytest.raises(InputError, match="was not written by"):
        read_backup(path)
