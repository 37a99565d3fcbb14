import hashlib
import json
import shutil
import sys
import zipfile

import pytest
from sqlalchemy import select

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.errors import InputError
from blindtrial_eval.bundle.signing import sign
from blindtrial_eval.protocol.action_log import pack_frames, read_frames
from blindtrial_server.store.tables import CompetitionRow, RunRow
from tests.support.agents import PushAll, Wobbly, push
from tests.support.jobs import small, submit
from tests.support.organizing import cli, cli_json, reveal, view
from tests.support.server import car_competition, ok, serving, wait_until

# Entries are numbered in the order of their names.
PUSHER, QUITTER = "entries/1/car", "entries/2/car"


def bundle_of(host, slug, path):
    host.close_competition(slug)
    ok(reveal(host, slug))
    cli("export", slug, "--bundle", "--out", path, env=host.env())
    return path


@pytest.fixture(scope="module")
def played(server, tmp_path_factory):
    baselines = [{"name": "chance", "agent": "random", "seed": 5}]
    slug = server.create(car_competition(baselines=baselines))
    commitment = view(server, slug)["commitment"]
    pusher = server.team(slug, "pusher")
    pusher.run(PushAll, "test")
    server.team(slug, "wobbly").run(Wobbly, "test")
    quitter = server.team(slug, "quitter")
    run = quitter.open("test")
    run.step(0)
    run.play(push, run.step(1, 0, forfeits=[2]), until=70)
    ok(quitter.http.post(f"/runs/{run.id}/abandon"))
    server.close_competition(slug)
    wait_until(lambda: server.board(slug, "test")["baselines"])
    return pusher, commitment, bundle_of(server, slug, tmp_path_factory.mktemp("b") / "all.zip")


@pytest.fixture
def folder(server, played, tmp_path):
    with server.session() as session:
        key = select(CompetitionRow.signing_key).filter_by(slug=played[0].slug)
        (tmp_path / "signing-key").write_bytes(session.scalar(key))
    shutil.unpack_archive(played[2], tmp_path / "unpacked")
    return tmp_path / "unpacked"


def edit(path, change):
    written = json.loads(path.read_text())
    change(written)
    path.write_text(json.dumps(written))


def edit_log(folder, change):
    with (path := folder / f"{PUSHER}.actions.gz").open("rb") as file:
        frames = [bytearray(frame) for frame in read_frames(file)]
    change(frames)
    path.write_bytes(pack_frames(frames))


