"""The files of annotation tools, trackers and other classifiers."""

import csv
import io
import json

import pytest

from jeva import Choice, JevaError
from jeva.data.user_data import UserData, has_splits, load_user_data

RAIN, SUN, BOTH, CALM = "It pours all day", "Not a cloud today", "Sun between showers", "Nothing to report"


def verdict(text, label, answer, **others):
    return {"text": text, "label": label, "answer": answer, "_task_hash": 1, **others}


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_prodigy_gives_only_accepted_labels(files, name):
    rows = [
        verdict(RAIN, "sun", "reject"),
        verdict(RAIN, "rain", "accept"),
        verdict(SUN, "sun", "accept"),
        verdict(CALM, "rain", "reject"),
        verdict("Unreadable", "sun", "ignore"),
        verdict("Disputed", "sun", "accept"),
        verdict("Disputed", "sun", "reject"),
    ]
    text = as_csv(rows) if name == "rows.csv" else files.jsonl(*rows)
    assert files.pairs(text, name) == [(RAIN, "rain"), (SUN, "sun")]
    assert len(files.load(text, name, need_gold=False).records) == len(rows)


def test_prodigy_verdicts_on_one_text_are_joined(files):
    rows = [verdict(BOTH, label, "accept") for label in ("rain", "sun")]
    rows += [verdict(CALM, label, "reject") for label in ("rain", "sun")]
    assert files.pairs(files.jsonl(*rows)) == [(BOTH, "rain", "sun"), (CALM,)]


def test_prodigy_choices(files):
    options = [{"id": 0, "text": "rain"}, {"id": 1, "text": "sun"}]
    rows = [(BOTH, [0, 1], "accept"), (RAIN, [1], "reject"), (CALM, [], "accept"), (SUN, [1], "accept")]
    text = files.jsonl(*({"text": t, "options": options, "accept": own, "answer": a} for t, own, a in rows))
    assert files.pairs(text) == [(BOTH, "rain", "sun"), (CALM,), (SUN, "sun")]


@pytest.mark.parametrize("name", ["flat.csv", "min.json"])
def test_label_studio_flat(files, name):
    several = {"choices": ["rain", "sun"]}
    cells = {BOTH: json.dumps(several) if name == "flat.csv" else several, RAIN: "rain", SUN: "sun"}
    rows = [{"annotator": 1, "id": 7, "text": text, "topic": cell} for text, cell in cells.items()]
    pairs = files.pairs(as_csv(rows) if name == "flat.csv" else json.dumps(rows), name)
    assert pairs == [(BOTH, "rain", "sun"), (RAIN, "rain"), (SUN, "sun")]


def test_an_object_never_becomes_a_class(files):
    rows = [{"text": RAIN, "label": json.dumps([{"start": 0, "labels": ["x"]}])}, {"text": SUN, "label": "a"}]
    with pytest.raises(JevaError, match=r"line 2: .*--label-column COLUMN\.KEY"):
        files.load(as_csv(rows))


def annotation(*labels, **others):
    return {"result": [{"from_name": "sky", "type": "choices", "value": {"choices": labels}}], **others}


@pytest.mark.parametrize("flags", [{}, {"text_column": "data.text"}, {"label_column": "sky"}])
def test_label_studio_in_full(files, flags):
    given = {
        RAIN: [annotation("sun", was_cancelled=True), annotation("rain")],
        CALM: [],
        BOTH: [annotation("rain", "sun")],
    }
    tasks = [
        {"id": 10 + n, "data": {"text": text, "label": "old"}, "annotations": own}
        | {"predictions": [annotation("snow")]}
        for n, (text, own) in enumerate(given.items())
    ]
    assert files.pairs(json.dumps(tasks), "full.json", **flags) == [(RAIN, "rain"), (BOTH, "rain", "sun")]
    data = files.load(json.dumps(tasks), "full.json", **flags)
    assert [record.id for record in data.records] == [10, 12] and data.places[1].endswith("row 3")


def test_each_control_of_label_studio_is_a_question(files):
    tasks = [
        {"data": {"text": text, "label": "old"}, "annotations": [annotation(label)]}
        for text, label in [(RAIN, "rain"), (SUN, "sun")]
    ]
    for stars, task in enumerate(tasks, start=1):
        rating = {"from_name": "stars", "type": "rating", "value": {"rating": stars}}
        task["annotations"][0]["result"].append(rating)
    questions = files.load(json.dumps(tasks), "full.json").questions
    assert {name: one.type for name, one in questions.items()} == {"sky": "choice", "stars": "score"}


