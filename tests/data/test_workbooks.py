import datetime as dt
import json
import re
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, InlineFont, TextBlock
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from support.data_files import load, refusal

import eyechart
from eyechart.data.number_formats import shown
from eyechart.data.table import CellError

DAY = dt.date(2024, 3, 5)
HEADER = ["image", "shop", "code", "date", "total"]
ROWS = [["img/a.png", "north", 7, DAY, 1234.5], ["img/b.png", "north", 42, None, 0.3]]
FORMATS = {"C": "000", "D": "dd/mm/yyyy", "E": '"$"#,##0.00'}
OPTIONS = ":prompt=x,fields=[code,date,total]"
EXPECTED = [
    ({"code": ("007",), "date": ("05/03/2024",), "total": ("$1,234.50",)}, {"shop": "north"}),
    ({"code": ("042",), "date": (), "total": ("$0.30",)}, {"shop": "north"}),
]


def book(**options):
    made = openpyxl.Workbook(**options)
    for row in [HEADER, *ROWS]:
        made.active.append(row)
    for column, code in FORMATS.items():
        for cell in made.active[column]:
            cell.number_format = code
    return made


def saved(made, folder):
    made.save(folder / "d.xlsx")
    return folder / "d.xlsx"


def read(path, options=""):
    return [(s.fields, s.columns) for s in load(f"{path}{OPTIONS}{options}").samples]


def rewritten(path, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(pattern, part) for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(pattern, replacement, part))
    return path


def title(made):
    made.active.insert_rows(1, 3)
    made.active["A1"], made.active["A2"] = "Total", "March, by image"
    made.active.merge_cells("A1:E1")


def two_header_rows(made):
    made.active.insert_rows(1)
    made.active["A1"], made.active["B1"], made.active["C1"] = "image", "shop", "Labels"
    for area in "A1:A2", "B1:B2", "C1:E1":
        made.active.merge_cells(area)


def other_sheets(made):
    hidden = made.copy_worksheet(made.active)
    hidden.sheet_state = "hidden"
    made.create_sheet("Empty", 0)
    made.create_sheet("Notes", 0).append(["total", "is with tax"])


def set_cell(place, value):
    return lambda made: made.active.__setitem__(place, value)


