import gzip
import json

import pytest

from jeva.data.formats.beir import read_beir
from jeva.data.formats.records import read_records
from jeva.decisions import Choice, Gold, Noul, Score
from jeva.errors import JevaError

QUESTIONS = {"team": {"type": "choice", "criteria": {"b": "Bills", "a": None}, "allow_null": True}}
RECORD = {"id": "t1", "state": "Charged twice", "questions": QUESTIONS, "gold": {"team": {"label": "b"}}}


def test_records_share_their_questions(files):
    first, second = read_records(
        files.write("r.jsonl.gz", gzip.compress(files.jsonl(RECORD, RECORD).encode()))
    )
    assert first.to_dict() == RECORD
    assert first.questions["team"] is second.questions["team"]


def test_questions_and_gold_may_be_json_strings(files):
    row = {**RECORD, "questions": json.dumps(QUESTIONS), "gold": json.dumps(RECORD["gold"])}
    for content in (files.jsonl(row), files.parquet([row]), files.xlsx(data=[list(row), list(row.values())])):
        data = files.load(content, name="records")
        assert [record.to_dict() for record in data.records] == [RECORD]
        assert data.questions is None


def test_every_bad_line_is_reported(files):
    lines = [
        '{"state": "cut off',
        json.dumps(RECORD),
        '{"state": "a", "state": "b"}',
        json.dumps({**RECORD, "gold": {"team": {"label": "c"}}}),
        json.dumps({**RECORD, "gold": '{"team": {"label": "a", "label": "b"}}'}),
        "[1]",
    ]
    with pytest.raises(JevaError) as error:
        read_records(files.write("r.jsonl", "\n".join(lines)))
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        f"line {number}" for number in (1, 3, 4, 5, 6)
    ]
    assert "line 4: gold.team: label: 'c' is not an option" in str(error.value)


def test_faults_in_an_array_are_placed_by_line(files):
    text = f'[\n {json.dumps(RECORD)},\n {{"a": 1, "a": 2}},\n {{"state": 3}}\n]'
    with pytest.raises(JevaError, match=r"(?s)line 3: the key 'a' is repeated.*line 4: state"):
        read_records(files.write("r.json", text))
    with pytest.raises(JevaError, match="line 2: not valid JSON"):
        read_records(files.write("r.json", f"[\n{json.dumps(RECORD)}"))


def test_what_records_cannot_use_is_refused(files):
    with pytest.raises(JevaError, match="Leave out --none-label"):
        files.load(files.jsonl(RECORD), none_label="x")
    with pytest.raises(JevaError, match="no record has gold"):
        files.load(files.jsonl({**RECORD, "gold": None}))
    with pytest.raises(JevaError, match="struct"):
        files.load(files.parquet([RECORD]))


PETS = {"decision_type": "choice", "options": ["cat", "dog"], "allow_null": True}
PET_CHOICE = Choice(instructions="Q", criteria={"cat": "cat", "dog": "dog"}, allow_null=True)


@pytest.mark.parametrize(
    ("row", "question", "gold"),
    [
        ({**PETS, "target_index": 1}, PET_CHOICE, Gold(("dog",))),
        ({**PETS, "target_index": None}, PET_CHOICE, Gold(())),
        ({**PETS, "target_probs": [0.5, 0.125, 0.375]}, PET_CHOICE, Gold(None, {"cat": 0.125, "dog": 0.375})),
        (
            {"decision_type": "choice", "options": ["x", "x"], "target_index": 1},
            Choice(instructions="Q", criteria={"x #0": "x", "x #1": "x"}),
            Gold(("x #1",)),
        ),
        (
            {"decision_type": "noul", "options": ["false", "true"], "p_true": 0.75, "target_index": None},
            Noul(instructions="Q"),
            Gold(None, {"false": 0.25, "true": 0.75}),
        ),
        (
            {"decision_type": "noul", "options": ["holds", "fails"], "positive_index": 0, "target_index": 0},
            Noul(instructions="Q", criteria={"true": "holds", "false": "fails"}),
            Gold(("true",)),
        ),
        (
            {"decision_type": "score", "options": ["low", "high"], "values": [1, 5], "score": 2},
            Score(instructions="Q", criteria=["low", "high"], values=[1, 5]),
            Gold(score=2.0),
        ),
    ],
)
def test_the_authors_rows(files, row, question, gold):
    (record,) = files.load(files.jsonl({"state": "S", "question": "Q", **row})).records
    assert (record.state, record.questions, record.gold) == ("S", {"decision": question}, {"decision": gold})


@pytest.mark.parametrize("fault", [{"target_index": 2}, {"target_index": -1}, {"target_probs": [1.0]}])
def test_the_authors_targets_are_checked(files, fault):
    with pytest.raises(JevaError, match=f"line 1: {next(iter(fault))}"):
        files.load(files.jsonl({"state": "S", "question": "Q", **PETS, **fault}))


def test_beir(files):
    documents = [{"_id": "d1", "title": "One", "text": "first"}, {"_id": 2, "title": "", "text": "second"}]
    files.write("corpus.jsonl", files.jsonl(*documents))
    files.write("queries.jsonl", files.jsonl(*({"_id": f"q{n}", "text": f"query {n}"} for n in range(3))))
    files.write("qrels/test.tsv", "query-id\tcorpus-id\tscore\nq0\td1\t1\nq0\t2\t2\nq1\td1\t0\nq1\t2\t1\n")
    files.write("qrels/dev.tsv", "query-id\tcorpus-id\tscore\nq9\td1\t1\nq0\td9\t1\n")
    first, second = read_beir(files.folder, "test")
    assert first.questions["match"] is second.questions["match"]
    assert first.questions["match"].criteria == {"d1": "One: first", "2": "second"}
    assert (first.id, first.state, first.gold["match"].labels) == ("q0", "query 0", ("d1", "2"))
    assert second.gold["match"].labels == ("2",)
    with pytest.raises(JevaError, match=r"(?s)line 2: query 'q9'.*line 3: document 'd9'"):
        read_beir(files.folder, "dev")
