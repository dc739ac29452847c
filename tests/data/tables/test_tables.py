import io
import sys

import pytest

from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import Choice, Gold, Noul, Score
from jeva.errors import JevaError

TEAM = {"team": Choice(instructions="Who?", criteria={"billing": "Money", "outages": None}, allow_null=True)}


def test_rows_share_one_sorted_choice_and_know_their_lines(files):
    data = files.load('text,label\n"two\nlines",b\n\nthird,a\n')
    choice = Choice(
        instructions="Which option fits this request?", criteria={"a": None, "b": None}, allow_null=True
    )
    assert data.questions == {"label": choice}
    assert list(data.questions["label"].criteria) == ["a", "b"]
    assert all(record.questions["label"] is data.questions["label"] for record in data.records)
    assert [record.id for record in data.records] == [2, 5]
    assert data.places[1].endswith("rows.csv, line 5")


def test_an_id_column_is_the_id(files):
    assert files.load("Ticket ID,text,label\n007,hello,a\n").records[0].id == "007"


def test_every_bad_row_is_in_one_error(files):
    text = 'text,label\nfine,a\nno label,\n,a\none, two,a\n"open,a\nfine too,A\nlookup,#N/A\nfine,a\n'
    with pytest.raises(JevaError) as error:
        files.load(text)
    heading, *lines = str(error.value).splitlines()
    assert heading.endswith("6 problems")
    causes = ["label is blank", "text is blank", "3 cells", "quote", "another spelling of 'a'", "error #N/A"]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), start=3):
        assert line.startswith(f"  line {number}: ")
        assert cause in line


def test_bad_rows_are_skipped_only_on_request_and_each_is_named(files):
    data = files.load("text,label\nfine,a\nno label,\n,a\n", skip_bad_rows=True)
    assert [record.state for record in data.records] == ["fine"]
    assert [note[:14] for note in data.notes if "Skipped" in note] == ["Skipped line 3", "Skipped line 4"]


def test_an_unquoted_comma_does_not_hide_in_a_spare_column(files):
    with pytest.raises(JevaError, match="line 3: has a cell under no column name"):
        files.load("text,label,\nfine,a,\none, two,a\n")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("query,message,label", r"could hold the text: 'query', 'message'.*--text-column"),
        ("text,intent,category", r"could hold the label: 'intent', 'category'.*--label-column"),
        ("text,Text,label", "could hold the text"),
        ("text,colour,size", r"'colour', 'size'.*--label-column"),
    ],
)
def test_ambiguous_columns_name_the_flag(files, header, message):
    with pytest.raises(JevaError, match=message):
        files.load(f"{header}\na,b,c\n")


def test_flags_settle_columns_and_several_texts_make_an_object(files):
    text = "Subject,Body,intent,category\nHi,there,a,b\n"
    pairs = files.pairs(text, text_column=["subject", "body"], label_column="Category")
    assert pairs == [({"subject": "Hi", "body": "there"}, "b")]
    with pytest.raises(JevaError, match="Did you mean 'intent'"):
        files.load(text, label_column="intnet")


def test_label_text_is_preferred_to_its_number(files):
    assert files.pairs("text,label,label_text\nhi,3,greeting\n") == [("hi", "greeting")]


def test_the_none_label_is_no_option(files):
    data = files.load("text,label\nhi,a\nweather,oos\n", none_label="oos")
    assert list(data.questions["label"].criteria) == ["a"]
    assert data.records[1].gold == {"label": Gold(labels=())}
    assert "No row has the --none-label 'x'" in files.load("text,label\nhi,oos\n", none_label="x").notes[-1]


def test_a_blank_label_is_none_only_when_the_flag_says_so(files):
    text = "text,label\nhi,a\nweather,\n"
    with pytest.raises(JevaError, match="line 3: label: the label is blank"):
        files.load(text, none_label="oos")
    assert files.load(text, none_label="").records[1].gold == {"label": Gold(labels=())}


def test_json_labels_may_be_numbers_or_several(files):
    text = files.jsonl({"text": "a", "label": 7}, {"text": "b", "label": [7.0, "x"]})
    assert files.pairs(text) == [("a", "7"), ("b", "7", "x")]


