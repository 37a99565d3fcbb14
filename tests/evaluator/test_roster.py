import pytest

from blindtrial_envs.errors import InputError
from blindtrial_eval.roster import ROSTER_COLUMNS, roster_of
from blindtrial_eval.sheets import parse_sheet


def read(text):
    return [(s.student_id, s.team) for s in roster_of(parse_sheet(text, expect=ROSTER_COLUMNS))]


@pytest.mark.parametrize(
    "text",
    [
        "student_id,team\n007,Night Owls\n008,2\n",
        "\ufeffStudent ID;Team\r\n007;Night  Owls \r\n;\r\n008;2\r\n",
        "CS 394R, spring\n\nName\tGroup\tID\nAda\tNight Owls\t007\nBo\t2\t008\n",
        ",student_id,team\n0,007,Night Owls\n1,008,2\n2,007,night owls\n",
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(text):
    assert read(text) == [("007", "Night Owls"), ("008", "2")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("student_id,team\n1,Owls\n2,\n", "line 3, column 'team': is blank"),
        ("student_id,team\n1,Owls\n1,Bats\n", "'Owls' on line 2 and in 'Bats' on line 3"),
        ("student_id,team\n2.0271E+11,Owls\n", "rounded this id"),
        ("student_id,team\n1,Ow\x1bls\n", "control characters"),
        ("1,Owls\n2,Bats\n", "starts with the header student_id,team"),
        ("student_id,team\n", "lists 0 students"),
    ],
)
def test_a_roster_that_could_be_misread_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