CHANGES = {
    "clean": lambda made: None,
    "title": title,
    "two header rows": two_header_rows,
    "other sheets": other_sheets,
    "empty rows": lambda made: made.active.insert_rows(3, 2),
    "empty columns": lambda made: made.active.insert_cols(1, 2),
    "merged": lambda made: made.active.merge_cells("B2:B3"),
    "merged to the end": lambda made: made.active.merged_cells.add("B2:B1048576"),
    "filtered": lambda made: setattr(made.active.row_dimensions[2], "hidden", True),
    "far format": lambda made: setattr(made.active["XFD1048576"], "number_format", "0"),
    "dates from 1904": lambda made: setattr(made, "epoch", MAC_EPOCH),
    "header case": set_cell("E1", " Total\n"),
    "typed as text": set_cell("C2", "007"),
    "windows path": set_cell("A2", ".\\img\\a.png"),
    "rich text": set_cell("B2", CellRichText("no", TextBlock(InlineFont(b=True), "rth"))),
    "an unused error": set_cell("G2", "#N/A"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_workbook_reads_as_it_is_shown_however_it_is_laid_out(folder, change):
    made = book()
    CHANGES[change](made)
    assert read(saved(made, folder)) == EXPECTED


def test_other_writers_workbooks_read_alike(folder):
    assert read(saved(book(iso_dates=True), folder)) == EXPECTED
    assert read(rewritten(saved(book(), folder), b'ref="A1:E3"', b'ref="A1"')) == EXPECTED
    for options in {}, {"constant_memory": True}:
        with xlsxwriter.Workbook(folder / "d.xlsx", options) as made:
            sheet = made.add_worksheet()
            for column, code in FORMATS.items():
                sheet.set_column(f"{column}:{column}", 9, made.add_format({"num_format": code}))
            for at, row in enumerate([HEADER, *ROWS]):
                sheet.write_row(at, 0, [45356 if value == DAY else value for value in row])
        assert read(folder / "d.xlsx") == EXPECTED
    pd.DataFrame([["img/a.png", "007", DAY, 33.9]], columns=["image", *HEADER[2:]]).to_excel(
        folder / "d.xlsx"
    )
    assert read(folder / "d.xlsx")[0][0] == {
        "code": ("007",),
        "date": ("2024-03-05",),
        "total": ("33.9",),
    }


def test_a_formula_gives_its_stored_result_and_never_a_placeholder(folder):
    made = book()
    made.active["E2"], made.active["D3"] = "=1234+0.5", '=""'
    path = saved(made, folder)
    assert "row 2: total: its formula was never calculated" in refusal(f"{path}{OPTIONS}")
    rewritten(path, rb"(1234\+0.5</f>)<v ?(/>|></v>)", rb"\1<v>0</v>")
    rewritten(path, b'<c r="D3"', b'<c t="str" r="D3"')
    assert "1 problem" in refusal(f"{path}{OPTIONS}")
    assert read(rewritten(path, b"<v>0</v>", b"<v>1234.5</v>")) == EXPECTED


@pytest.mark.parametrize(
    ("value", "cause"), [("#REF!", "shows the error #REF!"), (4111111111111111, "only 15 digits")]
)
def test_a_label_that_the_workbook_has_lost_is_named(folder, value, cause):
    made = book()
    made.active["C3"] = value
    assert re.search(f"row 3: code: .*{cause}", refusal(f"{saved(made, folder)}{OPTIONS}"))


@pytest.mark.parametrize(
    ("value", "format_id", "text"),
    [(45356, 14, "2024-03-05"), (-5, 44, "$(5.00)"), (True, 0, "TRUE"), ("a\r\nb", 0, "a\nb")],
)
def test_built_in_formats(folder, value, format_id, text):
    with xlsxwriter.Workbook(folder / "d.xlsx") as made:
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, ["image", "question", "answer"])
        sheet.write_row(
            1, 0, ["img/a.png", "Q?", value], made.add_format({"num_format": format_id})
        )
    assert load(folder / "d.xlsx").samples[0].answers == (text,)


def test_of_two_sheets_of_samples_one_must_be_chosen(folder):
    made = book()
    second = made.copy_worksheet(made.active)
    second.title = "2024"
    second.delete_rows(2)
    path = saved(made, folder)
    assert "sheets Sheet, 2024. Choose" in refusal(f"{path}{OPTIONS}")
    assert read(path, ",sheet=2024") == EXPECTED[1:]
    assert "Did you mean '2024'" in refusal(f"{path}{OPTIONS},sheet=2025")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(folder, monkeypatch):
    path = saved(book(), folder)
    monkeypatch.setattr("eyechart.data.workbooks.MAX_WORKBOOK_BYTES", 2 * path.stat().st_size)
    assert "unpacks past the limit" in refusal(path)


# What SheetJS's formatter, ssf 0.11.2, gives, without the spaces around it.
SHOWN = [
    (7, "000", "007"),
    (33.9, "0.00", "33.90"),
    (2.5, "0", "3"),
    (0.5, "#.##", ".5"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (1234.5, "[$RM-4409]#,##0.00", "RM1,234.50"),
    (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1,234.50"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
    (-5, "#,##0.00;[Red](#,##0.00)", "(5.00)"),
    (-5, "#,##0.00;[Red]#,##0.00", "-5.00"),
    (0.125, "0.0%", "12.5%"),
    (1234567, "#,##0,", "1,235"),
    (1234, "00000-0000", "00000-1234"),
    (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
    (12, '"INV-"0000', "INV-0012"),
    (12345, "0.00E+00", "1.23E+04"),
    (0.00012, "##0.0E+0", "120.0E-6"),
    (7, "@", "7"),
    (45356, "d-mmm-yy", "5-Mar-24"),
    (45356, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "Tuesday, March 05, 2024"),
    (45356, "[$-409]m/d/yyyy;@", "3/5/2024"),
    (45356, "DD\\.MM\\.YYYY", "05.03.2024"),
    (45356, 'yyyy"年"m"月"d"日"', "2024年3月5日"),
    (45356.58819444444, "yyyy-mm-dd h:mm:ss", "2024-03-05 14:07:00"),
    (0.5881944444444445, "h:mm AM/PM", "2:07 PM"),
    (1.5, "[h]:mm", "36:00"),
    (0.001, "mm:ss.0", "01:26.4"),
    (1, "yyyy-mm-dd", "1900-01-01"),
]


@pytest.mark.parametrize(("value", "code", "text"), SHOWN)
def test_a_number_is_shown_as_its_format_says(value, code, text):
    assert shown(value, code, WINDOWS_EPOCH) == text


@pytest.mark.parametrize(
    ("value", "text"), [(4006381333931, "4006381333931"), (0.1 + 0.2, "0.3"), (1e-7, "0.0000001")]
)
def test_a_number_without_a_format_keeps_its_digits(value, text):
    assert shown(value, "General", WINDOWS_EPOCH) == text


@given(st.decimals(-(10**9), 10**9, places=2))
def test_an_amount_keeps_every_digit(amount):
    assert shown(float(amount), "#,##0.00", WINDOWS_EPOCH) == f"{amount + Decimal(0):,.2f}"


@given(st.floats(allow_nan=False), st.text('0#?.,;%E+-"\\[]$<=1ymdhs/_* @', max_size=12))
def test_any_format_gives_text_or_a_reason(value, code):
    try:
        assert isinstance(shown(value, code, WINDOWS_EPOCH), str)
    except CellError as error:
        assert "as Text" in str(error)


def test_a_workbook_and_a_folder_each_give_a_result_with_one_call(folder):
    def model(images, prompt, system=""):
        assert (system, prompt) == ("Be exact.", 'As {"code": ""}')
        return json.dumps({"code": "007", "date": None, "total": "1234.50"})

    def table(data):
        asked = f'{data}:system=[Be exact.],prompt=[As {{"code": ""}}],fields=[code,total]'
        results = eyechart.run(
            model=model, data=asked, out=folder / data.stem / "run", progress=False
        )
        return results.table().query("perturbation == 'clean'")

    assert table(saved(book(), folder))[["metric", "score"]].values.tolist() == [["fields", 50]]
    assert table(folder / "img")[["metric", "errors"]].values.tolist() == [["consistency", 0]]
