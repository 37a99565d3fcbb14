"""Tables of thetas, as people save them."""

import pytest

from blindtrial_envs.errors import SpecError
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.limits import check_playable
from blindtrial_eval.spec.reading import parse_competition, read_competition, read_structure
from tests.support.lanes import competition, structure

EXPECTED = [
    {"force": 0.0015, "observation_scale": [1, 2.5], "observation_invert": True, "start": "fixed"},
    {"force": 0.002, "observation_scale": [3, 4], "observation_invert": False, "start": "random"},
]


@pytest.fixture
def file_with(tmp_path):
    def write(table, domain="mountain-car"):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / "thetas.csv").write_text(table, encoding="utf-8", newline="")
        (path := tmp_path / "car.toml").write_text(
            'slug = "car"\nmethodology = "secret"\n[[tasks]]\nname = "car"\n'
            f'domain = "{domain}"\nepisodes = 1\ntable = "data/thetas.csv"\n'
        )
        return path

    return write


@pytest.mark.parametrize(
    "table",
    [
        "force,observation_scale[0],observation_scale[1],observation_invert,start\n"
        "0.0015,1,2.5,true,fixed\n0.002,3,4,false,random\n",
        "\ufeffOur cars;;;;\r\n\r\nForce;Observation scale 1;Observation scale 2;"
        "Observation invert;Start\r\n0,0015;1;2,5;TRUE;Fixed\r\n;;;;\r\n0,002;3;4;FALSE;RANDOM\r\n",
        ",force,observation_scale,observation_invert,start\n"
        '0,0.0015,"[1, 2.5]",True,fixed\n1,0.002,"[3, 4]",False,random\n',
        "name\tobservation_scale_1\tobservation_scale_0\tforce\tobservation_invert\tstart\tnotes\n"
        "first\t2.5\t1\t1.5E-03\tyes\tfixed\t85%\nsecond\t4\t3\t2e-3\tNo\trandom\t\n",
    ],
    ids=["clean", "european spreadsheet", "pandas", "typed"],
)
def test_a_table_reads_the_same_however_it_was_saved(file_with, table):
    assert read_competition(file_with(table)).stored()["tasks"][0]["table"] == EXPECTED


def test_a_parameter_that_ends_in_a_number_is_not_a_dimension(file_with):
    [task] = read_competition(file_with("Mass 1,mass_2\n2,3\n", "acrobot")).tasks
    assert task.table == [{"mass_1": 2, "mass_2": 3}]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("force,start\n0.1,fixed\n,random\n", "line 3, column 'force': the cell is blank"),
        ("force,start\n0.1,fixed\n-1,random\n", r"table\[1\].force: .* not -1 \(row 2 below"),
        ("force,start\n0.1,fixed\nn/a,random\n", "not 'n/a'"),
        ("force,start\n0.1,fixed\n5%,random\n", "line 3, column 'force'"),
        ("observation_shift;start\n1,250;fixed\n", "ambiguous"),
        ("forse,start\n0.1,fixed\n", "did you mean 'force'"),
        ("force,Force\n0.1,0.2\n", "expected one column"),
        ("force,sensor_noise[1]\n0.1,0.2\n", r"each of sensor_noise\[0\] to sensor_noise\[1\]"),
        ("sensor_noise,sensor_noise_0,sensor_noise_1\n1,1,1\n", "expected one column"),
        ("0.1,0.2\n0.3,0.4\n", "names each column"),
        ("force,start\n", "has 0 rows"),
        ("", "is empty"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(file_with, table, cause):
    with pytest.raises(SpecError, match=cause):
        read_competition(file_with(table))


def test_a_missing_table_is_named(file_with):
    path = file_with("")
    (path.parent / "data" / "thetas.csv").unlink()
    with pytest.raises(SpecError, match=r"tasks\[0\].table: Cannot read .*thetas.csv"):
        read_structure(path)


def test_the_server_is_sent_rows_and_opens_no_file(file_with):
    path = file_with("force\n0.5\n")
    assert read_structure(path)["tasks"][0]["table"] == [{"force": 0.5}]
    with pytest.raises(SpecError, match="give the rows themselves"):
        parse_competition(structure(table=str(path.parent / "data" / "thetas.csv")), [])


ROWS = [{"force": i / 1000} for i in range(12)]
STAGES = {"practice": {"thetas": 3}, "validation": {"lanes": 4}, "test": {"lanes": 5}}


@pytest.mark.parametrize("methodology", ["open", "secret"])
def test_stages_share_no_row_even_across_tasks_with_one_table(methodology):
    written = structure(top={"methodology": methodology, **STAGES}, table=ROWS)
    written["tasks"].append(written["tasks"][0] | {"name": "other"})
    check_playable(made := parse_competition(written))

    def forces(stage, lanes, secret=b"secret"):
        draws = [Draw(made, secret, stage, seed) for seed in range(3)]
        return {x["force"] for d in draws for t in made.tasks for [x] in d.thetas(t, range(lanes))}

    shares = forces("practice", 50), forces("validation", 4), forces("test", 5)
    assert [len(share) for share in shares] == [3, 4, 5]
    assert len(set.union(*shares)) == 12
    assert forces("test", 5, b"another") != shares[2]


def test_too_few_rows_are_refused_at_creation():
    with pytest.raises(SpecError, match="has 11 rows, but the stages share none and need 12"):
        check_playable(competition(top=STAGES, table=ROWS[1:]))


def test_a_repeated_theta_is_refused_at_creation_however_it_is_written():
    with pytest.raises(SpecError, match="rows 2 and 13 below the header are the same theta"):
        check_playable(competition(top=STAGES, table=[*ROWS, {"observation_scale": [1, 1.0]}]))


def test_a_table_holds_no_distributions():
    with pytest.raises(SpecError, match="values, not distributions"):
        competition(table=[{"force": {"uniform": [0, 1]}}])
