"""What `[tasks.runtime]` accepts, and how its files are taken in."""

import io
import zipfile

import pytest

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.files import file_sets
from blindtrial_eval.files.file_sets import digest_of, files_in, files_of_zip
from blindtrial_eval.spec.reading import parse_competition, read_structure
from tests.support.hosting import write_files
from tests.support.runtimes import lab_competition
from tests.support.server import car_competition


def zipped(files, **attributes):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            for key, value in attributes.items():
                setattr(entry, key, value)
            archive.writestr(entry, content)
    return packed


@pytest.mark.parametrize("key", ["requirements", "pins"])
@pytest.mark.parametrize(
    "line",
    [
        *("sim @ file:///sim", "git+file:///sim", "./sim", "/sim", ".", "sim.tar.gz", "a-1.WHL"),
        *("-e .", "-r other", "--no-binary sim", "sim==1 --hash=a", "sim==1\n-e .", "sim==1 # a"),
        *("sim==1; os_name == 'posix'", "sim===any", "${HOME}", "", "sim=1", "a" * 201),
    ],
)
def test_only_names_extras_and_versions_are_accepted(key, line):
    task = {"domain": "gym:CartPole-v1", "runtime": {"requirements": ["sim"], key: [line]}}
    with pytest.raises(SpecError, match=rf"tasks\[0\].runtime.{key}\[0\]: expected a package's"):
        parse_competition(car_competition(task))


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (["../lab.py"], "inside the competition file's folder"),
        (["/lab.py"], "inside the competition file's folder"),
        (["."], "inside the competition file's folder"),
        (["*.py"], "no patterns"),
        (["maps\\depth.txt"], "write / between folders"),
        (["aux.py"], "every system"),
        (["maps/.env"], "hidden"),
        (["lob.py"], "there is no file or folder .*lob.py"),
        (["empty"], "holds no files"),
        (["linked"], "a link out of the folder"),
        (["circle"], "circle"),
        (["lab.py", "LAB.py"], "side by side"),
    ],
)
def test_a_bad_name_is_refused_at_its_place(tmp_path, names, fault):
    folder = write_files(tmp_path / "lab", {"LAB.py": "", "../lab.py": "", "circle/a": ""})
    for name in ("empty", "linked"):
        (folder / name).mkdir()
    (folder / "linked/out").symlink_to(tmp_path / "lab.py")
    (folder / "circle/circle").symlink_to(folder / "circle")
    with pytest.raises(SpecError, match=rf"tasks\[0\].runtime.files: .*{fault}"):
        read_structure(lab_competition(folder, {"files": names})[0])


@pytest.mark.parametrize("names", [["lab.toml"], ["maps"]])
def test_a_secret_competition_cannot_share_its_own_file_or_table(tmp_path, names):
    write_files(tmp_path, {"maps/thetas.csv": "gain\n1\n2\n3\n4\n"})
    task = {"theta": None, "table": "maps/thetas.csv"}
    with pytest.raises(SpecError, match="holds the hidden thetas"):
        read_structure(lab_competition(tmp_path, {"files": names, "share": True}, task)[0])
    assert read_structure(lab_competition(tmp_path, {"files": names}, task)[0])


def test_the_digest_follows_names_and_bytes_but_not_packing_or_clutter(tmp_path):
    def of_zip(files, **attributes):
        with files_of_zip(zipped(files, **attributes)) as found:
            return digest_of(found)

    folder = write_files(tmp_path, {"a/b.py": "1", "a/__pycache__/b.pyc": "", "c": "2"})
    digest = digest_of(files_in(folder, ["c", "a"]))
    assert digest == of_zip({"c": "2", "a/": "", "a/b.py": "1", "__MACOSX/c": ""})
    assert digest == of_zip({"a/b.py": "1", "c": "2"}, compress_type=zipfile.ZIP_DEFLATED)
    assert digest not in (of_zip({"a/b.py": "1", "c": "3"}), of_zip({"a/b.py": "1", "d": "2"}))


@pytest.mark.parametrize(
    ("packed", "fault"),
    [
        (zipped({"../a": ""}), "inside"),
        (zipped({"a": "", "a/b": ""}), "side by side"),
        (zipped({"a": "b"}, external_attr=0o120777 << 16), "is a link"),
        (zipped({"a": "b"}, compress_type=zipfile.ZIP_BZIP2), "Deflate"),
        (zipped(dict.fromkeys("abcd", "")), "more than 3 files"),
        (zipped({"a": "1" * 60, "b": "1" * 60}), "which is the limit"),
        (io.BytesIO(zipped({"a": "whole"}).getvalue().replace(b"whole", b"holed")), "whole zip"),
        (io.BytesIO(b"text"), "whole zip"),
    ],
)
def test_a_bad_zip_is_refused(packed, fault, monkeypatch):
    monkeypatch.setattr(file_sets, "MAX_FILES", 3)
    monkeypatch.setattr(file_sets, "MAX_BYTES", 100)
    with pytest.raises(InputError, match=fault), files_of_zip(packed) as files:
        digest_of(files)
