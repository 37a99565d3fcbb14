import csv
import io
import json

import pytest

from blindtrial import InputError, compare
from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.terminal.rankings import print_ranking
from tests.support.commands import blindtrial
from tests.support.organizing import cli

NAME = "=[red]a|b_50% <i>"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(f"trial,{NAME},zero\n" + "".join(f"t{i},{i + 1},0\n" for i in range(7)))
    return path


def run(*arguments):
    return cli(*arguments).stdout


def test_the_command_prints_the_ranking_and_saves_figures(table, tmp_path):
    done = cli("compare", table, "--json", "--figures", tmp_path / "out")
    assert json.loads(done.stdout) == compare(table)
    saved = {path.name for path in (tmp_path / "out").iterdir()}
    assert saved == {"wins.png", "places.png", "scores.png"}


def test_a_missing_file_is_one_line(tmp_path):
    done = blindtrial("compare", "nothing.csv", cwd=tmp_path, status=1)
    assert done.stderr == "Error: Cannot read nothing.csv: No such file or directory.\n"


def test_names_stay_text_in_every_format(table):
    assert f"{NAME} beats zero." in run("compare", table)
    assert r"| 1 | =\[red\]a\|b\_50% \<i\> | 1 | 1 |" in run(
        "compare", table, "--format", "markdown"
    )
    latex = run("compare", table, "--format", "latex")
    assert r"1 & ={[}red{]}a\textbar{}b\_50\% \textless{}i\textgreater{} & 1 & 1 &" in latex
    rows = list(csv.DictReader(io.StringIO(run("compare", table, "--format", "csv"))))
    assert [(row["name"], row["mean"]) for row in rows] == [(f"'{NAME}", "4.0"), ("zero", "0.0")]


def test_latex_has_what_pdflatex_can_set_and_no_float_longer_than_a_page(tmp_path):
    names = ["Sarsa(λ)", "ε-greedy --fast", *(f"x{n}" for n in range(48))]
    path = tmp_path / "scores.csv"
    path.write_text(f"trial,{','.join(names)}\nt,{','.join(str(-n) for n in range(1, 51))}\n")
    latex = run("compare", path, "--format", "latex")
    assert latex.isascii() and r"1 & Sarsa($\lambda$) & " in latex
    assert r"2 & $\epsilon$-greedy -{}-fast & " in latex and r" & $-$50 \\" in latex
    rows = [part.count(" \\\\\n") - 1 for part in latex.split(r"\begin{tabular}")[1:]]
    assert sum(rows) == 50 and max(rows) < 36 and latex.count(r"\begin{table}") == len(rows)


def test_options_reach_the_ranking(tmp_path):
    path = tmp_path / "union.csv"
    path.write_text("task,lane,a,b,c\nx,0,failed,2,0\nx,1,4,2,0\ny,0,50,100,0\ny,1,50,100,0\n")
    options = "--by mean --lower-is-better --baseline c --scale x=0:10 --scale y=-100:100"
    board = json.loads(run("compare", path, *options.split(), "--failure-score=x=10", "--json"))
    assert [own["name"] for own in board["entries"]] == ["b", "a"]
    assert [own["mean"] for own in board["entries"]] == pytest.approx([0.6, 0.725])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scale x=1", "TASK=LOW:HIGH"),
        ("--failure-score low", "takes one number"),
        ("--threshold 3", "pass --checkpoint"),
        ("--json --format csv", "Choose one"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        run("compare", table, *options.split())


def test_learning_curves_in_every_format(tmp_path):
    path = tmp_path / "curves.csv"
    rows = [f"{seed},{x},{x + seed % 3},0\n" for seed in range(9) for x in (10, 20)]
    path.write_text("seed,episode,fast,slow\n" + "".join(rows))
    command = ["compare", path, "--checkpoint", "episode", "--threshold", "15"]
    for output in "terminal", "markdown", "latex":
        assert "fast reaches 15 sooner than slow." in " ".join(
            run(*command, "--format", output).split()
        )
    assert "\n20.0,fast,slow,21.0,0.0," in run(*command, "--format", "csv")
    run(*command, "--figures", tmp_path, "--figure-format", "svg")
    assert "episode" in (tmp_path / "curves.svg").read_text()


def test_power():
    answer = json.loads(run("power", "--entries", 2, "--win-chance", 0.9, "--lanes", 6, "--json"))
    assert answer["fewest_lanes"] == 6
    assert answer["cases"] == [
        {"win_chance": 0.9, "lanes_needed": 12, "power": pytest.approx(0.9**6)}
    ]
    assert "1,717" in run("power")


@pytest.mark.parametrize("claims", [True, False])
@pytest.mark.parametrize("entries", [0, 1, 3, 60])
def test_any_board_fits_80_columns_with_its_numbers_whole(capsys, monkeypatch, entries, claims):
    monkeypatch.setenv("COLUMNS", "80")
    names = [f"\x1b[2J[bold]{'long ' * 12}{i}" for i in range(entries)]
    scores = {name: {"car": [-1234567] * 9, "heli": [-1234567] * 9} for name in names}
    scores["sarsa"] = {"car": [None] * 9, "heli": [0] * 9}
    board = json.loads(json.dumps(rank(scores, baselines=["sarsa"], claims=claims)))
    print_ranking(board, "Test board")
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text and "…" not in text
    assert text.count("-1,234,567") == 3 * entries
    assert "9/18" in text
    assert ("Holm" in text) == (claims and entries > 0)
