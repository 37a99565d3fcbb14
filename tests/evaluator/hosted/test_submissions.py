"""Packing, inspecting and unpacking."""

import io
import os
import random
import re
import stat
import warnings
import zipfile

import pytest

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.hosted.submission.agent_search import guess_agent
from blindtrial_eval.hosted.submission.archive import inspect, unpack
from blindtrial_eval.hosted.submission.manifest import read_manifest
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import read_competition
from tests.support.cars import car
from tests.support.hosting import write_files

PUSH = "def push(observation): return 2\n"
FILES = {"agent.toml": 'agent = "a.py:push"\nseed = 3\n', "a.py": PUSH, "data/w.txt": "1"}
SMALL = HostedSpec(upload_mb=1, unpacked_mb=2)


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            archive.writestr(name, content)
    return data.getvalue()


def saved(folder, data):
    (folder / "upload.zip").write_bytes(data)
    return folder / "upload.zip"


def names(packed):
    return zipfile.ZipFile(io.BytesIO(packed)).namelist()


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def under(top, files=FILES):
    return {top + name: content for name, content in files.items()}


@pytest.mark.parametrize(
    "layout",
    [
        FILES,
        under("./"),
        under("top/") | {"top/": "", "top/data/": ""},
        under("top/inner/"),
        under("é/"),
        under("top/") | {"__MACOSX/top/._a.py": "", "top/._a.py": "", ".DS_Store": ""},
        {name.replace("/", "\\"): content for name, content in under("top/").items()},
        FILES | {"env/pyvenv.cfg": "", link("env/bin/python"): "python3", ".git/HEAD": ""},
        FILES | {"agent.toml": '\ufeff# Mine\r\n\r\nseed = 3.0\r\nagent = " .\\\\a.py "\r\n'},
    ],
)
def test_a_zip_as_people_make_it_is_the_same_submission(layout, tmp_path):
    upload = saved(tmp_path, zipped(layout))
    assert pack(upload) == pack(write_files(tmp_path / "source", FILES))
    assert (
        inspect(upload, SMALL)
        == unpack(upload, tmp_path / "out", SMALL)
        == read_manifest(tmp_path / "out")
    )
    found = {str(p.relative_to(tmp_path / "out")) for p in (tmp_path / "out").rglob("*.*")}
    assert found == set(FILES)


