"""Folders, runs and checkpoints, and the exports of TensorBoard and Weights & Biases."""

import shlex

import numpy as np
import pytest

from blindtrial import InputError, compare, compare_curves
from blindtrial._local.compare_sources import collect
from blindtrial_eval.tables.options import TableOptions
from tests.support.organizing import cli, cli_json
from tests.support.rankings import column, counts, find_pair
from tests.support.shared import shared

LEVELS = {"ppo": 10, "dqn": 1}


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return name

    return save


def monitor(*scores, env=None):
    header = f'#{{"t_start": 5.0, "env_id": "{env}"}}\nr,l,t\n'
    return header + "".join(f"{score},10,{i}\n" for i, score in enumerate(scores))


def answers(*arguments):
    """The commands that a question offers, as arguments."""
    with pytest.raises(InputError) as caught:
        cli("compare", *arguments)
    return [shlex.split(line)[1:] for line in str(caught.value).splitlines()[1:]]


def test_the_shared_monitor_logs():
    for more in [], ["--unmatched"]:
        board = cli_json("compare", shared("cases/logs/ppo"), shared("cases/logs/dqn"), *more)
        assert counts(board, "ppo", "dqn") == (25, 0, 0)
        assert find_pair(board, "ppo", "dqn")["p"] == pytest.approx(2 / 252)
    assert board["reading"].endswith("to episode 4.")
    [answer] = answers(shared("cases/logs"))
    assert cli_json(*answer)["pairs"] == board["pairs"]


@pytest.mark.parametrize(
    "name", ["run-ppo_1-tag-rollout_ep_rew_mean.csv", "logs/ppo/seed1/monitor.csv"]
)
def test_one_curve_ranks_nothing(name):
    with pytest.raises(InputError, match="one run's learning curve"):
        compare(shared(f"cases/{name}"), unmatched=True)


def test_the_shared_classifiers():
    accuracy, duration = answers(shared("cases/classifiers.csv"))
    assert (accuracy[-1], duration[-1]) == ("accuracy", "duration")
    board = cli_json(*accuracy)
    assert counts(board, "fcn", "mlp") == (5, 0, 1)
    assert "The unit is the dataset_name (6 in all)" in board["reading"]


@pytest.mark.parametrize("output", ["terminal", "markdown", "latex", "csv"])
def test_every_output_opens_with_the_reading(output):
    done = cli("compare", shared("cases/games_and_seeds.csv"), "--format", output)
    text = done.stderr if output == "csv" else done.stdout.split(r"\caption{")[-1]
    assert text.startswith("Read 2 agents (dqn and ppo). The unit is the game")


