from collections import Counter

import numpy as np
import pytest

from jeva import Choice, JevaError, Noul, Score
from jeva.config import preset_names
from jeva.data.rephrasing import Rephrasing
from jeva.data.sampling import Sampling, draw_rows
from jeva.data.sources import load_source
from jeva.data.tasks import Task
from jeva.decisions import Gold, Record
from jeva.decisions.templates import Templates


def drawn(question, gold, **forms):
    """Training rows, as their question's text and the target mass by option text."""
    task = Task(
        "t", [Record("s", {"q": question}, {"q": gold})], rephrasings={"q": Rephrasing(share=1, **forms)}
    )
    sampling = Sampling((8, 8), vary_wording=True)
    rows = draw_rows(task, [0] * 300, Templates(), sampling, np.random.default_rng(0))
    return [
        (
            row.state.after.strip(),
            {row.option_set.texts[s].body: m for s, m in zip(row.slots, row.mass, strict=True)},
        )
        for row in rows
    ]


def answers(rows):
    return Counter((asked, max(mass, key=mass.get)) for asked, mass in rows)


YES, NO = {"true", "yes", "Yes", "correct", "It is so"}, {"false", "no", "No", "incorrect", "It is not so"}


def test_opposite_nouls_get_opposite_answers_with_and_without_criteria():
    question = Noul(instructions="Wet?", criteria={"true": "It rains", "false": "It is dry"})
    found = answers(drawn(question, Gold(("true",)), affirmed=["So: {question}"], negated=["Dry?"]))
    assert found.keys() == {("So: Wet?", a) for a in {*YES, "It rains"}} | {
        ("Dry?", a) for a in {*NO, "It rains"}
    }


def test_a_choice_becomes_balanced_nouls_about_one_option():
    question = Choice(criteria={"a": "tea {option}", "twin": "tea {option}", **dict.fromkeys("bcdefgh")})
    found = answers(drawn(question, Gold(("a",)), affirmed=["Is {option}"], negated=["Not {option}"]))
    for asked, answer in found:
        assert (answer in YES) == (asked.startswith("Is") == asked.endswith("tea {option}"))
    assert 0.4 < sum(count for (asked, _), count in found.items() if "tea" in asked) / 300 < 0.7


@pytest.mark.parametrize(("score", "is_high"), [(0, False), (4, None), (10, True)])
def test_a_score_keeps_its_place_on_another_scale_and_is_a_noul_only_off_the_middle(score, is_high):
    question = Score(instructions="How?", criteria=["x", "y", "z"], values=[0, 4, 10])
    rows = drawn(question, Gold(score=score), affirmed=["High?"], scales=[["0", "1", "2", "3"]])
    places = {sum(int(level) * m for level, m in mass.items()) for _, mass in rows if "3" in mass}
    assert places == {{0: 0, 4: 1.5, 10: 3}[score]}
    assert {answer in YES for asked, answer in answers(rows) if asked == "High?"} == {is_high} - {None}


@pytest.mark.parametrize("gold", [Gold(()), Gold(("long",)), Gold(probabilities={"long": 0.5})])
def test_a_row_that_makes_no_clear_short_claim_stays_as_it_is(gold):
    question = Choice(instructions="Which?", criteria={"long": "x" * 500}, allow_null=True)
    assert {asked for asked, _ in drawn(question, gold, affirmed=["{option}?"])} == {"Which?"}


@pytest.mark.parametrize("name", preset_names("source"))
def test_built_in_rephrasings_name_a_question_of_their_source(name):
    source = load_source(name)
    if source.rephrasings and source.card()["origin"] == "generated":
        names = {name for record in source.records("validation") for name in record.questions}
    else:
        names = source.wordings.keys() or {"answer"}
    assert source.rephrasings.keys() <= names


@pytest.mark.parametrize(
    ("question", "form"),
    [
        (Choice(criteria={"a": None}), "Is it {label}?"),
        (Choice(criteria={"a": None}), "So?"),
        (Noul(instructions="q"), "{option}"),
    ],
)
def test_a_form_that_would_be_true_at_random_is_refused(question, form):
    with pytest.raises(JevaError, match="must hold"):
        Rephrasing(negated=[form]).check(question)


def test_the_check_of_lengths_sees_the_longest_option_that_can_be_quoted():
    question = Choice(criteria={"a": None, "b": "x" * 100, "c": "x" * 500})
    assert Rephrasing(affirmed=["{option}?"]).longest(question) == ["x" * 100 + "?"]
