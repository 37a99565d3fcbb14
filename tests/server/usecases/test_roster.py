import stat

import pytest

from blindtrial_envs.errors import InputError, RefusedError
from tests.support.organizing import cli_json, csv_rows
from tests.support.server import car_competition, ok, refused


@pytest.fixture
def slug(server):
    return server.create(car_competition())


@pytest.fixture
def tokens(tmp_path):
    return tmp_path / "tokens.csv"


@pytest.fixture
def enrol(server, slug, tmp_path, tokens):
    def enrol(rows, *flags, out=tokens):
        (roster := tmp_path / "roster.csv").write_text(f"student_id,team\n{rows}")
        return cli_json("teams", "import", slug, roster, "--out", out, *flags, env=server.env())

    return enrol


def students(server, slug):
    teams = ok(server.admin.get(f"/competitions/{slug}/teams"))["items"]
    return {team["name"]: team["students"] for team in teams}


def team_of(server, slug, token):
    return server.http(token).get(f"/competitions/{slug}").json().get("team")


def test_repeating_an_import_adds_the_new_and_keeps_every_token(server, slug, enrol, tokens):
    enrol("007,Owls\n008,owls\n009,Bats\n")
    first = tokens.read_bytes()
    assert enrol("007,Owls\n008,Owls\n009,Bats\n")["new_students"] == 0
    assert tokens.read_bytes() == first
    assert enrol("007,Owls\n010,Bats\n011,Cats\n")["new_teams"] == 1
    assert tokens.read_bytes().startswith(first)
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600
    rows = csv_rows(tokens.read_bytes())
    assert {row["student_id"]: team_of(server, slug, row["token"]) for row in rows} == {
        **{"007": "Owls", "008": "Owls", "009": "Bats", "010": "Bats", "011": "Cats"}
    }


def test_a_token_file_that_a_spreadsheet_saved_again_keeps_its_columns(server, slug, enrol, tokens):
    enrol("1,Owls\n")
    [row] = csv_rows(tokens.read_bytes())
    tokens.write_text(f"Sent;Token;Student ID;Team\nyes;{row['token']};1;Owls\n")
    enrol("2,Owls\n")
    old, (sent, token, *new) = (tuple(own.values()) for own in csv_rows(tokens.read_bytes()))
    assert (old, sent, new) == (("yes", row["token"], "1", "Owls"), "", ["2", "Owls"])
    assert token != row["token"] and team_of(server, slug, token) == "Owls"


def test_a_token_that_was_reset_is_reported_missing(server, slug, enrol, tokens):
    enrol("1,Owls\n")
    ok(server.admin.post(f"/competitions/{slug}/teams/Owls/token"))
    again = enrol("1,Owls\n")
    assert (again["missing_tokens"], again["missing_people"]) == (["Owls"], ["1"])
    assert len(csv_rows(tokens.read_bytes())) == 1
    enrol("1,Owls\n", "--reset-missing")
    assert team_of(server, slug, csv_rows(tokens.read_bytes())[-1]["token"]) == "Owls"


def test_a_student_who_changes_team_is_moved_and_reported(server, slug, enrol):
    enrol("1,Owls\n2,Owls\n")
    assert enrol("2,Bats\n")["moved"] == [{"student_id": "2", "left": "Owls", "joined": "Bats"}]
    assert students(server, slug) == {"Owls": ["1"], "Bats": ["2"]}


@pytest.mark.parametrize("out", ["missing/tokens.csv", "roster.csv", "."])
def test_no_team_is_added_unless_its_token_can_be_kept(server, slug, enrol, tmp_path, out):
    with pytest.raises(InputError):
        enrol("1,Owls\n", out=tmp_path / out)
    assert students(server, slug) == {}


def test_tokens_are_printed_if_the_disk_fills_at_the_last_moment(
    server, slug, tmp_path, tokens, monkeypatch, capsys
):
    from blindtrial._cli.organize.enrolment import import_roster

    def fill(self, text):
        raise OSError("No space left on device")

    monkeypatch.setattr("blindtrial._client.token_file.TokenFile._write", fill)
    (roster := tmp_path / "roster.csv").write_text("student_id,team\n1,Owls\n")
    with pytest.raises(InputError, match="Keep the tokens above"):
        import_roster(slug, roster, tokens, url=server.url, token=server.admin_token)
    [row] = csv_rows(capsys.readouterr().out.encode())
    assert team_of(server, slug, row["token"]) == "Owls"


def test_an_import_is_all_or_nothing(server, slug, enrol, tokens, monkeypatch):
    twice = [{"student_id": "1", "team": team} for team in ("Owls", "Bats")]
    answer = server.admin.post(f"/competitions/{slug}/roster", json={"students": twice})
    refused(answer, 422, "invalid_input")
    monkeypatch.setattr("blindtrial_server.contest.teams.MAX_TEAMS", 2)
    with pytest.raises(RefusedError, match="at most 2 teams"):
        enrol("1,Owls\n2,Bats\n3,Cats\n")
    assert students(server, slug) == {} and not tokens.exists()


def test_ids_that_lost_their_zeros_do_not_enrol_the_class_again(server, slug, enrol):
    enrol("007,Owls\n008,Bats\n")
    with pytest.raises(RefusedError, match="leading zeros"):
        enrol("7,Owls\n8,Bats\n9,Cats\n")
    assert students(server, slug) == {"Owls": ["007"], "Bats": ["008"]}
    assert enrol("007,Owls\n7,Bats\n")["new_students"] == 1