def test_tensorboards_downloads_are_sorted_by_the_printed_command(save):
    files = [
        save(
            f"run-{agent}_{n}-tag-{tag}.csv", f"Wall time,Step,Value\n1.5,8,0\n2.5,16,{level + n}\n"
        )
        for agent, level in LEVELS.items()
        for n in (1, 2)
        for tag in ("eval_mean_reward", "train_loss")
    ]
    reward, _ = answers(*files, "--lower-is-better")
    [answer] = answers(*reward[1:])
    board = cli_json(*answer)
    assert list(column(board, "mean").items()) == [("dqn", 2.5), ("ppo", 11.5)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_chart_from_weights_and_biases(save, order):
    runs = {"ppo - big-1": 5, "ppo - big-2": 7, "sunny-3": 1, "calm-4": 2}
    ends = [f"{metric}{end}" for metric in ("_step", "reward") for end in ("", "__MIN", "__MAX")]
    rows = [["global_step", *(f"{run} - {end}" for run in runs for end in ends)]]
    for step, logged in (50, runs), (95, ["calm-4"]), (100, runs):
        cells = [[9, 9, 9, runs[run], -99, 99] if run in logged else [""] * 6 for run in runs]
        rows.append([step, *(cell for own in cells for cell in own)])
    rows = [row[::order] for row in rows]
    path = save("export.csv", "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows))
    with pytest.raises(InputError, match="--agent"):
        compare(path)
    board = compare(path, agents=["ppo", "dqn=sunny-3", "dqn=calm"])
    assert column(board, "mean") == {"ppo": 6, "dqn": 1.5}


def test_a_table_of_runs_from_weights_and_biases(save):
    header = "Name,State,Notes,User,Tags,Created,Runtime,Sweep,ID,Group,lr,eval/return\n"
    rows = [
        f"run-{agent}-{n},finished,-,ada,,2026-01-01,{n}0,,x{level}{n},{agent},0.1,{level + n}\n"
        for agent, level in LEVELS.items()
        for n in (1, 2, 3)
    ]
    _, scored = answers(save("runs.csv", header + "".join(rows)))
    _, independent = answers(*scored[1:])
    assert counts(cli_json(*independent), "ppo", "dqn") == (9, 0, 0)


@pytest.mark.parametrize(
    ("layout", "env"),
    [
        ("{agent}/{game}/seed{seed}/monitor.csv", None),
        ("{agent}/seed_{seed}/{game}/monitor.csv", None),
        ("{agent}/{agent}_{game}_{seed}.monitor.csv", None),
        ("{agent}/{game}-v4_{seed}/0.monitor.csv", None),
        ("{agent}/{number}{seed}/monitor.csv", "ALE/{game}-v5"),
    ],
)
def test_runs_of_several_games_are_not_pooled(save, layout, env):
    for agent, pays in {"ppo": (5, 50, 500), "dqn": (4, 40, 600)}.items():
        for number, (game, pay) in enumerate(zip(["Pong", "Qbert", "Alien"], pays, strict=True)):
            for seed in range(2 + (agent == "ppo")):
                names = {"agent": agent, "game": game, "seed": seed, "number": number}
                save(layout.format(**names), monitor(pay, env=env and env.format(**names)))
    board = compare("ppo", "dqn")
    assert (board["test"], counts(board, "ppo", "dqn")) == ("sign", (2, 0, 1))
    assert "The unit is the task" in board["reading"]


def test_runs_are_compared_at_the_steps_that_all_reached(save):
    for seed in 1, 2:
        save(f"a/{seed}.csv", "step,reward\n" + "".join(f"{x},{x}\n" for x in range(1, 201)))
        save(f"b/{seed}.csv", "step,reward\n" + "".join(f"{x},{x}\n" for x in range(25, 999, 25)))
    with pytest.raises(InputError, match=r"'a/1.csv' of 'a' ends at step 200, short of 975"):
        compare("a", "b")
    board = compare("a", "b", until=200)
    assert column(board, "mean") == {"a": 190.5, "b": 200}
    assert column(compare("a", "b", until=200, final=0.5), "mean") == {"a": 150.5, "b": 162.5}
    curves = compare_curves("a", "b", until=200)
    assert curves["checkpoints"] == list(range(30, 201, 10))
    assert [own["means"][:3] for own in curves["agents"]] == [[25.5, 35.5, 45.5], [25, 25, 50]]


@pytest.mark.parametrize("form", ["logs", "table"])
def test_a_crashed_run_does_not_move_the_end_of_the_others(save, form):
    """`slow` overtakes `fast` at step 50, and one run of `fast` stops at 20."""
    table = "agent,seed,step,reward\n"
    for agent, seed in ("slow", 1), ("slow", 2), ("fast", 1), ("fast", 2):
        steps = range(10, 21 if (agent, seed) == ("fast", 2) else 101, 10)
        rows = [f"{step},{step if agent == 'slow' else 50}\n" for step in steps]
        save(f"{agent}/{seed}.csv", "step,reward\n" + "".join(rows))
        table += "".join(f"{agent},{seed},{row}" for row in rows)
    sources = ["slow", "fast"] if form == "logs" else [save("t.csv", table), "--unmatched"]
    early, late = (cli_json(*answer) for answer in answers(*sources))
    assert column(early, "mean") == {"slow": 20, "fast": 50}
    assert counts(late, "slow", "fast") == (4, 0, 0)
    assert column(late, "failed") == {"slow": 0, "fast": 1}
    with pytest.raises(InputError, match="no score by step 5"):
        cli("compare", *sources, "--until", 5)


def test_what_weights_and_biases_exports_beside_runs_is_not_counted(save):
    ends = "", "__MIN", "__MAX"
    names = [f"Group: {a}-{n} - reward{end}" for a in LEVELS for n in (1, 2) for end in ends]
    with pytest.raises(InputError, match="'Group: ppo-1' is a mean of runs"):
        compare(save("chart.csv", f"Step,{','.join(names)}\n1{',2' * 12}\n"), agents=[*LEVELS])
    table = "Name,Agent,State,Created,algo,seed,score\n" + "".join(
        f"calm-{level}{n},x{n},finished,2026-01-01,{agent},{n},{level}\n"
        for agent, level in LEVELS.items()
        for n in (1, 2)
    )
    assert column(compare(save("runs.csv", table)), "mean") == LEVELS
    with pytest.raises(InputError, match=r"line 2.*marked crashed"):
        compare(save("runs.csv", table.replace("finished", "crashed", 1)))


def test_a_chart_grouped_by_a_setting_is_refused_unless_each_group_is_one_run(save):
    def chart(spread):
        lines = {f"algo: {a}, lr: {n}": level + n for a, level in LEVELS.items() for n in (1, 2)}
        names = [f'"{line} - reward{end}"' for line in lines for end in ("", "__MIN", "__MAX")]
        cells = [str(score + sign * spread) for score in lines.values() for sign in (0, -1, 1)]
        return save("chart.csv", f"Step,{','.join(names)}\n1,{','.join(cells)}\n")

    with pytest.raises(InputError, match="'algo: ppo, lr: 1' is a mean of runs"):
        compare(chart(spread=1), agents=[*LEVELS])
    assert column(compare(chart(spread=0), agents=[*LEVELS]), "mean") == {"ppo": 11.5, "dqn": 2.5}


def test_runs_whose_names_differ_only_in_punctuation_keep_their_own_scores(save):
    runs = {"ppo-1": 10, "ppo_1": 20, "dqn-1": 1, "dqn-2": 2}
    names = [f"{run} - reward{end}" for run in runs for end in ("", "__MIN", "__MAX")]
    cells = [str(score) for score in runs.values() for _ in range(3)]
    path = save("chart.csv", f"Step,{','.join(names)}\n1,{','.join(cells)}\n")
    assert column(compare(path, agents=[*LEVELS]), "mean") == {"ppo": 15, "dqn": 1.5}


def test_a_run_that_diverged_failed_and_a_file_counts_once(save):
    for name, score in ("a/1", "nan"), ("a/2", 5), ("b/1", 1), ("b/2", 2):
        save(f"{name}.csv", f"step,reward\n1,9\n2,{score}\n")
    assert counts(compare("a", "b", "b/2.csv"), "a", "b") == (2, 0, 2)


def test_training_and_evaluation_are_not_mixed(save):
    for agent, level in LEVELS.items():
        for seed in 1, 2:
            save(f"{agent}/seed{seed}/monitor.csv", monitor(0))
            save(f"{agent}/seed{seed}/eval/monitor.csv", monitor(level))
    means = [column(cli_json(*answer), "mean") for answer in answers("ppo", "dqn")]
    assert means == [LEVELS, {"ppo": 0, "dqn": 0}]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/1/monitor.csv": monitor(1), "b/1/monitor.csv": monitor(2)}, "one curve for each"),
        ({"a/1/monitor.csv": monitor(1), "b/notes.txt": ""}, "b holds no logs"),
        ({"a/1/monitor.csv": monitor(1), "b/1.csv": "step,reward\n1,2"}, "b has no monitor logs"),
        (
            {
                "a/1/monitor.csv": monitor(),
                "a/2/monitor.csv": monitor(1),
                "b/monitor.csv": monitor(1),
            },
            "a/1/monitor.csv has no scores",
        ),
        (
            {
                f"{name}/{n}/monitor.csv": monitor(1, env=f"{name}-v1")
                for name in "ab"
                for n in "12"
            },
            "'b' has no run of the task 'a-v1'",
        ),
        (
            dict.fromkeys(["a/1.csv", "b/1.csv"], "Wall time,Step,Value\n1.5,8,2\nTotal,8,2\n"),
            "line 3 looks like a summary",
        ),
        ({"a/evaluations.npz": "text", "b/evaluations.npz": ""}, "no .npz file"),
    ],
)
def test_logs_that_cannot_be_compared_are_refused_with_the_cause(save, files, message):
    for name, text in files.items():
        save(name, text)
    with pytest.raises(InputError, match=message):
        compare("a", "b")


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez("evaluations.npz", timesteps=[1], results=np.array([Trap()]))
    with pytest.raises(InputError, match="npz file of numbers"):
        compare("evaluations.npz")
    assert not (tmp_path / "sprung").exists()


