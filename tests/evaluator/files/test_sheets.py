import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blindtrial_envs.errors import InputError
from blindtrial_eval.files import sheets
from blindtrial_eval.files.sheets import csv_text, parse_sheet, read_sheet

PLAIN = "game,a,b\npong,1234.5,-2\nqbert,0.25,3\n"
SAME = {
    "plain": PLAIN,
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": "game    a     b\npong  1,234.5  −2\nqbert  .25\t3e0\n",
    "German": "game;a;b\npong;1.234,5;-2\nqbert;0,25;3\n",
    "French": "sep=;\ngame;a;b\npong;1\u202f234,5;-2,0\nqbert;0,25;3,0\n",
    "quoted": '"game", "a", "b"\npong,"1,234.5",-2\nqbert,0.25,3',
    "titled": "Results, March\nby the lab\n\n" + PLAIN,
    "padded title": "Results,,\n,,\n" + PLAIN + ",,\n",
    "comments": "# one, two, three\n" + PLAIN.replace("qbert", "# a remark\nqbert"),
    "header in a comment": "# from a long paper\n# game a b\npong 1234,5 -2\nqbert 0,25 3,0\n",
    "pandas index": ",game,a,b\n0,pong,1234.5,-2\n1,qbert,0.25,3\n",
    "saved twice": ",Unnamed: 0,game,a,b\n0,0,pong,1234.5,-2\n1,1,qbert,0.25,3\n",
    "printed frame": "  game a b\n0 pong 1234.5 -2\n1 qbert 0.25 3\n",
    "trailing commas": PLAIN.replace("\n", ",\n"),
    "Markdown": "```\n| game | a | b |\n|:--|--:|--:|\n|pong|1234.5|-2|\n|qbert|0.25|3|\n```\n",
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(form):
    sheet = parse_sheet(SAME[form])
    assert sheet.header == ["game", "a", "b"]
    assert [row.cells[0] for row in sheet.rows] == ["pong", "qbert"]
    assert (sheet.numbers(1), sheet.numbers(2)) == ([1234.5, 0.25], [-2, 3])


@pytest.mark.parametrize(
    "text",
    [
        "force\n0.001\n2\n",
        "force\n0,001\n2,0\n",
        "My thetas\n\nforce\n0.001\n2",
        "force,\n0.001,\n2,\n",
        "# force\n1e-3\n2\n",
        ",force\n0,0.001\n1,2\n",
    ],
)
def test_a_single_column(text):
    sheet = parse_sheet(text)
    assert (sheet.header, sheet.numbers(0)) == (["force"], [0.001, 2])


def test_a_roster_keeps_zeros_blanks_and_line_numbers():
    text = "Class list,2027\nStudent ID,Team\n007,Red\u00a0team\n\n010,\n#12,E\u0301mile\n"
    sheet = parse_sheet(text, expect=["student_id", "team"])
    assert (sheet.column("student_id"), sheet.column("team")) == (0, 1)
    assert sheet.rows == [(3, ["007", "Red team"]), (5, ["010", ""]), (6, ["#12", "Émile"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("t,a,a\nx,1,2", "2 columns named 'a'"),
        ("t,a\nx,1,5\ny,2,5\n", r"line 2 \('x'\): found 3 cells, but the header names 2"),
        ("t a b\nx 1 2\ny 1\nz 1 2", r"line 3 \('y'\): found 2 cells"),
        ('t,a\nx,1\n"y,2\nz,3\n', "line 3: a quotation mark is never closed"),
        ('t,a\nw,0\nv,0\nx,1\n"y,2\n"z",3\n', "line 5: a quotation mark is never closed"),
        ("t,a\nx,1\ny,\n", r"line 3 \('y'\), column 'a': the cell is blank"),
        ("t,a\nx,nan\n", "'nan' is not a number"),
        ("a\n1\n#DIV/0!\n", "line 3, column 'a': '#DIV/0!' is not a number"),
        ("t,a\nx,1e999\n", "too large"),
        ('t,a\nx,"1,250"\ny,7\n', "line 2 .*could be 1250 or 1.250"),
        ("t;a\nx;1.250\ny;7\n", "is ambiguous"),
        ("t;a\nx;1.5\ny;2,5\n", "line 3 .*decimal mark is the point"),
        (",".join(f"c{i}" for i in range(2001)), "limit of 2,000 columns"),
        ("t,a\nx,1\n" + "1," * 20_000, "line 3: it has 20,001 cells"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_by_its_place(text, message):
    with pytest.raises(InputError, match=message):
        sheet = parse_sheet(text)
        sheet.numbers(sheet.column("a"))


def test_the_decimal_mark_can_be_given():
    sheet = parse_sheet("t;a\nx;1.250\n")
    assert (sheet.numbers(1, "."), sheet.numbers(1, ",")) == ([1.25], [1250])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_with_the_remedy(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("team\nÉmile\n", encoding=encoding)
    with pytest.raises(InputError, match="save it as 'CSV UTF-8'"):
        read_sheet(tmp_path / "t.csv")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sheets, limit, 5)
    (tmp_path / "t.csv").write_text(PLAIN)
    with pytest.raises(InputError, match="the limit of"):
        read_sheet(tmp_path / "t.csv")


names = st.text("=+-@'\"#,;| \t\naé1", min_size=1, max_size=8).filter(lambda s: s == s.strip())


@given(st.lists(names, min_size=1, max_size=5))
def test_written_names_are_no_formulas_and_read_back_the_same(written):
    text = csv_text(["team", "score"], [[name, -1.5] for name in written])
    for name, score in list(csv.reader(io.StringIO(text)))[1:]:
        assert name[0] not in "=+-@"
        assert score == "-1.5"
    assert [row.cells[0] for row in parse_sheet(text, expect=["team"]).rows] == written


@given(st.text("ab1.,;|#\"' \t\r\n-", max_size=40))
def test_any_text_is_read_or_refused_clearly(text):
    try:
        sheet = parse_sheet(text)
    except InputError as error:
        assert str(error).startswith("The table")
    else:
        assert all(len(row.cells) == len(sheet.header) for row in sheet.rows)