def annotated(kind, *values):
    results = [{"from_name": "sky", "type": kind, "value": {kind: value}} for value in values]
    return json.dumps(
        [
            {"data": {"text": text, "category": "email"}, "annotations": [{"result": [result]}]}
            for text, result in zip((RAIN, BOTH), results, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("paths", "labels"), [([["sun"]], ["sun"]), ([["wet", "rain"], ["sun"]], ["wet > rain", "sun"])]
)
def test_a_taxonomy_of_label_studio(files, paths, labels):
    assert files.pairs(annotated("taxonomy", [["rain"]], paths), "full.json") == [
        (RAIN, "rain"),
        (BOTH, *labels),
    ]


@pytest.mark.parametrize("kind", ["labels", "textarea"])
def test_a_tasks_data_never_stands_in_for_unread_annotations(files, kind):
    text = annotated(kind, ["rain"], ["sun"])
    with pytest.raises(JevaError, match=f"of the type '{kind}'.*--label-column"):
        files.load(text, "full.json")
    with pytest.raises(JevaError, match="no labels"):
        files.load(text, "full.json", text_column="text")
    assert files.pairs(text, "full.json", label_column="category") == [(RAIN, "email"), (BOTH, "email")]


def test_paths_reach_into_json(files):
    tickets = [
        {"body": RAIN, "tags": [{"name": "rain"}]},
        {"body": BOTH, "tags": [{"name": x} for x in "ab"]},
    ]
    flags = {"text_column": "ticket.body", "label_column": "ticket.tags.name"}
    nested = files.jsonl(*({"ticket": one} for one in tickets))
    assert files.pairs(nested, **flags) == [(RAIN, "rain"), (BOTH, "a", "b")]
    sheet = as_csv([{"id": 1, "ticket": json.dumps(one)} for one in tickets])
    assert files.pairs(sheet, **flags | {"label_column": "ticket.tags.0.name"})[1] == (BOTH, "a")
    with pytest.raises(JevaError, match=r"no column is 'ticket\.bdy'"):
        files.load(nested, **flags | {"text_column": "ticket.bdy"})


def test_a_conversation_is_read_whole_or_by_a_path(files):
    turns = [{"role": "assistant", "content": SUN}, {"role": "user", "content": RAIN}]
    text = files.jsonl({"text": turns, "label": "rain"})
    assert files.pairs(text, text_column="text.-1.content") == [(RAIN, "rain")]
    assert files.pairs(text) == [(turns, "rain")]


@pytest.mark.parametrize("first", [["rain"], ["rain", "sun"]])
def test_doccano_unfinished(files, first):
    cells = [first, *[["sun"]] * 20, []]
    text = files.jsonl(*({"text": f"day {n}", "label": own, "Comments": []} for n, own in enumerate(cells)))
    with pytest.raises(JevaError, match=r"line 22: .*--blank-labels skip"):
        files.load(text)
    data = files.load(text, blank_labels="skip")
    assert (len(data.records), data.questions["label"].type) == (21, "tags" if first[1:] else "choice")


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("Labels,Labels", {}),
        ("Labels,Labels", {"label_column": "labels"}),
        ("Labels,Labels.1", {}),
        ("Component/s,Component/s", {"label_column": "Component/s"}),
    ],
)
def test_columns_of_one_name_are_one_list(files, header, flags):
    text = f"Summary,Issue key,{header}\n{RAIN},W-1,rain,\n{BOTH},W-2,rain,sun\n{SUN},W-3,,rain\n"
    assert files.pairs(text, **flags) == [(RAIN, "rain"), (BOTH, "rain", "sun"), (SUN, "rain")]
    assert files.pairs(text, label_column="3", skip_bad_rows=True) == [(RAIN, "rain"), (BOTH, "rain")]


@pytest.mark.parametrize("second", [("calm", "urgent"), ("rain", "rain")])
def test_a_surveys_numbered_column_stays_apart(files, second):
    text = f"text,Q1,Q1.1\n{RAIN},rain,{second[0]}\n{SUN},sun,{second[1]}\n"
    assert files.pairs(text, label_column="Q1") == [(RAIN, "rain"), (SUN, "sun")]
    assert list(files.load(text, label_column=["Q1", "Q1.1"]).questions) == ["Q1", "Q1.1"]


