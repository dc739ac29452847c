import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jeva import Choice, JevaError, Noul, Score
from jeva.decisions import make_answer, parse_gold, parse_record
from jeva.decisions.templates import Templates

TEAM = {"type": "choice", "criteria": {"billing": "Charges", "outages": None}}
OPEN_TEAM = Choice(criteria={"a": None, "b": None, "c": None}, allow_null=True)
IMPACT = Score(criteria=["Minor", "Serious", "Blocking"], values=[0, 1, 5])


def record(question=TEAM, gold=None, **changes):
    return {"state": "text", "questions": {"q": question}, "gold": {"q": gold}} | changes


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"questions": {"q": TEAM}}, "state: missing"),
        (record(state=3), "state: expected a string"),
        (record(state="\ud800"), "surrogate"),
        (record(state={"x": float("nan")}), "is not JSON"),
        (record(state=json.loads("[" * 80 + "]" * 80)), "nested more than 64"),
        (record(questions={}), "at least one question"),
        (record(TEAM | {"alow_null": True}), "Did you mean 'allow_null'"),
        (record({"type": "box"}), "questions.q: type"),
        (record({"type": "noul"}), "needs instructions"),
        (record({"type": "score", "criteria": ["a", "b"], "values": [1, 1]}), "larger than the one before"),
        (
            record(gold={"label": "biling"}),
            "gold.q: label: 'biling' is not an option. Did you mean 'billing'",
        ),
        (record(gold={"label": None}), "allow_null"),
        (record(gold={"probabilities": {"billing": 0.5}}), "sum to 0.5"),
        (record(gold={"score": 1}), "takes a label"),
    ],
)
def test_a_fault_names_its_field(values, message):
    with pytest.raises(JevaError, match=message):
        parse_record(values)


def test_questions_and_gold_may_be_json_strings_with_extra_keys():
    plain = record(gold={"label": "billing"})
    stringly = record(questions=json.dumps({"q": TEAM}), workflow="x")
    stringly["gold"] = json.dumps({"q": {"label": "billing", "probability_true": 1}})
    assert parse_record(stringly) == parse_record(plain) == parse_record(parse_record(plain).to_dict())


@pytest.mark.parametrize(
    ("question", "gold", "mass", "any_of"),
    [
        (OPEN_TEAM, {"label": None}, {}, False),
        (OPEN_TEAM, {"labels": ["a", "b"], "label": "c"}, {"a": 0.5, "b": 0.5}, True),
        (OPEN_TEAM, {"probabilities": dict.fromkeys("abc", 0.33)}, dict.fromkeys("abc", 1 / 3), False),
        (OPEN_TEAM, {"probabilities": {"a": 0.4}, "label": "b"}, {"a": 0.4}, False),
        (Noul(instructions="?"), {"label": False}, {"false": 1}, False),
        (IMPACT, {"score": 2, "label": 0}, {"1": 0.75, "2": 0.25}, False),
    ],
)
def test_training_targets(question, gold, mass, any_of):
    target = parse_gold(gold, question).target(question)
    assert (target.mass, target.any_of) == (pytest.approx(mass), any_of)


@given(st.floats(0, 5))
def test_a_score_target_has_that_expected_value(score):
    mass = parse_gold({"score": score}, IMPACT).target(IMPACT).mass
    assert sum(share * IMPACT.values[int(level)] for level, share in mass.items()) == pytest.approx(score)


def test_none_wins_when_it_is_at_least_as_likely_as_the_best_option():
    assert make_answer(OPEN_TEAM, [1.0, 0.0, 0.0], 0.5).choice is None
    answer = make_answer(OPEN_TEAM, [0.5, 0.25, 0.25], 0.2)
    assert (answer.choice, answer.confidence) == ("a", pytest.approx(0.25))
    assert answer.probabilities == {"a": 0.4, "b": 0.2, "c": 0.2}


def test_ties_go_by_text_and_then_by_label():
    question = Choice(criteria={"a": "zebra", "c": "ant", "b": "ant"})
    answer = make_answer(question, [1 / 3] * 3)
    assert answer.choice == "b"
    assert "null_probability" not in answer.model_dump()


def test_score_answer():
    answer = make_answer(IMPACT, [0.25, 0.5, 0.25])
    assert (answer.score, answer.confidence) == (1.75, pytest.approx(0.25))


def test_rendering():
    question = Choice(criteria={"lost_card": None, "fee": {"b": "é", "a": 1}})
    assert list(map(str, Templates().render_options(question))) == ["lost card", '{"a": 1, "b": "é"}']
    labelled = Templates(option="[{type}] {option}", option_style="labelled").render_options(question)
    assert list(map(str, labelled)) == ["[choice] lost_card", '[choice] fee: {"a": 1, "b": "é"}']
    assert (
        str(Templates().render_state("{question}", Noul(instructions="{state} {type}")))
        == "{question}\n{state} {type}"
    )


@pytest.mark.parametrize("field", ["questions", "gold"])
def test_a_field_that_is_broken_json_is_named(field):
    with pytest.raises(JevaError, match=f"{field}: not valid JSON at column 2"):
        parse_record(record() | {field: "{bad"})
