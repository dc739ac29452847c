"""Each converter, through a built-in source's YAML, on invented rows in the hub's columns."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
import yaml

from jeva.config import preset_folder, read_yaml
from jeva.data.converters.reading import sentence_starts
from jeva.data.sources import load_source
from jeva.decisions import Gold, Noul
from jeva.errors import JevaError

NLI_NAMES = ["entailment", "neutral", "contradiction"]


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))

    def write(table, rows, **class_names):
        features = {column: {"_type": "ClassLabel", "names": names} for column, names in class_names.items()}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        path = tmp_path / "hub" / f"{table}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, metadata=metadata), path)

    return write


def only(mapping):
    (value,) = mapping.values()
    return value


def right_texts(record):
    return [only(record.questions).options[label] for label in only(record.gold).labels]


def own_source(folder, **values):
    (folder / "own.yaml").write_text(yaml.safe_dump(values))
    return load_source(folder / "own.yaml")


def test_classes_come_from_train_and_the_none_label_is_no_option(put, tmp_path):
    names = ["oos", "w2", "alarm"]
    put("a/b/default/train", [{"text": name, "label": names.index(name)} for name in names], label=names)
    put("a/b/default/test", [{"text": "moo", "label": 0}, {"text": "wake me", "label": 2}], label=names)
    settings = {"wordings": ["?"], "none_label": "oos", "definitions": {"w2": "tax form"}}
    values = {"hub": "a/b", "splits": {"test": "test"}, "converter": "classes", "settings": settings}
    none, alarm = own_source(tmp_path, **values).records("test")
    assert only(none.questions).criteria == {"alarm": None, "w2": "tax form"}
    assert only(none.questions).allow_null
    assert (only(none.gold), only(alarm.gold)) == (Gold(()), Gold(("alarm",)))

    settings["definitions"] = {"alarms": "typo"}
    with pytest.raises(JevaError, match="'alarms' is not a class"):
        own_source(tmp_path, **values).records("test")


def test_a_class_that_train_lacks_is_an_error(put):
    put("mteb/banking77/default/train", [{"text": "a", "label_text": "age_limit"}])
    put("mteb/banking77/default/test", [{"text": "b", "label_text": "atm"}])
    with pytest.raises(JevaError, match="split test, row 1: label_text: 'atm' is not a label"):
        load_source("banking77").records("test")


def test_mnli_pairs(put):
    for split in ("train", "validation_matched", "validation_mismatched"):
        rows = [{"premise": split, "hypothesis": f"h{label}", "label": label} for label in (2, -1, 0)]
        put(f"nyu-mll/multi_nli/default/{split}", rows, label=NLI_NAMES)
    records, left_out = load_source("mnli").load("train")
    assert records[0].state == {"premise": "train", "hypothesis": "h2"}
    assert [only(record.gold).labels for record in records] == [("contradiction",), ("entailment",)]
    assert not only(records[0].questions).allow_null
    assert left_out == {"no label": 1}


def test_entailment_is_true(put):
    rows = [{"sentence1": "p", "sentence2": f"h{label}", "label": label} for label in (0, 1)]
    put("nyu-mll/glue/rte/validation", rows, label=["entailment", "not_entailment"])
    records = load_source("rte").records("test")
    assert [only(record.gold).labels for record in records] == [("true",), ("false",)]


def test_boolq_asks_each_rows_own_question(put):
    put("google/boolq/default/validation", [{"passage": "Ice is cold.", "question": "is it", "answer": True}])
    (record,) = load_source("boolq").records("test")
    assert (record.state, only(record.questions)) == ("Ice is cold.", Noul(instructions="is it"))
    assert only(record.gold) == Gold(("true",))


def test_ratings(put):
    put("SetFit/sst5/default/test", [{"text": "superb", "label": 4}])
    assert only(load_source("sst5").records("test")[0].gold) == Gold(("4",), score=4.0)
    rows = [{"sentence1": "x", "sentence2": "y", "label": 3.25}]
    put("nyu-mll/glue/stsb/validation", rows)
    assert only(load_source("stsb").records("test")[0].gold) == Gold(score=3.25)
    put("nyu-mll/glue/stsb/validation", [*rows, rows[0] | {"label": 7.0}])
    with pytest.raises(JevaError, match="row 2: score: expected a number from 0 to 5"):
        load_source("stsb").records("test")


def test_multiple_choice_keeps_duplicate_texts_and_digit_labels(put):
    row = {"question": "Q", "choices": {"label": ["1", "2", "3"], "text": ["x", "y", "x"]}, "answerKey": "2"}
    put("allenai/ai2_arc/ARC-Easy/test", [row])
    (record,) = load_source("arc-easy").records("test")
    assert only(record.questions).criteria == {"1": "x", "2": "y", "3": "x"}
    assert right_texts(record) == ["y"]
    assert not only(record.questions).allow_null
    put("allenai/ai2_arc/ARC-Easy/test", [row, row | {"answerKey": ""}])
    with pytest.raises(JevaError, match="row 2: label: '' is not an option"):
        load_source("arc-easy").records("test")


def test_an_inconsistent_answer_is_left_out(put):
    row = {"question": "Q", "options": ["x", "y"], "answer": "B", "answer_index": 1}
    put("TIGER-Lab/MMLU-Pro/default/test", [row, row | {"answer_index": 0}])
    (record,), left_out = load_source("mmlu-pro").load("test")
    assert right_texts(record) == ["y"]
    assert left_out == {"answer and answer_index disagree": 1}


def test_squad_options_are_sentences(put):
    sentences = ["Dr. J. Doe paid $3.50 (in cash).", '"Why?" she asked.', "1990 was dry."]
    context = " ".join(sentences)
    assert len(sentence_starts(context)) == 3
    offsets = [[context.index("1990")], [0, 4, context.index("she")], []]
    rows = [{"context": context, "question": "Q", "answers": {"answer_start": starts}} for starts in offsets]
    put("rajpurkar/squad_v2/default/validation", rows)
    records = load_source("squad2").records("test")
    assert [right_texts(record) for record in records] == [sentences[2:], sentences[:2], []]
    assert records[0].questions is records[2].questions and only(records[0].questions).allow_null


def put_mldr_queries(put, id_column="id"):
    for split in ("dev", "test"):
        put(f"mteb/MultiLongDocRetrieval/en-queries/{split}", [{id_column: "q", "text": f"{split} query"}])
        rows = [{"query-id": "q", "corpus-id": name, "score": score} for name, score in (("a", 0), ("b", 1))]
        put(f"mteb/MultiLongDocRetrieval/en-qrels/{split}", rows)


@pytest.mark.parametrize("id_column", ["id", "_id"])
def test_mldr(put, id_column):
    put_mldr_queries(put, id_column)
    corpus = [{id_column: "a", "title": "", "text": "Ants"}, {id_column: "b", "title": "B", "text": "Bees"}]
    put("mteb/MultiLongDocRetrieval/en-corpus/test", corpus)
    (record,) = load_source("mldr").records("test")
    assert only(record.questions).criteria == {"a": "Ants", "b": "B: Bees"}
    assert (record.state, right_texts(record)) == ("test query", ["B: Bees"])
    put("mteb/MultiLongDocRetrieval/en-corpus/test", corpus[:1])
    with pytest.raises(JevaError, match=r"split test, row 1: labels: 'b' is not an option"):
        load_source("mldr").records("test")


def test_mldr_train_keeps_the_benchmarks_queries_out_without_its_corpus(put):
    put_mldr_queries(put)
    triplets = [("q", "p1", "n"), ("test query", "p2", "n"), ("q", "p3", "n")]
    rows = [dict(zip(("anchor", "positive", "negative"), triplet, strict=True)) for triplet in triplets]
    put("sentence-transformers/mldr/en-triplet/train", rows)
    (record,), left_out = load_source("mldr-train").load("train")
    assert right_texts(record) == ["p1", "p3"]
    assert "n" in only(record.questions).options.values()
    assert left_out == {"text also in mldr test": 1, "merged into an earlier row with the same query": 1}


def test_toolret(put):
    configs = read_yaml(preset_folder("data_pipelines") / "toolret.yaml")["settings"]["query_configs"]
    labels = json.dumps(
        [{"id": name, "doc": {}, "relevance": int(name != "code")} for name in ("web", "code")]
    )
    for config in configs:
        put(f"mangopy/ToolRet-Queries/{config}/queries", [{"id": config, "query": config, "labels": labels}])
    rows = [{"query": query, "positive": ["p1", "p2"], "negative": ["n"]} for query in ("new", "apigen")]
    put("mangopy/ToolRet-Training-20w/default/train", rows)
    (record,), left_out = load_source("toolret-train").load("train")
    assert list(only(record.questions).options.values()) == ["p1", "p2", "n"]
    assert right_texts(record) == ["p1", "p2"]
    assert left_out == {"text also in toolret test": 1}

    for config in ("web", "code", "customized"):
        put(f"mangopy/ToolRet-Tools/{config}/tools", [{"id": config, "documentation": f"a {config} tool"}])
    records = load_source("toolret").records("test")
    assert len({record.id for record in records}) == 35
    assert len(only(records[0].questions).options) == 3
    assert right_texts(records[0]) == ["a web tool"]


def put_mind2web(put, actions):
    task = {"confirmed_task": "Buy tea", "action_reprs": ["first", "second", "third"], "actions": actions}
    put("osunlp/Mind2Web/default/train", [task | {"website": "shop"}])
    return load_source("mind2web").load("train")


def test_mind2web(put):
    page = (
        '<div><textarea backend_node_id="2"><text backend_node_id="3">Note</text></textarea>'
        '<input backend_node_id="4"/><button backend_node_id="5"><text>Tea &amp; cake</text></button></div>'
    )
    box, field, button = (
        {"tag": tag, "backend_node_id": node, "attributes": json.dumps(attributes)}
        for tag, node, attributes in [
            ("textarea", "2", {"class": "x1"}),
            ("input", "4", {"placeholder": "Search"}),
            ("button", "5", {}),
        ]
    )
    steps = [([button], [box, field]), ([], [box]), ([], [])]
    actions = [{"cleaned_html": page, "pos_candidates": pos, "neg_candidates": neg} for pos, neg in steps]
    (first, second), left_out = put_mind2web(put, actions)
    options = {"2": "[textarea] Note", "4": "[input] Search", "5": "[button] Tea & cake"}
    assert list(only(first.questions).options.items()) == list(options.items())
    assert (first.state, only(first.gold)) == ({"goal": "Buy tea", "history": []}, Gold(("5",)))
    assert (second.state["history"], only(second.gold)) == (["first"], Gold(()))
    assert left_out == {"a step without candidates": 1}


def test_a_real_mind2web_step(data_dir, put):
    step = json.loads((data_dir / "fixtures/mind2web_one_step.jsonl").read_text())
    action = {key: step[key] for key in ("cleaned_html", "pos_candidates", "neg_candidates")}
    (record,), _ = put_mind2web(put, [action])
    assert len(only(record.questions).options) == 468
    assert right_texts(record) == ["[button] submit Search Search"]


def test_records_on_the_hub_and_in_files(put, tmp_path):
    questions, gold = {"ok": {"type": "noul", "instructions": "Fine?"}}, {"ok": {"label": "true"}}
    row = {"id": "r", "state": {"n": 1}, "questions": questions, "gold": gold}
    as_strings = {key: json.dumps(value) for key, value in row.items()} | {"id": "r"}
    put("LocalLLaMA/typed-decisions/all/test", [as_strings])
    (tmp_path / "records/bfcl").mkdir(parents=True)
    (tmp_path / "records/bfcl/test.jsonl").write_text(json.dumps(row))
    (record,) = load_source("typed-decisions").records("test")
    assert record.to_dict() == row
    assert load_source("bfcl").records("test") == [record]


def test_a_users_beir_folder(tmp_path):
    (tmp_path / "docs/qrels").mkdir(parents=True)
    corpus = "\n".join(json.dumps({"_id": name, "title": name, "text": "text"}) for name in "ab")
    (tmp_path / "docs/corpus.jsonl.gz").write_bytes(gzip.compress(corpus.encode()))
    (tmp_path / "docs/queries.jsonl").write_text("\n".join(json.dumps({"_id": q, "text": q}) for q in "xy"))
    (tmp_path / "docs/qrels/train.tsv").write_text("x\ta\t1\n")
    (tmp_path / "docs/qrels/test.tsv").write_text("y\tb\t1\n")
    settings = {"wordings": ["Which?"], "only_relevant": ["train"]}
    splits = {"train": "train", "test": "test"}
    source = own_source(tmp_path, path="docs", splits=splits, converter="beir", settings=settings)
    assert only(source.records("train")[0].questions).criteria == {"a": "a: text"}
    assert only(source.records("test")[0].questions).criteria == {"a": "a: text", "b": "b: text"}


def test_instruction_tasks_are_choices_among_their_own_answers(put):
    def task(name, targets):
        words = " ".join(f"w{n}" for n in range(300))
        return [
            {"task_name": name, "definition": words, "inputs": f"{name} {n}", "targets": target}
            for n, target in enumerate(targets)
        ]

    put(
        "Muennighoff/natural-instructions/default/test", task("closed", "AB" * 5) + task("free", "abcdefghij")
    )
    records, left_out = load_source("natural-instructions").load("test")
    question = records[0].questions["closed"]
    assert [record.gold["closed"].labels for record in records] == [("A",), ("B",)] * 5
    assert question.criteria == {"A": None, "B": None} and "w99 ... w200" in question.instructions
    assert left_out == {"a task without a closed set of labels": 10}


@pytest.fixture
def put_nlupp(tmp_path, monkeypatch):
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    (folder := tmp_path / "tables" / "nlupp").mkdir(parents=True)

    def write(rows, labels):
        questions = {label: f"Is it {label}?" for label in labels}
        (folder / "questions.json").write_text(json.dumps(questions, indent=1))
        (folder / "banking_test.jsonl.gz").write_bytes(
            gzip.compress("\n".join(map(json.dumps, rows)).encode())
        )

    return write


def test_a_third_of_the_label_questions_is_held_out_whatever_their_order(put_nlupp):
    labels = list("abcdefghijkl")
    rows = [{"text": "all", "labels": labels}, {"text": "none", "labels": []}]
    put_nlupp(rows, labels)
    (seen, none), (unseen, _) = (load_source(name).records("test") for name in ("nlupp", "nlupp-unseen"))
    assert (len(unseen.gold), sorted([*seen.gold, *unseen.gold])) == (4, labels)
    assert {gold.labels for gold in seen.gold.values()} == {("true",)}
    assert [gold.labels for gold in none.gold.values()] == [("false",)] * 3
    assert none.questions.items() <= seen.questions.items()
    assert all(noul == Noul(instructions=f"Is it {label}?") for label, noul in seen.questions.items())
    put_nlupp(rows, labels[::-1])
    assert load_source("nlupp").records("test") == [seen, none]


@pytest.mark.parametrize(("labels", "message"), [(["cards"], "'cards' has no question"), ("card", "a list")])
def test_a_label_without_a_question_is_named_with_its_row(put_nlupp, labels, message):
    put_nlupp([{"text": "a", "labels": []}, {"text": "b", "labels": labels}], ["card", "pin", "loan"])
    with pytest.raises(JevaError, match=f"row 2: labels: .*{message}"):
        load_source("nlupp").records("test")
