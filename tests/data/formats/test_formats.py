import csv
import gzip
import io
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jeva.errors import JevaError

ROWS = [("Charged twice, again", "NA"), ("Das Café öffnet nicht; schade", "007"), ('He said "no"', "null")]
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(rows=ROWS, header=("text", "label"), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return text.getvalue()


CLEAN = delimited()
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": delimited(delimiter=";"),
    "tabs": delimited(delimiter="\t"),
    "bars": delimited(delimiter="|"),
    "unknown names": delimited(header=("Anliegen", "Abteilung"), delimiter=";"),
    "sep line": "sep=;\n" + delimited(delimiter=";"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "spaces around quotes": delimited(quoting=csv.QUOTE_ALL).replace('","', '" , "').replace("\n", " \n"),
    "stray spaces": delimited([(f" {text} ", f"{label}\xa0") for text, label in ROWS], (" Text ", "LABEL ")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-32": CLEAN.encode("utf-32"),
    "padded windows-1252": CLEAN.encode("cp1252") + bytes(512),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title rows": "Tickets\nExported,2024-05-01\n\n" + CLEAN,
    "title, one known name": "Exported,2024-05-01\n" + delimited(header=("text", "Abteilung")),
    "title, no known name": "Mai,\n" + delimited(header=("Anliegen", "Abteilung")),
    "blank rows": CLEAN.replace("NA\n", "NA\n\n,\n  \n") + ",\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "index column": delimited([(i, *row) for i, row in enumerate(ROWS)], ("", "text", "label")),
    "joined files": delimited(ROWS[:1]) + "\ufeff" + delimited(ROWS[1:]),
    "fenced": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "json lines": "".join(json.dumps(row) + "\n" for row in OBJECTS),
    "json array": json.dumps(OBJECTS, indent=2),
    "json on one line": json.dumps(OBJECTS),
    "json objects in a row": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "wrapped json": json.dumps({"version": 1, "data": OBJECTS}),
    "json columns": json.dumps({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}),
    "pandas json": json.dumps({key: dict(enumerate(row[key] for row in OBJECTS)) for key in OBJECTS[0]}),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_the_same_as_a_clean_file(files, form):
    assert files.pairs(SAME_AS_CLEAN[form], name="rows") == ROWS


def test_workbooks_and_parquet_read_the_same_too(files):
    book = files.xlsx(notes=[["Read me"]], data=[["Tickets"], [], ["Text", "Label"], *ROWS])
    assert files.pairs(book, name="rows.xlsx") == ROWS
    assert files.pairs(files.parquet(OBJECTS), name="rows.parquet") == ROWS


CELLS = st.text('ab ,;|\t\n"é', min_size=1).map(str.strip).filter(bool)


@given(texts=st.lists(CELLS, min_size=1, max_size=6), delimiter=st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(files, texts, delimiter):
    rows = [(text, "x") for text in texts]
    assert files.pairs(delimited(rows, delimiter=delimiter)) == rows


def test_workbook_numbers_are_read_as_shown(files):
    rows = [["text", "label"], ["a", 7], ["b", 7], ["c", 12.0], ["d", 1.5], ["e", True], [404, 1.1]]
    book = files.xlsx({"B2": "000", "B7": "0.00"}, data=rows)
    expected = [("a", "007"), ("b", "7"), ("c", "12"), ("d", "1.5"), ("e", "TRUE"), ("404", "1.10")]
    assert files.pairs(book) == expected


def test_two_likely_sheets_need_a_flag(files):
    book = files.xlsx(May=[["text", "label"], ["a", "x"]], June=[["text", "label"], ["b", "y"]])
    with pytest.raises(JevaError, match=r"'May', 'June'.*--sheet"):
        files.load(book)
    assert files.pairs(book, sheet="june") == [("b", "y")]


def test_class_numbers_become_names(files):
    features = {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    assert files.pairs(files.parquet([{"text": "woof", "label": 1}], features)) == [("woof", "dog")]
    with pytest.raises(JevaError, match="row 1: label: the label is blank"):
        files.load(files.parquet([{"text": "hm", "label": -1}], features))


def test_quotes_in_an_unquoted_tsv_are_text(files):
    text = 'text\tlabel\n"Hi" she said\tx\n"open\ty\nshut"\tx\n'
    assert files.pairs(text) == [('"Hi" she said', "x"), ('"open', "y"), ('shut"', "x")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Где посылка", "cp1251"), ("荷物はどこ", "shift_jis"), ("le problème", "mac_roman")],
)
def test_other_code_pages_need_a_flag(files, text, encoding):
    content = f"text,label\n{text},x\n".encode(encoding)
    with pytest.raises(JevaError, match=r"line 2.*--encoding"):
        files.load(content)
    assert files.pairs(content, encoding=encoding) == [(text, "x")]


def test_damaged_utf8_is_not_taken_for_windows_1252(files):
    with pytest.raises(JevaError, match="line 3: byte 0xe9"):
        files.load("text,label\ncafé,x\n".encode() + b"th\xe9,y\n")
    assert files.pairs("text,label\n„Gruß“,x\n".encode("cp1252")) == [("„Gruß“", "x")]


def test_guesses_and_omissions_are_warned_about(files):
    notes = " ".join(files.load(("Tickets\n" + CLEAN).encode("cp1252")).notes)
    assert "Windows-1252" in notes
    assert "The header is line 2; what is above it ('Tickets') was skipped" in notes


def test_a_label_that_is_also_a_column_name_does_not_move_the_header(files):
    rows = [("wo ist mein Paket", "bug"), ("wie geht das hier", "question"), ("was kostet das", "question")]
    assert files.pairs(delimited(rows, ("Anliegen", "Art"))) == rows


def test_a_file_with_no_header_never_loses_its_first_row(files):
    with pytest.raises(JevaError, match=r"looks like data.*--header-line 0"):
        files.load(delimited(header=None))
    assert files.pairs(delimited(header=None), header_line=0) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"), [("荷物", "iso2022_jp"), ("包裹", "hz"), ("Где моя посылка", "utf-7")]
)
@pytest.mark.parametrize("rows", [0, 200])
def test_a_seven_bit_encoding_is_honoured(files, text, encoding, rows):
    content = f"text,label\n{text},x\n" + "plain,x\n" * rows
    assert files.pairs(content.encode(encoding), encoding=encoding)[0] == (text, "x")


@pytest.mark.parametrize(("text", "encoding"), [("plain", "utf-16"), ("café", "cp1251")])
def test_the_flag_leaves_a_file_that_shows_its_own_encoding(files, text, encoding):
    assert files.pairs(f"text,label\n{text},x\n", encoding=encoding) == [(text, "x")]


@pytest.mark.parametrize(
    ("text", "encoding"), [("荷物は C:\\temp ~0 にあります", "shift_jis"), ("包裹在哪裡\uff5e", "cp950")]
)
def test_the_flag_is_not_swapped_for_a_related_encoding(files, text, encoding):
    content = "text,label\n" + f"{text},x\n" * 30
    assert files.pairs(content.encode(encoding), encoding=encoding)[0] == (text, "x")
