import re
from collections import Counter
from itertools import combinations

import pytest

from jeva.data.sources import load_source
from jeva.data.synthetic.negation import negation_records
from jeva.data.synthetic.phrases import items_of_split, read_phrases
from jeva.data.synthetic.policies import policies, policy_records
from jeva.data.synthetic.support import support_records
from jeva.decisions import parse_record
from jeva.errors import JevaError

SPLITS = ("train", "validation", "test")
GENERATORS = {"support": support_records, "policies": policy_records, "negation": negation_records}


def sentences(text):
    return re.split(r"(?<=[.?!]) ", text)


def assert_disjoint(sets):
    assert all(sets)
    for one, other in combinations(sets, 2):
        assert not one & other


@pytest.mark.parametrize("name", GENERATORS)
def test_records_are_valid_and_follow_the_seed(name):
    generate = GENERATORS[name]
    records = generate("train", 50, seed=1)
    assert len(records) == 50
    assert [parse_record(record.to_dict()) for record in records] == records
    assert records == generate("train", 50, seed=1) != generate("train", 50, seed=2)
    with pytest.raises(JevaError, match="'dev' is not a split"):
        generate("dev", 1)


@pytest.mark.parametrize("name", GENERATORS)
def test_no_two_splits_share_a_sentence(name):
    source = load_source(name)
    splits = [source.load(split) for split in SPLITS]
    assert_disjoint([{s for record in records for s in sentences(record.state)} for records, _ in splits])
    assert not any(left_out for _, left_out in splits)
    for question, wordings in source.wordings.items():
        assert splits[0].records[0].questions[question].instructions == wordings[0]


def test_support_gold_follows_from_the_text():
    phrases = read_phrases("support")
    records = support_records("train", 1000)
    for record in records:
        said = set(sentences(record.state))
        teams = tuple(name for name, team in phrases["teams"].items() if said & set(team["phrases"]))
        assert record.gold["team"].labels == teams
        assert (record.gold["angry"].labels == ("true",)) == bool(said & set(phrases["angry"]))
        assert said & set(phrases["urgency"][int(record.gold["urgency"].score)]["phrases"])
        assert len(record.state) < 200
    assert 100 < sum(record.gold["team"].labels == () for record in records) < 200


def test_a_plain_request_that_is_only_its_topic_is_neither_angry_nor_urgent():
    topics = {phrase for team in read_phrases("support")["teams"].values() for phrase in team["phrases"]}
    bare = [record.gold for record in support_records("train", 200, plain=True) if record.state in topics]
    assert len(bare) > 30
    assert {(gold["angry"].labels, gold["urgency"].score) for gold in bare} == {(("false",), 0)}


def test_splits_share_no_policy_and_no_wording_of_a_rule():
    assert_disjoint([{frozenset(policy.facts.items()) for policy in policies(split)} for split in SPLITS])
    assert_disjoint(
        [
            {
                clause
                for record in policy_records(split, 300)
                for rule in record.questions["policy"].options.values()
                for clause in re.split(" and | or ", rule.lower().rstrip("."))
            }
            for split in SPLITS
        ]
    )


def test_wide_policies_hold_out_the_same_rows_and_train_on_no_wording_like_theirs():
    for split in ("validation", "test"):
        assert policy_records(split, 50, wide=True) == policy_records(split, 50)
    assert policy_records("train", 50, wide=True) != policy_records("train", 50)
    for name, values in read_phrases("policies")["attributes"].items():
        held_out = [
            set(re.findall(r"[\w']+", phrase.lower()))
            for kinds in values.values()
            for phrases in kinds.values()
            for phrase in items_of_split("validation", phrases) + items_of_split("test", phrases)
        ]
        for kinds in read_phrases("policies_wide")[name].values():
            for phrase in kinds["ticket"] + kinds["rule"]:
                words = set(re.findall(r"[\w']+", phrase.lower()))
                assert max(len(words & other) / len(words | other) for other in held_out) < 0.6, phrase


