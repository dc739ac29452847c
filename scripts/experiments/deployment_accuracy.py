"""What ONNX and int8 do to a BANKING77 model's answers."""

import random
from pathlib import Path

import numpy as np

from jeva import Jeva
from jeva.data.sources import load_source
from jeva.decisions import Record
from jeva.decisions.questions import with_options
from jeva.metrics.intervals import proportion_interval
from jeva.terminal import print_table

REORDERED = 20


def compare_answers(models: dict[str, Path]) -> None:
    """Among all 77 intents, so every none is a false alarm. The first model is the reference."""
    records = load_source("banking77").records("test")
    question = records[0].questions["intent"].model_copy(update={"allow_null": True})
    asked = [Record(record.state, {"q": question}) for record in records]
    labels, rows, reference = list(question.options), [], None
    for name, folder in models.items():
        model = Jeva.from_pretrained(folder)
        responses = model.predict(asked)
        answers = [response.answers["q"] for response in responses]
        found = np.array([[*answer.probabilities.values(), answer.null_probability] for answer in answers])
        reference = found if reference is None else reference
        top = found[:, :-1].argmax(1)
        right = [
            labels[index] in record.gold["intent"].labels for index, record in zip(top, records, strict=True)
        ]
        alarms = sum(answer.choice is None for answer in answers)
        rows.append(
            [
                name,
                f"{np.abs(found - reference).max():.1e}",
                f"{np.mean(right):.2%}",
                int((top != reference[:, :-1].argmax(1)).sum()),
                "{:.2%} [{:.2%}, {:.2%}]".format(
                    alarms / len(answers), *proportion_interval(alarms, len(answers))
                ),
                changed_by_order(model, asked[:REORDERED]),
            ]
        )
    columns = [
        "largest difference",
        "accuracy",
        "other top option",
        "false alarms",
        f"reordered, of {REORDERED}",
    ]
    print_table(f"BANKING77, {len(records):,} test rows", ["", *columns], rows)


def changed_by_order(model: Jeva, records: list[Record]) -> int:
    """How many answers differ in any bit once the options are shuffled, and encoded anew."""
    draw, changed = random.Random(0), 0
    for record in records:
        question, answers = record.questions["q"], []
        for labels in (list(question.options), draw.sample(list(question.options), len(question.options))):
            model.memory.clear()
            answers.append(model.system_one(record.state, {"q": with_options(question, labels)}).answers["q"])
        changed += answers[0] != answers[1]
    return changed