def cover_tracks(folder):
    """List the altered files as if they were the true ones, and sign, as an organizer could."""

    def relist(manifest):
        for name in manifest["files"]:
            manifest["files"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()

    edit(folder / "bundle.json", relist)
    digest = hashlib.sha256((folder / "bundle.json").read_bytes()).digest()
    key = (folder.parent / "signing-key").read_bytes()
    (folder / "bundle.sig").write_text(sign(key, "bundle", digest))


def faults(folder, *flags):
    return cli_json("verify", folder, *flags, status=1)["faults"]


def test_a_true_bundle_is_verified_with_its_baseline_forfeit_and_abandoned_run(played, folder):
    _, commitment, path = played
    report = cli_json("verify", path, "--commitment", commitment.upper())
    assert (report["verdict"], report["entries"]) == ("verified", 4)
    assert report["steps_replayed"] > 70 and "quitter's run was ended early" in report["notes"][0]
    assert "is verified" in cli("verify", folder).stdout


def test_a_team_and_a_visitor_fetch_the_very_same_bundle(server, played):
    team, _, path = played
    address = f"/competitions/{team.slug}/exports/bundle.zip"
    assert team.http.get(address).content == path.read_bytes()
    assert server.visitor.get(address).content == path.read_bytes()


def test_an_altered_action_that_changes_no_score_is_caught_and_named(folder):
    def alter(frames):
        # Every step pays the same, and after its last one a lane has finished either way.
        frames[-1][16 + 4 * lane] ^= 2

    lane = 5
    edit_log(folder, alter)
    [fault] = faults(folder)
    last = json.loads((folder / "bundle.json").read_text())["entries"][1]["logs"]["car"]["steps"]
    assert (fault["entry"], fault["steps"], fault["lanes"]) == ("pusher", [last], [lane])
    assert f"step {last}, lane {lane}" in cli("verify", folder, status=1).stdout


def test_an_altered_score_is_named_even_if_the_manifest_is_made_to_match(folder):
    edit(folder / f"{PUSHER}.scores.json", lambda scores: scores[3].__setitem__(0, -0.5))
    cover_tracks(folder)
    score, board = faults(folder)
    assert (score["check"], score["entry"], score["lanes"]) == ("scores", "pusher", [3])
    assert "recorded as -0.5" in score["message"] and board["check"] == "board"


def test_an_altered_baseline_score_is_named(folder):
    edit(folder / "entries/0/car.scores.json", lambda scores: scores[5].__setitem__(0, None))
    cover_tracks(folder)
    first = faults(folder)[0]
    assert (first["entry"], first["lanes"]) == ("chance", [5])


def test_an_altered_theta_is_named(folder):
    path = folder / "thetas/car.jsonl"
    lanes = [json.loads(line) for line in path.read_text().splitlines()]
    lanes[6][0]["force"] *= 1 + 1e-12
    path.write_text("\n".join(map(json.dumps, lanes)))
    cover_tracks(folder)
    [fault] = faults(folder)
    assert (fault["check"], fault["lanes"]) == ("thetas", [6]) and "force" in fault["message"]


def test_an_edited_summary_is_set_right(folder):
    true = json.loads((folder / "board.json").read_text())["summary"]
    edit(folder / "board.json", lambda board: board.update(summary="quitter beats everyone."))
    cover_tracks(folder)
    assert cli_json("verify", folder)["notes"][-1].endswith(f"The scores say: {true}")


def test_a_zip_does_not_vouch_for_the_files_unpacked_beside_it(played, folder):
    shutil.copy(played[2], folder / "bundle.zip")
    with pytest.raises(InputError, match="holds both"):
        cli("verify", folder)


def test_an_altered_place_is_named(folder):
    edit(folder / "board.json", lambda board: board["entries"][-1].update(place=1))
    cover_tracks(folder)
    [fault] = faults(folder)
    last = json.loads((folder / "board.json").read_text())["entries"][-1]["name"]
    assert f"place is 1, not 3 (for {last})" in fault["message"]


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update(secret="0" * 64),
        lambda manifest: manifest["competition"]["tasks"][0]["theta"].update(gravity=0.002),
    ],
)
def test_another_secret_or_distribution_breaks_the_commitment(folder, change):
    edit(folder / "bundle.json", change)
    assert faults(folder)[0]["check"] == "commitment"


def test_a_commitment_other_than_the_one_seen_at_the_start_fails(folder):
    assert [own["check"] for own in faults(folder, "--commitment", "ab" * 32)] == ["commitment"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (list.pop, "were recorded"),
        (lambda frames: frames.append(frames[-1]), "which was its last"),
        (lambda frames: frames[4].__setitem__(16, 9), "step 5, lane 0"),
        (lambda frames: frames[4].extend(bytes(10**6)), "too long"),
    ],
)
def test_a_log_that_was_cut_padded_or_made_invalid_is_named(folder, change, cause):
    edit_log(folder, change)
    assert cause in faults(folder)[0]["message"]


def test_a_difference_under_other_numerics_is_neither_verified_nor_called_wrong(
    folder, monkeypatch
):
    exact = Lanes.trial_scores.fget
    monkeypatch.setattr(Lanes, "trial_scores", property(lambda lanes: exact(lanes) + 1e-9))
    assert {own["check"] for own in faults(folder)} == {"scores"}
    monkeypatch.setattr("blindtrial_eval.bundle.entry_check.fingerprint", lambda: "another")
    report = cli_json("verify", folder, status=3)
    assert "another mathematics library" in report["unchecked"][0]["message"]


