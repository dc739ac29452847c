"""Synthetic support requests: which team (or none), whether the writer is angry, and how urgent it is."""

from random import Random

from jeva.data.synthetic.phrases import items_of_split, read_phrases
from jeva.decisions import Choice, Gold, Noul, Question, Record, Score

OFF_TOPIC_SHARE = 0.15
UNSAID_SHARE = 0.6
JOINED_SHARE = 0.4


def support_records(split: str, count: int, seed: int = 0, *, plain: bool = False) -> list[Record]:
    """Each request is three sentences, one for each question, that no other split uses.

    A `plain` one may say nothing of its tone or urgency, and is then neither angry nor urgent.
    """
    phrases = read_phrases("support")
    teams, levels = phrases["teams"], phrases["urgency"]
    questions: dict[str, Question] = {
        "team": Choice(
            instructions="Which team handles this?",
            criteria={name: team["definition"] for name, team in teams.items()},
            allow_null=True,
        ),
        "angry": Noul(
            instructions="Is the customer angry?",
            criteria={"true": "The customer is angry or rude", "false": "The customer is calm and polite"},
        ),
        "urgency": Score(
            instructions="How urgent is it?", criteria=[level["definition"] for level in levels]
        ),
    }
    on_topic = [(Gold((name,)), items_of_split(split, team["phrases"])) for name, team in teams.items()]
    off_topic = (Gold(()), items_of_split(split, phrases["off_topic"]))
    tones = [
        (Gold(("true",)), items_of_split(split, phrases["angry"])),
        (Gold(("false",)), items_of_split(split, phrases["calm"])),
    ]
    urgencies = [
        (Gold((str(number),), score=float(number)), items_of_split(split, level["phrases"]))
        for number, level in enumerate(levels)
    ]

    random = Random(f"support {split} {seed}")
    records = []
    for number in range(1, count + 1):
        parts = {
            "team": off_topic if random.random() < OFF_TOPIC_SHARE else random.choice(on_topic),
            "angry": random.choice(tones),
            "urgency": random.choice(urgencies),
        }
        for name, (answer, _) in (("angry", tones[1]), ("urgency", urgencies[0])):
            if plain and random.random() < UNSAID_SHARE:
                parts[name] = (answer, [])
        sentences = [random.choice(wordings) for _, wordings in parts.values() if wordings]
        random.shuffle(sentences)
        if plain and sentences[1:] and random.random() < JOINED_SHARE:
            sentences[0] = f"{sentences[0][:-1]}, and"
        gold = {name: answer for name, (answer, _) in parts.items()}
        records.append(Record(" ".join(sentences), questions, gold, f"{split}-{number}"))
    return records