@pytest.mark.parametrize("flags", [{}, {"label_column": "Labels"}])
def test_a_numbered_column_that_may_be_either_is_asked_about(files, flags):
    text = f"text,Labels,Labels.1\n{RAIN},rain,wind\n{SUN},sun,\n"
    with pytest.raises(JevaError, match="one name to join them, or pass --label-column 2"):
        files.load(text, **flags)
    assert files.pairs(text, label_column="2") == [(RAIN, "rain"), (SUN, "sun")]


@pytest.mark.parametrize("header", ["notes,labelled_by", "label_answer,label_probability"])
def test_jevas_own_sheets_have_one_text(files, header):
    text = f"text,label,{header}\n{RAIN},rain,Take a coat along,1\n{SUN},sun,Wear a wide hat,1\n"
    assert files.pairs(text) == [(RAIN, "rain"), (SUN, "sun")]


@pytest.mark.parametrize(
    "names",
    [
        ("Summary", "Description"),
        ("title", "text"),
        ("Kurzinfo", "Message"),
        ("Tema", "text"),
        ("text", "details"),
    ],
)
def test_a_second_text_is_asked_about(files, names):
    text = f"{','.join(names)},Team\n{RAIN},See the photo,rain\n{SUN},As it says above,sun\n"
    with pytest.raises(JevaError, match=f"--text-column '{names[0]}' --text-column '{names[1]}'"):
        files.load(text)
    assert list(files.load(text, text_column=names).records[0].state.values()) == [RAIN, "See the photo"]


@pytest.mark.parametrize(
    "text",
    [
        f'__label__rain {RAIN}\n__label__rain __label__sun {BOTH}, "they" say\n',
        f'{RAIN}\t__label__rain\n{BOTH}, "they" say __label__rain __label__sun\n',
    ],
)
def test_fasttext(files, text):
    assert files.pairs(text, "train.txt") == [(RAIN, "rain"), (f'{BOTH}, "they" say', "rain", "sun")]
    asked = {"sky": Choice(criteria={"rain": None, "sun": None})}
    assert files.load(text, "train.txt", asked, need_gold=False).records[0].state == RAIN


NLU = """version: "3.1"
nlu:
- regex: zip
  examples: |
    - \\d{5}
- intent: rain
  examples: |
    - It [pours](kind:rain) [all day]{"entity": "time"}
- intent: no
  examples:
  - text: |
      Nothing to [report][{"entity": "a"}, {"entity": "b"}]
    metadata: {mood: calm}
"""


@pytest.mark.parametrize("name", ["nlu.yml", "pasted.txt"])
def test_rasa(files, name):
    assert files.pairs(NLU, name) == [(RAIN, "rain"), (CALM, "no")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("rain: Wet weather\n", "only Rasa's YAML"), (NLU.replace("- It", "It"), "does not begin with a dash")],
)
def test_other_yaml_is_refused(files, text, message):
    with pytest.raises(JevaError, match=message):
        files.load(text, "rows.yaml")


def test_a_folder_for_each_class(files):
    for name, text in {
        "rain/1.txt": f"{RAIN}\n",
        "sun, hot/7": SUN,
        "rain/.DS_Store": "\0",
        "README": "x",
    }.items():
        files.write(f"sky/{name}", text)
    settings = UserData(file=str(files.folder / "sky"))
    found = [(one.id, one.state, *one.gold["label"].labels) for one in load_user_data(settings).records]
    assert found == [("rain/1.txt", RAIN, "rain"), ("sun, hot/7", SUN, "sun, hot")]
    assert not has_splits(settings.file)
    files.write("sky/rain/2.txt", "")
    with pytest.raises(JevaError, match=r"file rain/2\.txt: text: the text is blank"):
        load_user_data(settings)


@pytest.mark.parametrize("name", ["train/rain/1.txt", "2026/rows.csv", "train/1.txt"])
def test_other_folders_are_no_classes(files, name):
    files.write(f"sky/{name}", RAIN)
    with pytest.raises(JevaError, match="folder that holds the classes"):
        load_user_data(UserData(file=str(files.folder / "sky")))
