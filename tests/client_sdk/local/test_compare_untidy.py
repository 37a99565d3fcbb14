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
        ("game,seed_no,a,b\nx,1,3.5,2\ny,1,1,1\nz,1,7,9.5\n", "game (3 in all), with each seed_no"),
        ("Benchmark,a,b\nrun,3.5,2\nwalk,1,1\nstand,7,9.5\n", ""),
        ("rep,a,b\n1,3.5,2\n2,1,1\n3,7,9.5\n", "The unit is the rep "),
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
    assert note in " ".join([board["reading"], *board["notes"]])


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
        ("game,seed,a,b\nPong,1,1,2\npong,2,1,2\n", {}, "'Pong' and 'pong' differ only"),
        (
            "agent,run,step,score\nppo,1,1,1\npop,1,2,1\nppo,1,3,1\nppo,2,1,1\n",
            {},
            "misspelling of 'ppo'",
        ),
        ("method,pong,qbert\na,1,2\nb,3,4\n", {}, "transpose"),
    ],
)
def test_what_could_be_misread_is_refused(ranked, text, options, message):
    with pytest.raises(InputError, match=message):
        ranked(text, **options)


def test_repeats_that_a_spreadsheet_numbered_with_points_are_still_repeats(ranked):
    text = "map,rep,agent,score\n" + "".join(
        f"{game},{rep}.0,{agent},{score}\n"
        for game in "xy"
        for rep in (0, 1)
        for agent, score in (("a", 1), ("b", 0))
    )
    assert counts(ranked(text), "a", "b") == (2, 0, 0)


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


@pytest.mark.parametrize(
    "name", ["Wall time", "ep_len_mean", "ci_low", "Upper bound", "a_max", "std_b", "Steps", "Mean"]
)
def test_bounds_spreads_lengths_and_times_are_not_entries(ranked, name):
    text = f"game,a,b,{name}\nx,3.5,2,7\ny,1,1,8\nz,7,9.5,9\n"
    assert set(column(ranked(text), "mean")) == {"a", "b"}
    assert set(column(ranked(text, agents=["a", name]), "mean")) == {"a", name}


def test_agents_may_have_such_words_in_their_names(ranked):
    board = ranked("game,R-max,n-step,lr_low,lr_high\nx,1,2,3,4\n")
    assert len(board["entries"]) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step,a,b\n1,1,2\n2,3,4\n", "one curve for each agent"),
        ("agent,epoch,score\na,1,1\na,2,2\nb,1,3\nb,2,4\n", "one curve for each agent"),
        ("epoch,loss,val_loss\n1,1,2\n2,3,4\n", "Which is the score"),
        ("net,dataset,accuracy,f1\nfcn,x,1,2\nmlp,x,3,4\n", "--agent-column net"),
    ],
)
@pytest.mark.parametrize("unmatched", [False, True])
def test_steps_are_not_trials_and_metrics_are_not_agents(ranked, text, message, unmatched):
    with pytest.raises(InputError, match=message):
        ranked(text, unmatched=unmatched)


def test_curves_in_a_table_are_ranked_by_their_ends(ranked):
    rows = [f"{seed},{step},{step},{200 - step}\n" for seed in (1, 2) for step in (10, 110, 120)]
    board = ranked("seed,step,a,b\n" + "".join(rows))
    assert (counts(board, "a", "b"), column(board, "mean")) == ((2, 0, 0), {"a": 115, "b": 85})


def test_a_unit_of_several_columns_groups_its_repeated_rows(ranked):
    rows = "s,x,a,1 s,x,a,5 s,x,b,2 t,x,a,1 t,x,b,0 t,x,b,4 t,x,b,5"
    text = "suite,map,agent,score\n" + rows.replace(" ", "\n")
    with pytest.raises(InputError, match="--group suite --group map"):
        ranked(text)
    board = ranked(text, group=["suite", "map"])
    assert (counts(board, "a", "b"), column(board, "mean")) == ((1, 0, 1), {"a": 2, "b": 2.5})


@pytest.mark.parametrize("options", [{}, {"blanks_fail": True}])
def test_a_misspelt_agent_is_reported_as_that(ranked, options):
    text = "game,agent,score\nx,ppo,1\ny,ppo,1\nz,pop,1\nx,dqn,2\ny,dqn,2\nz,dqn,2\n"
    with pytest.raises(InputError, match="'pop' looks like a misspelling of 'ppo'"):
        ranked(text, **options)
    assert "misspelling" in ranked(text, unmatched=True)["notes"][-1]
