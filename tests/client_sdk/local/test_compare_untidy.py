import pytest

from blindtrial import InputError, compare
from tests.support.rankings import column, counts

PLAIN = "game,a,b\nx,3.5,2\ny,1,1\nz,7,9.5\n"


@pytest.fixture
def ranked(tmp_path):
    def ranked(text, **options):
        (tmp_path / "scores.csv").write_text(text, encoding="utf-8")
        return compare(tmp_path / "scores.csv", **options)

    return ranked


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("game,a,b,Remarks\nx,3.5,2,\ny,1,1,ran twice\nz,7,9.5,3\n", "not used: Remarks"),
        ("game,a,a_std,b,b SD\nx,3.5,1,2,1\ny,1,1,1,1\nz,7,1,9.5,1\n", "a_std and b SD"),
        ("game,seed_no,a,b\nx,1,3.5,2\ny,1,1,1\nz,1,7,9.5\n", "game and seed_no"),
        ("Benchmark,a,b\nrun,3.5,2\nwalk,1,1\nstand,7,9.5\n", ""),
        ("rep,a,b\n1,3.5,2\n2,1,1\n3,7,9.5\n", "'rep', was read as the names"),
        (PLAIN.replace("y,", "#y,"), "'#y' was read as a trial"),
        (PLAIN.replace("z,", "\ufeffgame,a,b\nz,"), ""),
        (PLAIN.replace("x,", "mean-field,").replace("y,", "Total Recall,"), ""),
        ("|game|a|b|\n|-|-|-|\n|x|**3.5**|2|\n|y|1|1|\n|z|7|**9.5**|\n", ""),
    ],
)
def test_an_untidy_table_ranks_as_the_plain_one_and_says_how_it_was_read(ranked, text, note):
    board = ranked(text)
    assert column(board, "mean") == {"a": 11.5 / 3, "b": 12.5 / 3}
    assert counts(board, "a", "b") == (1, 1, 1)
    assert note in " ".join(board["notes"])


@pytest.mark.parametrize(
    "name", ["Mean:", "Avg. rank", "Average score", "Grand Total", "Median (57 games)", "Std Dev"]
)
def test_a_summary_row_never_counts_as_a_trial(ranked, name):
    with pytest.raises(InputError, match=r"line 5.*looks like a summary"):
        ranked(f"{PLAIN}{name},1,2\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("task,seed,a,b\nx,1,1,2\n,2,3,4\n", {}, "line 3, column 'task'.*merged"),
        ("task,seed,a,b\nx,1,1,2\nMean,1,3,4\n", {}, "looks like a summary"),
        ("game,seed,a,b\nx,1,1,2\nx,Mean,3,4\n", {"group": "game"}, "looks like a summary"),
        ("a,b,c\n200,180,150\n190,170,140\n", {}, "'a' looks like scores"),
        ("a,b,c\n200,180,150\n190,170,140\n", {"unmatched": True}, "'a' looks like scores"),
        ("pong,1,failed\nqbert,3,4\n", {}, "has no header"),
        ("game,a,b\nx,1,2\n#y,1,\n", {}, r"line 3 \('#y'\), column 'b': there is no score"),
        ("game,a,b,genre\nx,1,2,\ny,1,2,maze\n", {}, "'maze' is not a number, nor is any cell"),
        ("seed,agent,score\n1,dqn,1\n2,DQN,3\n", {"unmatched": True}, "only in letter case"),
        ("method,pong,qbert\na,1,2\nb,3,4\n", {}, "transpose"),
    ],
)
def test_what_could_be_misread_is_refused(ranked, text, options, message):
    with pytest.raises(InputError, match=message):
        ranked(text, **options)


def test_an_exported_task_may_be_called_total(ranked):
    board = ranked("task,lane,trial,agent,score\ntotal,0,0,a,1\ntotal,0,0,b,2\n")
    assert [entry["name"] for entry in board["entries"]] == ["b", "a"]


@pytest.mark.parametrize("options", [{}, {"unmatched": True}])
def test_a_failure_score_that_rewards_failing_is_pointed_out(options):
    def warned(**more):
        board = compare({"a": [-90, None], "b": [-50, -60]}, **options, **more)
        return any("failing can improve a mean" in note for note in board["notes"])

    assert warned(failure_score=0)
    assert not warned(failure_score=-90)
    assert not warned(failure_score=0, lower_is_better=True)
