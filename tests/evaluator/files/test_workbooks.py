import openpyxl
import pandas as pd
import pytest

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import read_sheet
from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of


@pytest.mark.parametrize("name", ["book.xlsx", "book.ods"])
def test_a_workbook_reads_as_its_table(tmp_path, name):
    frame = pd.DataFrame({"id": [20261234567, "007"], "team": ["A; b", "É"], "x": [1.125, -2]})
    frame.to_excel(tmp_path / name, index=False, startrow=2, startcol=1)
    sheet = read_sheet(tmp_path / name, expect=ROSTER_COLUMNS)
    assert (sheet.header, sheet.numbers(2)) == (["id", "team", "x"], [1.125, -2])
    assert [row.line for row in sheet.rows] == [4, 5]
    assert [(own.student_id, own.team) for own in roster_of(sheet)] == [
        ("20261234567", "A; b"),
        ("007", "É"),
    ]


def test_one_of_several_sheets_is_named(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for name in "Old", "New":
        book.create_sheet(name).append([name, "score"])
    book.save(path)
    with pytest.raises(InputError, match=r"has 2 sheets.*book\.xlsx#New"):
        read_sheet(path)
    assert read_sheet(f"{path}#New").header == ["New", "score"]
    with pytest.raises(InputError, match="did you mean 'New'"):
        read_sheet(f"{path}#Neww")


def test_a_stray_cell_or_damage_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active["A1"] = book.active["AA1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="limit of 25,000,000 cells"):
        read_sheet(path)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="is damaged"):
        read_sheet(path)
