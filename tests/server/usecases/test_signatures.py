"""An outsider needs only the commitment, and a team only its receipt."""

import hashlib
import json
import shutil
import zipfile
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from blindtrial_envs.errors import InputError
from blindtrial_server.store.tables import RunRow
from tests.release.opening import STORED
from tests.support.bundles import manifest_of, revealed_bundle, verified
from tests.support.organizing import brief_competition, cli, cli_json, play, to_team, view
from tests.support.pages import Browser
from tests.support.server import ok, refused


class Contest:
    """Two teams have played, and the second has its receipt."""

    def __init__(self, host, folder):
        self.slug = host.create(brief_competition())
        self.about = view(host, self.slug)
        self.rival, self.team = host.team(self.slug, "a"), host.team(self.slug, "b")
        self.runs = [play(team, "test") for team in (self.rival, self.team)]
        self.receipt = folder / "receipt.json"
        cli("receipt", self.slug, "--out", self.receipt, env=host.env(self.team.token))
        self.flags = "--commitment", self.about["commitment"]


@pytest.fixture
def contest(server, tmp_path):
    return Contest(server, tmp_path)


def failed_checks(bundle, *flags):
    return {fault["check"] for fault in cli_json("verify", bundle, *flags, status=1)["faults"]}


def rewrite(path, change):
    written = json.loads(path.read_text())
    change(written)
    path.write_text(json.dumps(written))


def test_the_signature_is_as_documented(server, contest, tmp_path):
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    assert verified(bundle, *contest.flags)["signed"]
    with zipfile.ZipFile(bundle) as archive:
        digest = hashlib.sha256(archive.read("bundle.json")).digest()
        signature = bytes.fromhex(archive.read("bundle.sig").decode())
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(contest.about["public_key"]))
    key.verify(signature, b"blindtrial bundle\n" + digest)


def test_a_consistent_bundle_without_one_entry_fails(server, contest, tmp_path):
    true = tmp_path / "true"
    shutil.unpack_archive(revealed_bundle(server, contest.slug, tmp_path), true)
    # The server makes the forger's files, so that nothing but the signature is amiss.
    forged = tmp_path / "forged"
    shutil.unpack_archive(dropped(server, contest, tmp_path), forged)
    shutil.copy(true / "bundle.sig", forged)
    assert failed_checks(forged, *contest.flags) == {"signature"}
    (forged / "bundle.sig").unlink()
    assert failed_checks(forged, *contest.flags) == {"signature"}
    rewrite(forged / "bundle.json", lambda manifest: manifest.pop("public_key"))
    assert failed_checks(forged, *contest.flags) == {"commitment"}


def dropped(server, contest, folder):
    """The bundle of an organizer who has edited the database."""
    with server.session() as session:
        run = session.get_one(RunRow, contest.runs[1].id)
        run.charged_at = None
        run.team.competition.revision += 1
    return revealed_bundle(server, contest.slug, folder)


def test_an_added_file_fails(server, contest, tmp_path):
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    with zipfile.ZipFile(bundle, "a") as archive:
        archive.writestr("__MACOSX/._board.json", "")
    verified(bundle)
    with zipfile.ZipFile(bundle, "a") as archive:
        archive.writestr("standings.csv", "1,a")
    assert failed_checks(bundle, *contest.flags) == {"signature"}


def test_a_receipt_matches_a_true_bundle_however_it_was_saved(server, contest, tmp_path):
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    contest.receipt.write_text(contest.receipt.read_text(), encoding="utf-16", newline="\r\n")
    assert "matches its entry" in verified(bundle, "--receipt", contest.receipt)["notes"][-1]
    contest.receipt.write_text("{}")
    with pytest.raises(InputError, match="is not a receipt"):
        cli("verify", bundle, "--receipt", contest.receipt)


def test_a_receipt_shows_that_an_organizer_dropped_the_entry(server, contest, tmp_path):
    bundle = dropped(server, contest, tmp_path)
    verified(bundle, *contest.flags)
    assert failed_checks(bundle, "--receipt", contest.receipt) == {"receipt"}


def test_a_receipt_shows_that_an_organizer_swapped_two_entries(server, contest, tmp_path):
    with server.session() as session:
        a, b = (session.get_one(RunRow, run.id) for run in contest.runs)
        a.team_id, b.team_id = b.team_id, a.team_id
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    assert failed_checks(bundle, "--receipt", contest.receipt) == {"receipt"}


def test_a_receipt_shows_a_disqualification_and_cannot_be_forged(server, contest, tmp_path):
    ok(to_team(contest.team, "disqualify"))
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    said = cli("verify", bundle, "--receipt", contest.receipt, status=3).stdout
    assert "is not on the board" in said
    rewrite(contest.receipt, lambda receipt: receipt.update(team="c"))
    assert "not signed" in cli("verify", bundle, "--receipt", contest.receipt, status=1).stdout


def test_only_its_team_and_organizers_get_a_receipt_of_a_test_run(server, contest):
    path = f"/runs/{contest.runs[1].id}/receipt"
    refused(contest.rival.http.get(path), 404, "run_not_found")
    assert server.visitor.get(path).status_code == 401
    refused(contest.team.http.get(f"/runs/{play(contest.team).id}/receipt"), 409, "no_receipt")
    with closing(Browser(server, contest.team.token)) as browser:
        assert f"{path}.json" in browser.page(f"/runs/{contest.runs[1].id}")
        assert json.loads(browser.page(f"{path}.json")) == json.loads(contest.receipt.read_text())


def test_the_signing_key_is_never_published(server, contest, tmp_path):
    bundle = revealed_bundle(server, contest.slug, tmp_path)
    with server.session() as session:
        key = session.get_one(RunRow, contest.runs[0].id).team.competition.signing_key.hex()
    replies = [
        server.admin.get(f"/competitions/{contest.slug}{end}").text for end in ("", "/reveal")
    ]
    assert key not in json.dumps([manifest_of(bundle), replies])


def test_a_bundle_of_0_1_0_verifies_with_a_note():
    report = verified(STORED / "0.1.0" / "bundle.zip")
    assert not report["signed"] and "unsigned" in report["notes"][0]
