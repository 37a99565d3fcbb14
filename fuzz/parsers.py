"""The parsers as targets. Each gives its seeds, and a function that may raise only `InputError`.

A target imports the product itself, so that Atheris can watch it. What a parser accepts is then
used as the product would use it: a fault often shows only there.
"""

import gzip
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

Target = tuple[list[bytes], Callable[[bytes], object]]

EXAMPLES = Path(__file__).parent.parent / "examples"
_COMPETITIONS = ("car", "meta", "union", "helicopter-2009", "keepaway", "pole", "car-variants")


def frames(folder: Path) -> Target:
    """The first byte picks the kind of message and of space."""
    import numpy as np
    from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Text, Tuple

    from blindtrial_envs.spaces import (
        action_layout,
        info_layout,
        observation_layout,
        space_from_json,
    )
    from blindtrial_envs.step import Step
    from blindtrial_eval.protocol import action_log
    from blindtrial_eval.protocol import frames as codec
    from blindtrial_server.remote.messages import read_json
    from blindtrial_server.remote.numbering import canonical

    arm = Tuple([Discrete(3, start=5), Box(-1, 1, (2,), np.float64), MultiBinary(2)])
    nested = Dict(arm=arm, eye=Box(0, 255, (40, 40), np.uint8), say=Text(4))
    spaces, lanes = [Discrete(3), Box(-1, 1, (2,), np.float32), nested], 3
    info = info_layout(Dict(speed=Box(-1, 1, ()), note=Text(4)))

    def read(data: bytes) -> None:
        (kind, which), body = divmod(sum(data[:1]) % 15, 3), data[1:]
        layout = action_layout(spaces[which])
        if kind == 2:
            seen = observation_layout(spaces[which])
            step = codec.decode_reply(body, seen, info if which == 2 else None).step
            seen.for_batch(step.observations)
            if step.info is not None:
                info.for_batch(step.info)
        elif kind == 4:
            with suppress(json.JSONDecodeError, UnicodeError, RecursionError):
                observation_layout(space_from_json(json.loads(body))).to_json()
        elif kind == 3:
            for frame in action_log.read_frames(io.BytesIO(body)):
                codec.decode_request(frame, layout, lanes)
        else:
            request = codec.decode_request(body, layout, lanes) if kind else read_json(body)
            frame = codec.encode_request(canonical(request, layout, lanes))
            again = canonical(codec.decode_request(frame, layout, lanes), layout, lanes)
            assert codec.encode_request(again) == frame, "a resent step would have another digest"

    whole = codec.encode_request(codec.Request(1, np.array([0, 1, 2], "<i4"), [2]))
    step = Step(np.ones((lanes, 2), "<f4"), np.ones(lanes), np.zeros(lanes, np.uint8))
    layout = action_layout(nested)
    members = layout.blank(lanes)
    full = Step(
        members, step.rewards, step.flags, info=info.sample(np.random.default_rng(0), lanes)
    )
    return [
        b'\0{"seq": 1, "actions": [0, 1, 2], "forfeits": [1]}',
        b'\1{"seq": 1, "actions": [[0, 0.5], [1, 1], [0, -2]]}',
        b"\2" + json.dumps({"seq": 1, "actions": layout.for_json(members)}).encode(),
        b"\3" + whole,
        b"\4" + codec.encode_request(codec.Request(7, np.ones((lanes, 2), "<f4"))),
        b"\5" + codec.encode_request(codec.Request(7, members), codec.FULL),
        b"\7" + codec.encode_reply(codec.Reply(1, 0, 0.5, step), codec.FLAT),
        b"\x08" + codec.encode_reply(codec.Reply(1, 0, 0.5, full)),
        b"\x09" + action_log.pack_frames([whole, whole]),
        b"\x0c" + json.dumps(layout.to_json()).encode(),
    ], read


def _competition_user() -> Callable[[object], None]:
    from blindtrial_envs.errors import InputError
    from blindtrial_envs.gym.host import InProcessHost
    from blindtrial_eval.protocol.task import task_to_json
    from blindtrial_eval.spec.commitment import commitment
    from blindtrial_eval.spec.draws import Draw
    from blindtrial_eval.spec.limits import check_size
    from blindtrial_eval.spec.reading import load_competition, parse_competition

    def use(written: object) -> None:
        spec, secret = parse_competition(written, InProcessHost(())), bytes(32)
        check_size(spec, spec.test.lanes, scored=True)
        stored = json.dumps(spec.stored(), allow_nan=False, ensure_ascii=False).encode()
        try:
            again = load_competition(json.loads(stored), InProcessHost(()))
        except InputError as error:
            raise AssertionError("a server could not load what it stored") from error
        assert commitment(again, secret) == commitment(spec, secret)
        for task in spec.tasks:
            thetas = Draw(spec, secret, "test").thetas(task, [0])
            json.dumps([thetas, task_to_json(spec.public_task(task))], allow_nan=False)

    return use