def test_reading_a_ticket_and_the_definitions_gives_the_gold():
    meaning = {
        phrase.lower().rstrip("."): (name, value)
        for name, values in read_phrases("policies")["attributes"].items()
        for value, kinds in values.items()
        for phrase in kinds["ticket"] + kinds["rule"]
    }

    def applies(rule, facts):
        met = [meaning[clause] in facts for clause in re.split(" and | or ", rule.lower().rstrip("."))]
        return any(met) if " or " in rule else all(met)

    records = policy_records("test", 640)
    for record in records:
        facts = {meaning[sentence.lower().rstrip(".")] for sentence in sentences(record.state)}
        options = record.questions["policy"].options
        assert (
            tuple(label for label in options if applies(options[label], facts))
            == record.gold["policy"].labels
        )
    wins = Counter(record.gold["policy"].labels[0] for record in records)
    assert all(wins[one] == wins[other] for one, other in read_phrases("policies")["actions"])


def test_negation_gold_follows_from_the_text_and_flips_with_the_question():
    phrases = read_phrases("negation")
    records = negation_records("test", 200)
    for record in records:
        (action,) = [name for name in phrases["actions"] if name in record.questions["plain"].instructions]
        wanted = any(wording.format(action) in sentences(record.state) for wording in phrases["wanted"])
        assert record.gold["plain"].labels == (str(wanted).lower(),)
        assert record.gold["negated"].labels == (str(not wanted).lower(),)
    assert sum(record.gold["plain"].labels == ("true",) for record in records) == 100
    asked = [
        {
            question.instructions
            for record in negation_records(split, 300)
            for question in record.questions.values()
        }
        for split in SPLITS
    ]
    assert_disjoint(asked)


def test_everyday_pairs_have_opposite_answers_that_no_wording_gives_away():
    records = load_source("everyday").records("train")
    by_not = Counter()
    for record in records:
        assert record.gold["plain"] != record.gold["negated"]
        for name in ("plain", "negated"):
            by_not[" not " in record.questions[name].instructions, record.gold[name].labels] += 1
    for has_not in (True, False):
        assert by_not[has_not, ("true",)] == pytest.approx(by_not[has_not, ("false",)], rel=0.06)


def test_a_denied_graded_word_is_not_taken_for_its_opposite():
    def asked_after(denial):
        records = [
            record
            for record in load_source("everyday").records("train")
            if re.fullmatch(denial, record.state)
        ]
        return " ".join(
            record.questions[key].instructions for record in records for key in ("plain", "negated")
        )

    graded = asked_after(
        r"The \w+ (is not|isn't|is never|is far from) (cold|chilly|icy|cheap|small|tiny|slow)\."
    )
    assert graded and not re.search("hot|warm|boiling|expensive|costly|big|huge|fast|quick", graded)
    assert re.search(
        "open|alive|paid", asked_after(r"The \w+ (is not|isn't|is never) (closed|shut|dead|unpaid)\.")
    )


def test_the_everyday_generator_borrows_nothing_from_a_held_out_split():
    everyday, negation = read_phrases("everyday"), read_phrases("negation")
    ours = {*everyday["wanted"], *everyday["unwanted"], *" | ".join(everyday["wishes"]).split(" | ")}
    records = load_source("everyday").records("train")
    written = {text for r in records for text in (*sentences(r.state), r.questions["plain"].instructions)}
    for split in ("validation", "test"):
        asked = [
            wording for pair in items_of_split(split, negation["questions"]) for wording in pair.values()
        ]
        assert ours.isdisjoint(
            [*items_of_split(split, negation["wanted"]), *items_of_split(split, negation["unwanted"]), *asked]
        )
        for record in load_source("everyday-nouls").records(split):
            assert written.isdisjoint(
                [*sentences(record.state), *(q.instructions for q in record.questions.values())]
            )


def test_a_wish_is_for_or_against_its_action_as_often_and_no_label_gives_it_away():
    records = load_source("wishes").records("train")
    answers = [record.questions["which"].criteria[record.gold["which"].labels[0]] for record in records]
    keeps = [answer.startswith(("Do not", "Keep", "Leave", "Make no", "Let")) for answer in answers]
    assert sum(keeps) / len(records) == pytest.approx(0.5, abs=0.03)
    assert sum(r.gold["which"].labels == ("a",) for r in records) / len(records) == pytest.approx(
        0.5, abs=0.03
    )
    assert all(keep for r, keep in zip(records, keeps, strict=True) if r.state.startswith("Please don't"))
