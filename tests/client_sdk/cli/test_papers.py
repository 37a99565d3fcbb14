"""From logs to a paper, and playing until it is decided, as the manual has them."""

import json
import re
import shlex
from itertools import combinations

import numpy as np
import pytest
import tomli_w
from scipy import stats
from typer.testing import CliRunner

import blindtrial
from blindtrial._cli import app
from blindtrial_eval.reports.paper_figures import unseparated_groups
from tests.support.reference import competition
from tests.support.shared import ROOT, shared


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def test_the_manuals_first_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finals = {"ppo": [150, 160, 170, 190, 400], "dqn": [20, 30, 45, 50, 55]}
    for agent, own in finals.items():
        for seed, final in enumerate(own):
            (folder := tmp_path / "logs" / agent / f"seed{seed}").mkdir(parents=True)
            head = ['#{"t_start": 1767225600.0, "env_id": "CartPole-v1"}', "r,l,t"]
            episodes = [f"{final * min(i / 20, 1)},100,{i}" for i in range(1, 41)]
            (folder / "monitor.csv").write_text("\n".join([*head, *episodes, ""]))
    screen = "\n".join((ROOT / "docs/researchers.md").read_text().splitlines()[:30])
    commands = re.findall(r"^blindtrial (.*)", screen, re.MULTILINE)
    for command in commands:
        command, _, file = command.partition(" > ")
        printed = run(*shlex.split(command)).stdout
        if file:
            (tmp_path / file).write_text(printed)
    for name in "aggregates", "profiles", "efficiency", "separation":
        assert (tmp_path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    table, page = (tmp_path / "table.tex").read_text(), (tmp_path / "report.html").read_text()
    markdown = run("compare", "logs/ppo", "logs/dqn", "--aggregates", "--format=markdown").stdout
    for agent, own in finals.items():
        iqm = f"{stats.trim_mean(own, 0.25):.0f}"
        [(low, high)] = re.findall(rf"{agent} & {iqm} {{\[}}([\d.]+), ([\d.]+){{\]}}", table)
        assert f">{iqm} [{low}, {high}]<" in page and rf"| {iqm} \[{low}, {high}\] |" in markdown
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 7
    assert "Mann-Whitney" in page and "50,000 bootstrap" in page
    assert f"<pre>blindtrial {commands[-1]}</pre>" in page
    assert "Runs of each" in run("power", "logs/ppo", "logs/dqn").stdout


def test_sample_efficiency_is_the_iqm_at_each_checkpoint(tmp_path):
    values = np.random.default_rng(0).random((2, 2, 4, 3)).round(3)
    rows = [f"{'xy'[a]},g{g},{s},{t * 10},{x}" for (a, g, s, t), x in np.ndenumerate(values)]
    (table := tmp_path / "curves.csv").write_text("\n".join(["agent,game,seed,step,score", *rows]))
    curves = blindtrial.compare(table, aggregates=True, resamples=100)["aggregates"]["curves"]
    assert curves["x"] == [0, 10, 20]
    expected = stats.trim_mean(values[1].reshape(-1, 3), 0.25)
    assert curves["agents"]["y"]["values"] == pytest.approx(expected)


def test_names_stay_text_in_a_report(tmp_path):
    scores = {"<script>$x": [1, 2, 3], "_b": [0, 1, 2]}
    blindtrial.compare(scores, report=tmp_path / "r.html", resamples=100)
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;$x" in page
    assert "blindtrial.compare(..., resamples=100, report=" in page


def test_the_diagram_joins_just_the_pairs_that_are_not_separated():
    board = blindtrial.compare(shared("tables/atari_rainbow_table5.txt"))
    names = [own["name"] for own in board["entries"]]
    groups = unseparated_groups(board)
    joined = {(names[i], names[j]) for group in groups for i, j in combinations(group, 2)}
    assert joined == {(own["a"], own["b"]) for own in board["pairs"] if not own["significant"]}
    assert len(joined) == 14


@pytest.fixture
def car(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "car.toml").write_text(tomli_w.dumps(competition(episodes=1)))
    return "car.toml"


def test_playing_stops_when_decided_resumes_and_ignores_workers(car, tmp_path):
    def decide(*options):
        agents = "sarsa", "random"
        return run("evaluate", car, *agents, "--until-decided", "--json", "--lanes=200", *options)

    first = decide("--journal=journal")
    board = json.loads(first.stdout)
    *earlier, last = board["looks"]
    assert board["decided"] and last["lanes"] < 200 and last["weakest"]["significant"]
    assert earlier and not any(look["weakest"]["significant"] for look in earlier)
    assert first.stderr.count("E = ") == len(board["looks"])
    plain = [blindtrial.evaluate(car, own, lanes=last["lanes"]) for own in ("sarsa", "random")]
    assert blindtrial.compare(plain, sequential=True)["pairs"] == board["pairs"]
    kept = {file: file.read_bytes() for file in (tmp_path / "journal").iterdir()}
    assert decide("--journal=journal").stdout == first.stdout
    assert {file: file.read_bytes() for file in kept} == kept
    # These workers have to play the last lanes again, and are enough to play ahead.
    file = min(kept)
    file.write_bytes(b"".join(kept[file].splitlines(keepends=True)[:-2]))
    assert decide("--journal=journal", "--workers=3").stdout == first.stdout


def test_only_the_claims_asked_for_are_waited_for(car):
    agents = {"sarsa": "sarsa", "one": "random", "same": "random"}
    best = blindtrial.evaluate_until_decided(car, agents, claims="best", lanes=300)
    assert best["decided"] and best["entries"][0]["beats"] == 2
    tied = blindtrial.evaluate_until_decided(car, agents, claims="one,same", lanes=16)
    assert tied["summary"].startswith("Not decided within 16 lanes.")
    with pytest.raises(blindtrial.InputError, match="all, best, or two agents"):
        blindtrial.evaluate_until_decided(car, agents, claims="one,other")


def test_a_tables_rows_are_played_once_each():
    source = competition(episodes=1, table=[{"force": 0.001 + i / 1e5} for i in range(12)])
    board = blindtrial.evaluate_until_decided(source, {"a": "random", "b": "random"}, lanes=50)
    assert [look["lanes"] for look in board["looks"]] == [12]
    assert "no more rows" in board["notes"][-1]
