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


CANVAS_GROUPS = """\
name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id
"Lovelace, Ada",71,007,ada@example.edu,Lab 1 and Lab 2,Night Owls,5,
"Turing, Alan",72,,alan,Lab 1,,,
"""
CANVAS_ROSTER = """\
Student Name,Student ID,Student SIS ID,Email,Section Name
Ada Lovelace,71,007,ada@example.edu,Lab 1
Ada Lovelace,71,007,ada@example.edu,Lab 2
Alan Turing,72,,alan@example.edu,Lab 1
"""
CANVAS_GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,Car (901),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,100.00,(read only)
"Lovelace, Ada",71,007,ada,Lab 1,88.00,88.00
"Student, Test",99,,5f3c0a,Lab 1,,
"""
MOODLE_PARTICIPANTS = """\
\ufeff"First name","Last name","Email address",Groups
Ada,Lovelace,ada@example.edu,"Owls, at night"
Alan,Turing,alan@example.edu,
"""
MOODLE_GROUPS = """\
\ufeffGrouping,Group,"First name",Surname,"ID number","Email address"
Teams,Owls,Ada,Lovelace,007,ada@example.edu
Teams,Empty,,,,
"[Not in a group]","No group",Alan,Turing,,alan@example.edu
"""
ADA, ALAN = "ada@example.edu", "alan@example.edu"


@pytest.mark.parametrize(
    ("text", "students"),
    [
        (
            CANVAS_GROUPS,
            [
                ("007", "Night Owls", "Lovelace, Ada", ADA, ADA, "71"),
                ("alan", None, "Turing, Alan", None, "alan", "72"),
            ],
        ),
        (
            CANVAS_ROSTER,
            [
                ("007", None, "Ada Lovelace", ADA, None, "71"),
                ("72", None, "Alan Turing", ALAN, None, "72"),
            ],
        ),
        (CANVAS_GRADEBOOK, [("007", None, "Lovelace, Ada", None, "ada", "71")]),
        (
            MOODLE_PARTICIPANTS,
            [
                (ADA, "Owls, at night", "Ada Lovelace", ADA, None, None),
                (ALAN, None, "Alan Turing", ALAN, None, None),
            ],
        ),
        (
            MOODLE_GROUPS,
            [
                ("007", "Owls", "Ada Lovelace", ADA, None, None),
                (ALAN, None, "Alan Turing", ALAN, None, None),
            ],
        ),
        (f"id,team,Name,E-mail\n7,Owls,Ada,{ADA}\n", [("7", "Owls", "Ada", ADA, None, None)]),
    ],
    ids=["groups", "roster", "gradebook", "participants", "overview", "plain"],
)
def test_canvas_and_moodle_exports_are_read_as_they_come(text, students):
    found = roster_of(parse_sheet(text, expect=ROSTER_COLUMNS))
    assert [tuple(dict(student).values()) for student in found] == students


@pytest.mark.parametrize(
    "text",
    [
        MOODLE_PARTICIPANTS + 'Bo,Li,bo@example.edu,"Lab 1, Bats"\nCy,Li,cy@example.edu,Bats\n',
        MOODLE_GROUPS + f"Labs,Lab 1,Ada,Lovelace,007,{ADA}\n",
    ],
)
def test_moodles_several_groups_are_not_taken_for_one_team(text):
    with pytest.raises(InputError, match="choose the teams' grouping"):
        read(text)


def test_an_export_whose_ids_became_decimals_is_refused():
    with pytest.raises(InputError, match=r"line 2.*rewritten as 71\.0"):
        read(CANVAS_GROUPS.replace(",71,", ",71.0,"))
