"""Requests to do or not to do something, each asked about plainly and with the question negated."""

from random import Random

from jeva.data.synthetic.phrases import items_of_split, read_phrases
from jeva.decisions import Gold, Noul, Record

SECOND_REQUEST_SHARE = 0.5


def negation_records(split: str, count: int, seed: int = 0) -> list[Record]:
    """The questions "plain" and "negated" have opposite answers. No other split has these wordings."""
    phrases = read_phrases("negation")
    requests = {
        True: items_of_split(split, phrases["wanted"]),
        False: items_of_split(split, phrases["unwanted"]),
    }
    questions = {
        action: [
            {name: Noul(instructions=wording.format(action)) for name, wording in pair.items()}
            for pair in items_of_split(split, phrases["questions"])
        ]
        for action in phrases["actions"]
    }
    true, false = Gold(("true",)), Gold(("false",))
    gold = {True: {"plain": true, "negated": false}, False: {"plain": false, "negated": true}}

    random = Random(f"negation {split} {seed}")
    records = []
    for number in range(count):
        wanted = number % 2 == 0
        action, other = random.sample(phrases["actions"], 2)
        sentences = [random.choice(requests[wanted]).format(action)]
        if random.random() < SECOND_REQUEST_SHARE:  # so that spotting a "not" anywhere is not enough
            sentences.append(random.choice(requests[not wanted]).format(other))
            random.shuffle(sentences)
        asked = random.choice(questions[action])
        records.append(Record(" ".join(sentences), asked, gold[wanted], f"{split}-{number + 1}"))
    return records
