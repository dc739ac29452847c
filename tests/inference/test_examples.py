"""Options that carry example texts."""

import json

import pytest
import torch
import torch.nn.functional as F

from jeva import Choice, Jeva, JevaError
from jeva.data.tables.options import read_options
from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import load_user_data, user_data_from
from jeva.decisions import parse_question
from jeva.decisions.questions import with_options
from jeva.decisions.templates import OptionSet, Templates
from jeva.serving.requests import Limits, Refusal, read_request
from jeva.systems.base import question_key

CRITERIA = {"billing": "Charges", "delivery": None, "login": None}
EXAMPLES = {"billing": ["Charged twice", "Refund me"], "delivery": ["Where is it", "Lost parcel"]}
QUESTION = Choice(criteria=CRITERIA, examples=EXAMPLES, allow_null=True)


def answer(export, question):
    return Jeva.from_pretrained(export).system_one("My parcel is late", {"q": question}).answers["q"]


def test_examples_count_and_no_order_does(tiny_export):
    backwards = Choice(
        criteria=dict(reversed(CRITERIA.items())),
        examples={label: texts[::-1] for label, texts in reversed(EXAMPLES.items())},
        allow_null=True,
    )
    assert answer(tiny_export, QUESTION) == answer(tiny_export, backwards)
    assert answer(tiny_export, QUESTION) != answer(tiny_export, Choice(criteria=CRITERIA, allow_null=True))


def test_an_options_vector_is_the_mean_of_its_texts_and_the_label_is_not_read(tiny_export):
    predictor, known = Jeva.from_pretrained(tiny_export)._predictor, {}
    texts = OptionSet(QUESTION, Templates()).texts
    assert [[part.body for part in text.parts] for text in texts] == [
        ["Charges", "Charged twice", "Refund me"],
        ["Lost parcel", "Where is it"],
        ["login"],
    ]
    predictor.encode_options(texts, known)
    width = predictor.runtime.network.head.width
    with torch.inference_mode():
        for text in texts:
            alone = torch.stack([predictor.embedder.options([part])[0][:width] for part in text.parts])
            torch.testing.assert_close(known[text][:width], F.normalize(alone.mean(0), dim=0))


def test_option_memory_holds_examples_one_by_one(tiny_export, tmp_path):
    Jeva.from_pretrained(tiny_export).precompute(QUESTION, path=tmp_path / "memory")
    model = Jeva.from_pretrained(tiny_export)
    model.load_memory(tmp_path / "memory")
    assert model.system_one("My parcel is late", {"q": QUESTION}).answers["q"] == answer(
        tiny_export, QUESTION
    )
    assert model.memory.misses == 0
    model.rank(
        "Hello", Choice(criteria=CRITERIA, examples=EXAMPLES | {"login": ["Locked out", "Lost parcel"]})
    )
    assert model.memory.misses == 1


def test_examples_follow_their_options_and_enter_keys_only_when_given():
    assert parse_question(with_options(QUESTION, ["billing"]).model_dump()).examples.keys() == {"billing"}
    plain = Choice(criteria=CRITERIA, allow_null=True)
    assert "examples" not in plain.model_dump() and question_key(plain) != question_key(QUESTION)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"criteria": {}}, "non-empty"),
        ({"criteria": CRITERIA, "examples": {"biling": ["a"]}}, "Did you mean 'billing'"),
        ({"criteria": CRITERIA, "examples": {"billing": "a"}}, "valid list"),
        ({"criteria": CRITERIA, "examples": {"billing": [" "]}}, "blank"),
    ],
)
def test_a_bad_question_is_an_error(fields, message):
    with pytest.raises(JevaError, match=message):
        Choice(**fields)


def test_the_server_takes_examples_and_counts_them():
    body = json.dumps({"state": "Hello", "questions": {"q": QUESTION.model_dump()}}).encode()
    assert read_request(body, Limits(options=7)).record.questions["q"] == QUESTION
    with pytest.raises(Refusal):
        read_request(body, Limits(options=6))


@pytest.mark.parametrize(
    ("name", "text", "definition"),
    [
        ("o.csv", "label,example\nrefunds,Money back\nrefunds,Refund me\n", None),
        ("o.csv", "text,label\nMoney back,refunds\nRefund me,refunds\n", None),
        ("o.csv", "label,description,example\nrefunds,Repay,Money back\nrefunds,,Refund me\n", "Repay"),
        ("o.csv", "Name,Description,Example 1,Example 2\nrefunds,Repay,Money back,Refund me\n", "Repay"),
        ("o.yaml", "- {label: refunds, description: Repay, examples: [Money back, Refund me]}", "Repay"),
    ],
)
def test_a_file_adds_options_with_examples(tmp_path, name, text, definition):
    (tmp_path / name).write_text(text)
    settings = user_data_from(["Hello"], {"add_options": tmp_path / name})
    question = load_user_data(settings, TableSchema({"q": QUESTION}), need_gold=False).questions["q"]
    assert question.criteria == CRITERIA | {"refunds": definition}
    assert question.examples == EXAMPLES | {"refunds": ["Money back", "Refund me"]}


@pytest.mark.parametrize(
    "text",
    [
        "name,description,query\na,Repay,SELECT 1\n",
        "label,example\na,Repay\n",
        "label,text\na,Repay\na,Repay\n",
    ],
)
def test_one_text_for_each_option_is_its_definition(tmp_path, text):
    (tmp_path / "o.csv").write_text(text)
    assert read_options(str(tmp_path / "o.csv")) == ({"a": "Repay"}, {})