def test_code_that_a_bundle_names_is_imported_only_with_leave(folder, tmp_path, monkeypatch):
    (tmp_path / "their_code.py").write_text("from blindtrial.agents import Random as Agent\n")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = folder / "bundle.json"
    edit(manifest, lambda m: m["competition"]["baselines"][0].update(agent="their_code:Agent"))
    cover_tracks(folder)
    assert "--allow-module their_code" in cli("verify", folder, status=3).stdout
    true = manifest.read_text()
    edit(manifest, lambda m: m["competition"]["tasks"][0].update(domain="gym:their_code:Env"))
    with pytest.raises(InputError, match="--allow-module"):
        cli("verify", folder)
    assert "their_code" not in sys.modules
    manifest.write_text(true)
    cli("verify", folder, "--allow-module", "their_code")
    del sys.modules["their_code"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bundle.json", "{", "not a whole bundle"),
        ("bundle.json", '{"format": 3}', "A newer one"),
        ("bundle.json", "[" * 10**5, "not a whole bundle"),
        ("board.json", "[]", "board.json"),
        ("thetas/car.jsonl", "", "line 1 of thetas/car.jsonl"),
        (f"{PUSHER}.scores.json", "[[1]]", "must hold 8 lanes"),
        (f"{PUSHER}.scores.json", " " * 10**5, "larger than the limit"),
        (f"{QUITTER}.checks", None, f"has no {QUITTER}.checks"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_file_is_refused_by_name(folder, name, content, cause):
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        cli("verify", folder)


def test_a_cut_or_swollen_zip_is_refused(played, tmp_path, monkeypatch):
    (path := tmp_path / "bad.zip").write_bytes(played[2].read_bytes()[:-100])
    with pytest.raises(InputError, match="Download it again"):
        cli("verify", path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bundle.json", " " * 2**21)
    monkeypatch.setattr("blindtrial_eval.bundle.reading._MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to 2,097,152 bytes"):
        cli("verify", path)


def test_a_gymnasium_task_with_continuous_actions_is_verified(server, tmp_path):
    task = {"name": "swing", "domain": "gym:Pendulum-v1", "episodes": 1, "max_episode_steps": 9}
    slug = server.create(car_competition(tasks=[task | {"theta": {"g": {"uniform": [8, 11]}}}]))
    server.team(slug).run("random", "test")
    assert cli_json("verify", bundle_of(server, slug, tmp_path))["steps_replayed"] == 9


def test_a_hosted_run_is_verified_like_a_remote_one(server, hosting, tmp_path):
    team = server.team(slug := server.create(small()))
    run_id = submit(team, "push", "test")
    wait_until(lambda: ok(team.http.get(f"/runs/{run_id}"))["status"] == "finished")
    assert cli_json("verify", bundle_of(server, slug, tmp_path))["steps_replayed"] > 0


def test_a_capped_or_lost_log_is_never_called_verified(tmp_path):
    with serving(tmp_path / "home", workers=0) as host:
        slug = host.create()
        capped = host.team(slug, "capped").run(PushAll, "test")
        with host.session() as session:  # as version 0.1.0 left a log that had reached its cap
            [task] = session.get_one(RunRow, capped.run_id).tasks
            task.log_capped, task.log_parts = True, []
        shutil.rmtree(host.settings.action_logs / host.team(slug, "lost").run(push, "test").run_id)
        report = cli_json("verify", bundle_of(host, slug, tmp_path / "b.zip"), status=3)
    capped, lost = report["unchecked"]
    assert "reached its cap" in capped["message"] and capped["lanes"] == list(range(8))
    assert "no log" in lost["message"] and report["verdict"] == "incomplete"