def test_packing_leaves_out_clutter_and_dates_and_runs_nothing(tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')\n{PUSH}"
    clutter = [".git/HEAD", "env/pyvenv.cfg", "env/x.py", "__pycache__/a.pyc", "c/conda-meta/h"]
    folder = write_files(tmp_path / "source", {"a.py": source} | dict.fromkeys(clutter, ""))
    packed = pack(folder)
    os.utime(folder / "a.py", (0, 0))
    assert packed == pack(folder) == pack(folder / "a.py") == pack(f"{folder}/a.py:push")
    assert names(packed) == ["a.py", "agent.toml"]
    assert inspect(saved(tmp_path, packed), SMALL).agent == "a.py:push"
    assert not (tmp_path / "ran").exists()


def test_anyone_can_read_what_is_unpacked_and_run_its_program(tmp_path):
    upload = saved(tmp_path, zipped({"agent.toml": 'command = ["bin/go"]', "bin/go": ""}))
    umask = os.umask(0o077)
    try:
        assert unpack(upload, tmp_path / "out", SMALL).command == ["./bin/go"]
    finally:
        os.umask(umask)
    paths = ["out", "out/bin", "out/bin/go", "out/agent.toml"]
    assert [stat.S_IMODE((tmp_path / p).stat().st_mode) for p in paths] == [0o755] * 3 + [0o644]


REFUSED = {
    "'../x' lies outside": FILES | {"../x": ""},
    "'a/../../x' lies outside": FILES | {"a/../../x": ""},
    "'/x' lies outside": FILES | {"/x": ""},
    "'..\\\\x' lies outside": FILES | {"..\\x": ""},
    "'C:/x' lies outside": FILES | {"C:/x": ""},
    "'weights' is a link": FILES | {link("weights"): "elsewhere"},
    "'a.py' clashes": [*FILES.items(), ("a.py", "")],
    "'a.py/b' clashes": FILES | {"a.py/b": ""},
    "'data' clashes": FILES | {"data": ""},
    "'big' alone takes 3.0 MiB": FILES | {"big": bytes(3 * 2**20)},
    "larger than 1 MiB": FILES | {"noise": random.Random(0).randbytes(2**20)},
    "more than 10,000 files": FILES | {f"{n}/" + "a/" * 30 + "a": "" for n in range(400)},
    "32 folders deep": FILES | {"a/" * 40 + "a": ""},
    "larger than 64 KiB": FILES | {"agent.toml": f'agent = "random"\nparams.a = {[0] * 15_000}'},
    "is too long": FILES | {"é" * 128: ""},
    "'a\\x1b[2J' cannot be a file's name": FILES | {"a\x1b[2J": ""},
    "is empty": {"__MACOSX/._a": ""},
    "needs an agent.toml": {"a.py": PUSH, "b.py": PUSH},
    "'Agent.toml.txt' must be named agent.toml": {"a.py": PUSH, "Agent.toml.txt": ""},
    "'top/agent.toml' must be named": under("top/") | {"README": ""},
    "must be a file": {"a.py": PUSH, "agent.toml/x": ""},
    "did you mean 'a.py'?": FILES | {"agent.toml": 'agent = "A.py:push"'},
    "not in the submission": FILES | {"agent.toml": 'agent = "../a.py:push"'},
    "as file.py:Name": FILES | {"agent.toml": 'agent = "a.py:push()"'},
    "did you mean 'params'?": FILES | {"agent.toml": 'agent = "random"\n[param]'},
    "give either": FILES | {"agent.toml": 'agent = "random"\ncommand = ["a"]'},
    "a list of words": FILES | {"agent.toml": 'command = "node a.js"'},
    "control character": FILES | {"agent.toml": 'command = ["a\\u0000"]'},
    "seed: expected": FILES | {"agent.toml": 'agent = "random"\nseed = -1'},
    "params.day": FILES | {"agent.toml": 'agent = "random"\nparams.day = 2027-01-01'},
    "not valid TOML": FILES | {"agent.toml": "agent = a.py"},
    "not UTF-8": FILES | {"agent.toml": 'agent = "random"'.encode("utf-16")},
    "nest too deeply": FILES | {"agent.toml": "params.a = " + "[" * 5000},
    "keys or brackets": FILES | {"agent.toml": 'agent = "random"\nparams' + ".a" * 20_000 + "=1"},
    "too many digits": FILES | {"agent.toml": 'agent = "random"\nparams.a = 0x' + "f" * 9000},
    "a.py, line 1 is not valid Python": {"a.py": "def push(:"},
    "a.py cannot be read as Python": {"a.py": "-" * 100_000 + "1"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_submission_is_refused_by_name_and_writes_nothing(message, tmp_path):
    upload = saved(tmp_path, zipped(REFUSED[message]))
    for attempt in (
        lambda: inspect(upload, SMALL),
        lambda: unpack(upload, tmp_path / "deep" / "out", SMALL),
        lambda: pack(upload, SMALL),
    ):
        with pytest.raises(InputError, match=re.escape(message)):
            attempt()
    assert list(tmp_path.iterdir()) == [upload]


def test_a_zip_that_lies_about_a_size_or_cannot_be_unpacked_in_bounds_is_refused(tmp_path):
    data = zipped(FILES | {"big": bytes(3 * 2**20)})
    lying = data.replace((3 * 2**20).to_bytes(4, "little"), (10).to_bytes(4, "little"))
    with pytest.raises(InputError, match="'big' is damaged"):
        inspect(saved(tmp_path, lying), SMALL)
    packed_size = zipfile.ZipFile(io.BytesIO(data)).getinfo("big").compress_size
    overlapping = data.replace(packed_size.to_bytes(4, "little"), len(data).to_bytes(4, "little"))
    with pytest.raises(InputError, match="overlap"):
        inspect(saved(tmp_path, overlapping), SMALL)
    with pytest.raises(InputError, match="use Deflate"):
        inspect(saved(tmp_path, zipped(FILES, zipfile.ZIP_BZIP2)), SMALL)
    index = zipped({f"{n}{'a' * 60_000}": "" for n in range(150)})
    with pytest.raises(InputError, match="more than 10,000 files"):
        inspect(saved(tmp_path, index), HostedSpec())


def test_a_damaged_zip_is_read_or_refused_but_never_crashes(tmp_path):
    rng, whole = random.Random(0), pack(write_files(tmp_path / "source", FILES))
    for _ in range(1000):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        try:
            assert inspect(saved(tmp_path, data), SMALL).agent == "a.py:push"
        except InputError as error:
            assert str(error)


def test_packing_refuses_links_and_what_is_no_submission(tmp_path):
    write_files(tmp_path, FILES)
    (tmp_path / "weights").symlink_to(tmp_path / "a.py")
    for path, message in (
        (tmp_path, "'weights' is a link"),
        (tmp_path / "data/w.txt", "none of them"),
        (tmp_path / "b.py", "There is no file"),
    ):
        with pytest.raises(InputError, match=message):
            pack(path)


LANE = "class Mine:\n def start(s, o): ...\n def step(s, r, o): return scale(o)\n"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def scale(o): ...\n" + LANE + "def main(): evaluate('car.toml', Mine)", "Mine"),
        (LANE + "class Better(Mine): ...\ndef unused(x): ...", "Better"),
        ("class Net:\n def act(s, o): ...\ndef train(env, seed): Net()", "train"),
        ("from blindtrial.agents import Sarsa\nclass Tuned(Sarsa): ...", "Tuned"),
        ("class Net(nn.Module): ...\nnet = Net()\ndef policy(o): return net(o)", "policy"),
        ("def _hidden(x): ...\ndef both(a, b): ...\ndef policy(o, gain=2): '\\d'", "policy"),
        ("def policy(o, gain): ...", "policy"),
    ],
)
def test_a_files_one_agent_is_told_from_its_helpers(source, name):
    assert guess_agent("a.py", source.encode()) == f"a.py:{name}"


def test_a_file_with_two_agents_or_none_asks_for_a_name():
    with pytest.raises(InputError, match=r"Which of left, right.*agent\.toml"):
        guess_agent("a.py", b"def left(o): ...\ndef right(o): ...")
    with pytest.raises(InputError, match="defines no agent"):
        guess_agent("a.py", b"x = 1")


def test_hosted_limits_are_part_of_the_competition():
    competition = read_competition(car() | {"hosted": {"cpu_seconds": 2}})
    assert read_competition(competition.stored()).hosted.backstop_seconds == 80
    with pytest.raises(SpecError, match=r"hosted\.memory: unknown key; did you mean 'memory_mb'"):
        read_competition(car() | {"hosted": {"memory": 512}})