def competition_file(folder: Path) -> Target:
    from blindtrial_eval.spec.reading import read_structure

    use, path = _competition_user(), folder / "input.toml"

    def read(data: bytes) -> None:
        path.write_bytes(data)
        use(read_structure(path))

    files = ((EXAMPLES / f"{name}.toml").read_bytes() for name in _COMPETITIONS)
    return [re.sub(rb'(?ms)#[^\n]*|^description = """.*?"""', b"", file) for file in files], read


def competition_json(folder: Path) -> Target:
    use = _competition_user()

    def read(data: bytes) -> None:
        try:
            written = json.loads(data)
        except (ValueError, RecursionError):
            return  # the web framework's to refuse
        use(written)

    files = [tomllib.loads((EXAMPLES / f"{name}.toml").read_text()) for name in _COMPETITIONS]
    car = {"name": "car", "domain": "mountain-car", "steps": 9, "probes": {"episodes": 1}}
    lake = {"name": "lake", "domain": "gym:FrozenLake-v1", "episodes": 1}
    tasks = [
        car | {"table": [{"Force": 0.001, "id": "a"}, {"observation_scale": [1, 2]}]},
        lake | {"theta": {"map_name": {"choice": ["4x4"]}, "desc": ["SF", "HG"]}},
    ]
    stages = {"test": {"opens": "2027-01-01T00:00Z", "closes": "2027-02-01T00:00Z"}}
    baselines = [{"name": "b", "agent": "sarsa", "params": {"alpha": 0.1}}]
    files += [
        {"slug": "a", "methodology": "open", "tasks": [task], "baselines": baselines, **stages}
        for task in tasks
    ]
    return [json.dumps(file, default=str).encode() for file in files], read


def theta_table(folder: Path) -> Target:
    from blindtrial_eval.spec.theta_table import read_table

    use, path = _competition_user(), folder / "input.csv"

    def read(data: bytes) -> None:
        path.write_bytes(data)
        task = {"name": "car", "domain": "mountain-car", "episodes": 1, "table": read_table(path)}
        use({"slug": "car", "methodology": "secret", "tasks": [task]})

    return [
        b'id,force,start,observation_scale\n1,0.001,fixed,2\n2,0.0012,Random,"[1, 2]"\n',
        b"Force;observation_shift[0];observation_shift[1];observation_invert\n0,001;1;2;yes\n",
    ], read


def score_table(folder: Path) -> Target:
    """The first byte's bits are the options."""
    from blindtrial._local.compare import compare, compare_curves
    from blindtrial_eval.reports import documents

    path = folder / "input.csv"

    def read(data: bytes) -> None:
        bits = [bool(sum(data[:1]) >> bit & 1) for bit in range(5)]
        path.write_bytes(data[1:])
        options = {"unmatched": bits[0], "blanks_fail": bits[1]}
        options["group"] = "lane" if bits[2] else None
        if bits[3]:
            result = compare_curves(path, checkpoint="step", threshold=2, **options)
            report = documents.curves_report(result)
        else:
            result = compare(path, by="mean" if bits[4] else "copeland", **options)
            report = documents.ranking_report(result)
        json.dumps(result, allow_nan=False)
        documents.markdown(report), documents.latex(report)

    nested = "".join(f"t,{i // 4},{i // 2 % 2},{'ab'[i % 2]},{i % 5}\n" for i in range(12))
    curves = "".join(f"{'ab'[i % 2]},{i // 2 % 2},{i // 4},{i % 5}\n" for i in range(12))
    return [
        b"\x00trial,a,b,Notes\n1,1.5,2,x\n2,failed,3,\n3,4,4,\n",
        "\x10Results\n\nGame;a;a std;b\npong;1,5;0,1;2 ± 1\nqbert;1.200,5;3;7\n".encode(),
        b"\x02| env | a | b |\n|--|--|--|\n| x | **3** | 2 |\n| y | - | 1 |\n",
        b"\x00   a  b\n0  1  2\n1  3  4\n",
        b"\x01agent\tscore\na\t1\na\t2\nb\t3\nb\t5\n",
        f"\x04task,lane,trial,agent,score\n{nested}".encode(),
        f"\x08agent,seed,step,score\n{curves}".encode(),
        f"\x09agent,seed,step,score\n{curves}".encode(),
    ], read


