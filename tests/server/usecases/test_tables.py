import pytest

from blindtrial_envs.errors import InputError, RefusedError
from tests.support.agents import PushAll, Wobbly, coast
from tests.support.organizing import brief_competition, cli, cli_json, csv_rows, play, play_for
from tests.support.server import car_competition, wait_until


@pytest.mark.parametrize("trials", [None, 3])
def test_compare_with_no_flags_ranks_the_exported_scores_as_the_board_does(
    server, tmp_path, trials
):
    written = car_competition(
        {"trials_per_lane": trials, "episodes": 1},
        methodology="meta" if trials else "secret",
        baselines=[{"name": "chance", "agent": "random"}],
    )
    written["tasks"].append(written["tasks"][0] | {"name": "2", "max_episode_steps": 40})
    slug = server.create(written)
    for name, agent in {"=SUM(A1)": PushAll, "007": Wobbly, 'a, "b"; é': coast}.items():
        server.team(slug, name).run(agent, "test")
    quitter = server.team(slug, "quitter")
    (run := quitter.open("test")).step(0)
    quitter.http.post(f"/runs/{run.id}/abandon")
    server.close_competition(slug)
    board = wait_until(lambda: (own := server.board(slug, "test"))["baselines"] and own)

    cli("export", slug, "--out", tmp_path, env=server.env())

    compared = cli_json("compare", tmp_path / "scores.csv")
    for entry in board["entries"]:
        del entry["play"], entry["own_lanes"]
    assert (compared["entries"], compared["pairs"]) == (board["entries"], board["pairs"])
    baselines = csv_rows((tmp_path / "baselines.csv").read_bytes())
    assert [row["agent"] for row in baselines] == ["chance"] * 16 * (trials or 1)
    for table, column in ("standings", "name"), ("scores", "agent"), ("gradebook", "team"):
        assert "'=SUM(A1)" in {
            r[column] for r in csv_rows((tmp_path / f"{table}.csv").read_bytes())
        }


def test_the_gradebook_says_who_beat_a_baseline(server, tmp_path):
    slug = server.create(brief_competition(baselines=[{"name": "chance", "agent": "random"}]))
    for name, score in {"high": 5, "low": -5, "mixed": [5, -5] * 4}.items():
        play_for(server.team(slug, name), "test", score)
    server.close_competition(slug)
    wait_until(lambda: server.board(slug, "test")["baselines"])
    cli("export", slug, "--out", tmp_path / "cs.csv", env=server.env())
    rows = csv_rows((tmp_path / "cs-gradebook.csv").read_bytes())
    assert [(r["team"], r["win_share against chance"], r["against chance"]) for r in rows] == [
        *(("high", "1.0", "better"), ("low", "0.0", "worse"), ("mixed", "0.5", "not separated"))
    ]


def test_before_the_close_only_validation_is_exported_and_it_says_so(server, tmp_path):
    team = server.team(slug := server.create(brief_competition()))
    play(team), play(team, "test")
    for flags, cause in (["--stage", "test"], "sealed"), (["--bundle"], "not revealed"):
        with pytest.raises(RefusedError, match=cause):
            cli("export", slug, "--out", tmp_path, *flags, env=server.env())
    with pytest.raises(InputError, match="add --bundle"):
        cli("export", slug, "--out", tmp_path / "all.zip", env=server.env())
    assert not any(tmp_path.iterdir())
    assert "validation scores" in cli("export", slug, "--out", tmp_path, env=server.env()).stderr
    assert len(csv_rows((tmp_path / "scores.csv").read_bytes())) == 6


def test_export_replaces_its_own_file_but_never_the_tokens(server, tmp_path):
    slug, tokens = server.create(brief_competition()), "student_id,team,token\n1,Owls,bt_1\n"
    for _ in range(2):
        cli("export", slug, "--out", tmp_path / "grades.csv", env=server.env())
    (tmp_path / "class.csv").write_text(tokens)
    with pytest.raises(InputError, match="export did not write it"):
        cli("export", slug, "--out", tmp_path / "class.csv", env=server.env())
    assert (tmp_path / "class.csv").read_text() == tokens


def test_a_team_that_names_a_folder_is_told_how_to_get_the_bundle(server, tmp_path):
    team = server.team(slug := server.create(brief_competition()))
    with pytest.raises(InputError, match=f"--bundle --out {slug}.zip"):
        cli("export", slug, "--bundle", "--out", tmp_path, env=server.env(team.token))
