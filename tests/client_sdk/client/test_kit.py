import runpy
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from gymnasium import spaces

import blindtrial
from blindtrial._client.kit import adapters
from tests.support.commands import blindtrial as command
from tests.support.hosting import write_files
from tests.support.runtimes import MARK, lab_competition
from tests.support.server import car_competition

ODD = spaces.Dict(
    move=spaces.Discrete(3, start=-1),
    more=spaces.Tuple([spaces.MultiBinary((2, 2)), spaces.MultiDiscrete([2, 3], start=[1, -5])]),
    say=spaces.Text(5),
    whole=spaces.Box(0, 9, (2,), np.int16),
    free=spaces.Box(-np.inf, 0, ()),
    view=spaces.Box(0, 255, (36, 36, 3), np.uint8),
)


def texts(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_a_kit_plays_at_once_and_never_replaces_a_teams_work(server, tmp_path):
    team = server.team(server.create())
    command("fetch", team.slug, "--kit", tmp_path, env=server.env(team.token))
    written = texts(tmp_path)
    assert f"blindtrial run {team.slug} agent --stage validation" in written
    assert server.url in written
    assert not any(secret in written for secret in (team.token, "0.00081234"))
    played = blindtrial.evaluate(tmp_path / f"{team.slug}.toml", tmp_path / "agent")
    assert played.failures == {"car": {}}

    (tmp_path / "train.py").write_text("mine")
    assert "BLINDTRIAL_TOKEN=" not in (tmp_path / "README.md").read_text()  # no placeholder
    (tmp_path / "README.md").unlink()
    with blindtrial.Client(server.url, team.token) as client:
        again = client.fetch(team.slug, kit=tmp_path, force=True)
    assert (tmp_path / "train.py").read_text() == "mine"
    assert again["kit"] == [str(tmp_path / "README.md")]


def test_shared_files_keep_clear_of_the_kits_own(server, tmp_path, hosting):
    write_files(tmp_path, {"train.py": "theirs"})
    runtime = {"files": ["lab.py", "maps", "train.py"], "share": True}
    file, slug = lab_competition(tmp_path, runtime)
    with blindtrial.Client(server.url, server.admin_token) as organizer:
        organizer.create(file)
        fetched = organizer.fetch(slug, kit=(kit := tmp_path / "kit"))
    assert (kit / "competition/train.py").read_text() == "theirs"
    assert f'KIT / "competition/{slug}.toml"' in (kit / "train.py").read_text()
    assert blindtrial.evaluate(fetched["path"], kit / "agent").failures == {"tide": {}}


def train(kit, monkeypatch):
    """As `python train.py` would, which knows no `agent` that another test has imported."""
    path = [folder for folder in sys.path if not Path(folder, "agent.py").exists()]
    monkeypatch.setattr("sys.path", [str(kit), *path])
    for name in [name for name in sys.modules if name.partition(".")[0] == "agent"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr("sys.argv", ["train.py", "--steps=8"])
    runpy.run_path(str(kit / "train.py"), run_name="__main__")


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")  # it trains on one lane
@pytest.mark.pinned
def test_a_kit_for_a_hidden_environment_trains_each_task_on_the_server(
    server, tmp_path, hosting, monkeypatch
):
    file, slug = lab_competition(tmp_path)
    cards = {"name": "cards", "domain": "gym:Blackjack-v1", "episodes": 2, "max_episode_steps": 9}
    tide = {"name": "tide", "domain": "gym:lab:Tide-v0", "episodes": 2}
    tide["runtime"] = {"files": ["lab.py", "maps"]}
    competition = car_competition(slug=slug, tasks=[tide, cards], practice={"thetas": 1})
    file.write_text(tomli_w.dumps(competition))
    with blindtrial.Client(server.url, server.admin_token) as organizer:
        organizer.create(file)
        organizer.fetch(slug, kit=(kit := tmp_path / "kit"))
    assert MARK not in texts(kit) and server.admin_token not in texts(kit)

    team = server.team(slug)
    script = (kit / "train.py").read_text().replace("LANES = 8", "LANES = 1")
    (kit / "train.py").write_text(script)
    monkeypatch.setenv("BLINDTRIAL_TOKEN", team.token)
    train(kit, monkeypatch)
    assert {path.stem for path in (kit / "agent/models").iterdir()} == {"tide", "cards"}
    assert team.run(kit / "agent", "practice").failures == {"tide": {}, "cards": {}}


@pytest.mark.pinned
def test_a_hidden_bound_on_actions_is_the_tuning_sets_in_training(server, tmp_path, monkeypatch):
    swing = {"name": "swing", "domain": "gym:Pendulum-v1", "episodes": 1, "max_episode_steps": 5}
    swing["theta"] = {"max_torque": {"uniform": [3.0, 6.0]}}
    team = server.team(server.create(car_competition(tasks=[swing], practice={"thetas": 2})))
    with blindtrial.Client(server.url, team.token) as client:
        fetched = client.fetch(team.slug, kit=tmp_path)
    widest = np.float32(max(row["max_torque"] for row in fetched["file"]["tasks"][0]["table"]))
    for source, where in (
        (fetched["path"], {}),
        (team.slug, {"url": server.url, "token": team.token}),
    ):
        with closing(blindtrial.make_sb3_vec(source, **where)) as envs:
            assert envs.action_space == spaces.Box(-widest, widest, (1,))

    train(tmp_path, monkeypatch)
    assert blindtrial.evaluate(fetched["path"], tmp_path / "agent").failures == {"swing": {}}


@pytest.mark.parametrize("fill", [-1.0, 0.3, 1.0])
def test_any_space_is_adapted_to_a_network(fill):
    seen = adapters.to_network(ODD, ODD.sample())
    assert {key: value.shape for key, value in seen.items()} == {
        "picture0": (36, 36, 3),
        "numbers": (3 + 4 + 5 + 64 + 2 + 1,),
    }
    assert adapters.from_network(ODD, np.full(spaces.flatdim(ODD), fill)) in ODD