def training_log(folder: Path) -> Target:
    """The first byte picks the kind of file, which two agents have for each of two runs."""
    import numpy as np

    from blindtrial._local.compare import compare, compare_curves
    from blindtrial_eval.tables.logs.events import checksum

    names = "monitor.csv", "progress.csv", "evaluations.npz", "events.out.tfevents.1", "run.xlsx"

    def record(event: bytes) -> bytes:
        parts = len(event).to_bytes(8, "little"), event
        return b"".join(part + checksum(part) for part in parts)

    def read(data: bytes) -> None:
        kind, content = sum(data[:1]) % len(names), data[1:]
        if "tfevents" in names[kind]:  # A changed byte would get no further than its checksum.
            content = record(content)
        for run in "a/1", "a/2", "b/1", "b/2":
            (folder / str(kind) / run).mkdir(parents=True, exist_ok=True)
            (folder / str(kind) / run / names[kind]).write_bytes(content)
        agents = [folder / str(kind) / agent for agent in "ab"]
        json.dumps([compare(agents), compare_curves(agents)], allow_nan=False)

    np.savez(arrays := io.BytesIO(), timesteps=[10, 20], results=[[1, 2], [3, 4.5]])
    chart = "Step,s1 - r,s1 - r__MIN,s1 - r__MAX,s2 - r,s2 - r__MIN,s2 - r__MAX\n1,2,2,2,3,3,3\n"
    return [
        b'\x00#{"t_start": 1.5, "env_id": "Pong-v4"}\nr,l,t\n1.5,10,0.1\n2,30,0.4\n',
        b"\x01time/total_timesteps,rollout/ep_rew_mean,train/loss\n8,nan,\n16,2.5,1\n24,,3\n",
        b"\x01Wall time,Step,Value\n1.5,8,1\n2.5,16,2\n",
        b"\x01" + chart.encode(),
        b"\x02" + arrays.getvalue(),
        b"\x03\x10\x07\x2a\x0a\x0a\x08\x0a\x01r\x15\x00\x00\x20\x40",
        b"\x04" + _workbook(),
    ], read


def _workbook() -> bytes:
    from openpyxl import Workbook

    book, saved = Workbook(), io.BytesIO()
    for row in ["step", "reward"], [1, 2.5], [2, 3]:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def roster(folder: Path) -> Target:
    from blindtrial_eval.files.sheets import parse_sheet
    from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of

    def read(data: bytes) -> None:
        roster_of(parse_sheet(data.decode(errors="replace"), expect=ROSTER_COLUMNS))

    return [
        b'student_id,team\n007,Owls\n008,"Owls, too"\n',
        "\ufeffClass list;2027\n# autumn\nName;Student ID;Group\nZoë;a1;'=1\n".encode(),
        b"team\tid\nOwls\t1\nteam\tid\nLarks\t2\n",
        b'id team\n1 "Night owls"\n2 Larks\n',
    ], read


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
    """What is accepted goes into a file for uv, where it must be one line that names a package."""
    from blindtrial_envs.errors import InputError
    from blindtrial_eval.spec.runtime import read_requirement

    def read(data: bytes) -> None:
        try:
            line = read_requirement(data.decode(errors="replace"))
        except ValueError as error:  # pydantic makes this a fault at its place
            raise InputError(str(error)) from None
        assert re.fullmatch(r"[a-z0-9][a-z0-9-]*(\[[a-z0-9,-]+\])?([<>=!~][\w.,*+<>=!~-]+)?", line)

    return [b"numpy", b"Highway_Env [b, a] (>= 1.8, < 2)", b"torch==2.1.*,!=2.1.1+cpu"], read


def runtime_files(folder: Path) -> Target:
    from blindtrial_eval.files.file_sets import files_of_zip, keep, unpack

    def read(data: bytes) -> None:
        with TemporaryDirectory(dir=folder) as store, files_of_zip(io.BytesIO(data)) as files:
            digest = keep(files, Path(store))
            with files_of_zip(Path(store, f"{digest}.zip")) as kept:
                assert unpack(kept, Path(store, "unpacked")) == digest

    files = {"lab.py": _AGENT, "maps/": b"", "maps/é.txt": b"1", "maps/.env": b""}
    return [_zipped(files), _zipped(files, zipfile.ZIP_DEFLATED)], read


def worker_replies(folder: Path) -> Target:
    """The first byte picks the request that an environment's worker is answering."""
    import numpy as np

    from blindtrial_envs.gym.description import Description, describe
    from blindtrial_envs.gym.environments import Layouts
    from blindtrial_envs.gym.recipe import Recipe
    from blindtrial_eval.workers import wire

    recipe = Recipe("gym:Taxi-v4")

    def read(data: bytes) -> None:
        kind, reply = sum(data[:1]) % 4, data[1:]
        if kind == 0:
            assert set(wire.read_faults(reply, 3)) <= {0, 1, 2}
        elif kind == 1:
            assert wire.read_picture(reply).shape[2] == 3
        elif kind == 2:
            description = Description.from_json(wire.read_json(reply))
            json.dumps(description.to_json(), allow_nan=False)
            wire.board_bytes(Layouts.of(recipe, description), 3)
        else:
            with suppress(EOFError):
                wire.read_message(io.BytesIO(reply), wire.MAX_REPLY_BYTES)

    return [
        b"\0" + wire.write_json([[1, "IndexError('a slip')"]]),
        b"\1" + wire.write_picture(np.ones((2, 3, 3), np.uint8)),
        b"\2" + wire.write_json(describe(recipe, {}).to_json()),
        b"\3" + wire.framed(wire.write_json([])),
    ], read


TARGETS = {
    target.__name__.replace("_", "-"): target
    for target in (
        *(frames, competition_file, competition_json, theta_table, score_table, roster),
        training_log,
        *(bundle_zip, bundle_files, upload_zip, upload_files, requirements, runtime_files),
        worker_replies,
    )
}
