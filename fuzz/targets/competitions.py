"""Competition files, and their tables of thetas."""

import json
import re
import tomllib
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.host import Host, InProcessHost
from fuzz.mutating import Target

EXAMPLES = Path(__file__).parents[2] / "examples"
_COMPETITIONS = ("car", "meta", "union", "helicopter-2009", "keepaway", "pole", "car-variants")
_SERVER_WITHOUT_MODULES = InProcessHost(())


def use_competition(written: object, host: Host = _SERVER_WITHOUT_MODULES) -> None:
    from blindtrial_eval.protocol.task import task_to_json
    from blindtrial_eval.spec.commitment import commitment
    from blindtrial_eval.spec.draws import Draw
    from blindtrial_eval.spec.limits import check_size
    from blindtrial_eval.spec.reading import load_competition, parse_competition

    spec, secret = parse_competition(written, host), bytes(32)
    check_size(spec, spec.test.lanes, scored=True)
    stored = json.dumps(spec.stored(), allow_nan=False, ensure_ascii=False).encode()
    try:
        again = load_competition(json.loads(stored), host)
    except InputError as error:
        raise AssertionError("a server could not load what it stored") from error
    assert commitment(again, secret) == commitment(spec, secret)
    for task in spec.tasks:
        thetas = Draw(spec, secret, "test").thetas(task, [0])
        json.dumps([thetas, task_to_json(spec.public_task(task))], allow_nan=False)


def competition_file(folder: Path) -> Target:
    from blindtrial_eval.spec.reading import read_structure

    path = folder / "input.toml"

    def read(data: bytes) -> None:
        path.write_bytes(data)
        use_competition(read_structure(path))

    files = ((EXAMPLES / f"{name}.toml").read_bytes() for name in _COMPETITIONS)
    return [re.sub(rb'(?ms)#[^\n]*|^description = """.*?"""', b"", file) for file in files], read


def competition_json(folder: Path) -> Target:
    def read(data: bytes) -> None:
        try:
            written = json.loads(data)
        except (ValueError, RecursionError):
            return  # the web framework's to refuse
        use_competition(written)

    files = [tomllib.loads((EXAMPLES / f"{name}.toml").read_text()) for name in _COMPETITIONS]
    car = {"name": "car", "domain": "mountain-car", "steps": 9, "probes": {"episodes": 1}}
    lake = {"name": "lake", "domain": "gym:FrozenLake-v1", "episodes": 1}
    far = {"name": "far", "info": "position", "episode": "max", "at_least": 0, "scale": [-1, 1]}
    tasks = [
        car | {"table": [{"Force": 0.001, "id": "a"}, {"observation_scale": [1, 2]}]},
        lake | {"theta": {"is_slippery": {"bernoulli": 0.5}}, "kwargs": {"desc": ["SF", "HG"]}},
        car | {"score": {"far": 1, "steps": -1}, "rank_by": ["far"], "metrics": [far], "levels": 2},
    ]
    grading = {"points": {"b": 40}, "targets": [{"points": 20, "reach": -9}], "late_days": 1}
    stages = {"test": {"opens": "2027-01-01T00:00Z", "closes": "2027-02-01T00:00Z"}}
    baselines = [{"name": "b", "agent": "sarsa", "params": {"alpha": 0.1}}]
    files += [
        {"slug": "a", "methodology": "open", "tasks": [task], "baselines": baselines, **stages}
        | {"series": "s", "grading": grading, "hosted": {"requirements": ["numpy>=2"]}}
        for task in tasks
    ]
    return [json.dumps(file, default=str).encode() for file in files], read


def theta_table(folder: Path) -> Target:
    from blindtrial_eval.spec.theta_table import read_table

    path = folder / "input.csv"

    def read(data: bytes) -> None:
        path.write_bytes(data)
        task = {"name": "car", "domain": "mountain-car", "episodes": 1, "table": read_table(path)}
        use_competition({"slug": "car", "methodology": "secret", "tasks": [task]})

    return [
        b'id,force,start,observation_scale\n1,0.001,fixed,2\n2,0.0012,Random,"[1, 2]"\n',
        b"Force;observation_shift[0];observation_shift[1];observation_invert\n0,001;1;2;yes\n",
    ], read