def test_remembered_questions_check_the_labels(files):
    data = files.load("text,label\nhi,billing\n", questions=TEAM)
    assert data.questions is TEAM
    assert data.records[0].gold == {"team": Gold(("billing",))}
    with pytest.raises(
        JevaError, match=r"line 2: the label 'biling' is not an option\. Did you mean 'billing'"
    ):
        files.load("text,label\nhi,biling\n", questions=TEAM)
    assert files.pairs("text,label\nhi,biling\nho,\n", questions=TEAM, need_gold=False) == [("hi",), ("ho",)]


def test_options_replace_the_remembered_criteria(files):
    options = files.write("options.yaml", "z: Last\nnew: Added later\n")
    data = files.load("text,label\nhi,new\n", questions=TEAM, options=options)
    expected = Choice(instructions="Who?", criteria={"new": "Added later", "z": "Last"}, allow_null=True)
    assert data.questions == {"team": expected}


@pytest.mark.parametrize(
    ("question", "cell", "gold"),
    [
        (Noul(instructions="Angry?"), "Yes", Gold(("true",))),
        (Score(criteria=["Low", "High"]), "High", Gold(("1",))),
        (Score(criteria=["Low", "High"]), "0.25", Gold(score=0.25)),
    ],
)
def test_a_label_column_answers_other_question_types(files, question, cell, gold):
    assert files.load(f"text,label\nhi,{cell}\n", questions={"q": question}).records[0].gold == {"q": gold}


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("Question, if I may\n\nhello\n[urgent] help\n", ["Question, if I may", "hello", "[urgent] help"]),
        ("a, b\nc, d\n", ["a, b", "c, d"]),
        ("id,text\n1,hello\n", ["hello"]),
        ("text\nhello, you\nwell, no\n", ["hello, you", "well, no"]),
        ('{"text": "hello"}\n{"state": "x", "text": "there"}\n', ["hello", "there"]),
        ('["one", "two"]', ["one", "two"]),
    ],
)
def test_standard_input_for_a_model_that_remembers(monkeypatch, text, states):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    data = load_user_data(UserData(file="-"), TableSchema(TEAM), need_gold=False)
    assert [record.state for record in data.records] == states


def test_bare_text_needs_options(files):
    with pytest.raises(JevaError, match="--options"):
        files.load("where is my parcel\nhello\n", name="requests.txt", need_gold=False)


def test_paths_and_hub_ids_are_found_under_the_data_folder(files, monkeypatch):
    monkeypatch.setenv("JEVA_DATA_DIR", str(files.folder))
    files.write("tables/rows.csv", "text,label\nhi,a\n")
    features = {"label": {"_type": "ClassLabel", "names": ["a", "b"]}}
    for config in ("de", "en"):
        files.write(
            f"hub/org/set/{config}/train.parquet", files.parquet([{"text": config, "label": 1}], features)
        )
    assert load_user_data(UserData(file="tables/rows.csv")).records[0].state == "hi"
    (record,) = load_user_data(UserData(file="org/set:en")).records
    assert (record.state, record.gold["label"].labels) == ("en", ("b",))
    for flags, message in [
        ({"file": "org/set"}, "org/set:CONFIG"),
        ({"file": "org/set:en", "split": "test"}, "no split 'test'"),
        ({"file": "org/other"}, "no copy"),
        ({"file": "tables/row.csv"}, "Cannot read tables/row.csv"),
    ]:
        with pytest.raises(JevaError, match=message):
            load_user_data(UserData(**flags))


@pytest.mark.parametrize(
    ("flags", "rows", "options"),
    [
        ({"file": "tables/banking77/test.csv"}, 3080, 77),
        ({"file": "tables/snli_counterfactual/dev.tsv", "text_column": ["sentence1", "sentence2"]}, 800, 3),
        ({"file": "beir/toole", "split": "test"}, 1656, 199),
        ({"file": "clinc/clinc_oos", "split": "validation", "none_label": "oos"}, 3100, 150),
    ],
)
def test_public_data(data_dir, flags, rows, options):
    data = load_user_data(UserData(**flags))
    (question,) = data.questions.values()
    assert (len(data.records), len(question.options)) == (rows, options)
