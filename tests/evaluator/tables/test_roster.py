import pytest

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import parse_sheet
from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of


def read(text):
    return [(s.student_id, s.team) for s in roster_of(parse_sheet(text, expect=ROSTER_COLUMNS))]


@pytest.mark.parametrize(
    "text",
    [
        "student_id,team\n007,Night Owls\n008,2\n",
        "\ufeffStudent ID;Team\r\n007;Night  Owls \r\n;\r\n008;2\r\n",
        "CS 394R, spring\n\nName\tGroup\tID\nAda\tNight Owls\t007\nBo\t2\t008\n",
        ",student_id,team\n0,007,Night Owls\n1,008,2\n2,007,night owls\n",
        "Student #,Team #\n007,Night Owls\nStudent #,Team #\n008,2\n",
        "Last name,ID number,Groups\nAda,007,Night Owls\nBo,008,2\n",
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
        ("student_id,team\n1,#N/A\n2,#N/A\n", "line 2, column 'team': '#N/A' looks like a blank"),
        ("student_id,team\n1,Owls\n2,tbd\n", "line 3, column 'team': 'tbd' looks like a blank"),
        ("student_id,team\n1,Owls\n#2,\n", r"line 3 \('#2'\), column 'team': is blank"),
        ("team,student_id\nOwls,1\n# 2,2\n", "could be a team or a comment"),
        ("student_id;team\n101, 102;Owls\n", "is not one id"),
        ("student_id team\n1 Lab 2\n", "more words than its header"),
        ("id,name,team\n1,Doe, Jo,Owls\n", "line 2.*found 4 cells"),
    ],
)
def test_a_roster_that_could_be_misread_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_row_that_starts_with_a_hash_and_ends_in_blanks_is_kept():
    assert read("team,student_id,email\n#1,007,a@b.org\n#1,008,\n# a remark\n") == [
        ("007", "#1"),
        ("008", "#1"),
    ]