def test_rliables_mapping_is_ranked_by_task():
    arrays = {"x": np.array([[1, 2], [2, 2], [1, 1], [2, 5]]), "y": np.array([[1, 1], [3, 3]])}
    with pytest.raises(InputError, match="rows='runs'"):
        compare(arrays)
    np.savez("scores.npz", **arrays)
    board = compare(arrays, rows="runs")
    assert counts(board, "x", "y") == (1, 0, 1) and board == compare("scores.npz")
    runs = collect([arrays], TableOptions(rows="runs")).runs()
    assert runs.scores["x"]["1"].tolist() == [2, 2, 1, 5]
    nested = compare({"x": np.ones((7, 2)), "y": np.zeros((7, 2))}, rows="lanes")
    assert counts(nested, "x", "y") == (7, 0, 0)


def test_a_table_gives_its_runs_by_task(save):
    def runs(text):
        scores = collect([save("t.csv", text)], TableOptions()).runs().scores
        return {task: own.tolist() for task, own in scores["a"].items()}

    assert runs("game,seed,a,b\nx,1,1,0\nx,2,2,0\ny,1,3,0\n") == {"x": [1, 2], "y": [3]}
    assert runs("game,a,b\nx,1,0\ny,3,0\n") == {"x": [1], "y": [3]}
    assert runs("seed,a,b\n10,1,0\n9,3,0\n") == {"": [3, 1]}
    assert runs("task,lane,a,b\nx,0,1,0\nx,1,2,0\ny,0,3,0\n") == {"x": [1, 2], "y": [3]}
