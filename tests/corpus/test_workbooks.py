"""Excel workbooks: their sheets, kinds of cell and limits."""

import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from aiayn.base.errors import UserError
from readers import SIX, read


def workbook(rows, change=lambda sheet: sheet):
    """`change` edits the sheet's XML, to give what no library would write."""
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, change(text) if name.endswith("sheet1.xml") else text)
    return changed.getvalue()


def test_a_workbook_costs_only_what_it_stores(written):
    rows = [(f"row {number}", f"Zeile {number}") for number in range(1_000)]

    def spread_out(sheet):
        sheet = sheet.replace("</row>", '<c r="XFD1" s="0"/></row>')
        return sheet.replace('<row r="1000"', '<row r="2000000000"')

    assert written({"a.xlsx": workbook(rows, spread_out)}) == rows


def test_a_workbook_is_refused_with_the_true_cause(written):
    with pytest.raises(UserError, match="text in only one column"):
        written({"a.xlsx": workbook([pair[:1] for pair in SIX])})
    with pytest.raises(UserError, match="line 2: has text beyond the limit of 1,024 columns"):
        written({"a.xlsx": workbook(SIX, lambda sheet: sheet.replace('"B2"', '"XFD2"'))})
    empty_cells = "<c/>" * 200_000 + "</row>"
    with pytest.raises(UserError, match="over 500,000 XML tags"):
        written({"a.xlsx": workbook(SIX, lambda sheet: sheet.replace("</row>", empty_cells))})


def test_a_workbooks_sheets_and_kinds_of_cell(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Made for a test", "only"])
    for name, rows in {
        "One": SIX,
        "Two": [(7, 1.5), (datetime(2020, 1, 2), True), ("#N/A", "x")],
    }.items():
        sheet = book.create_sheet(name)
        for row in [("A title",), (), ("English", "German"), *rows]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    pairs, dropped = read("a.xlsx", folder=tmp_path)
    assert pairs == [*SIX, ("7", "1.5"), ("2020-01-02", "TRUE")]
    assert dropped == {"above the header": 2, "blank source": 1}
    assert "the sheet 'Sheet' is left out" in capsys.readouterr().err
