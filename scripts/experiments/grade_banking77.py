"""Grade models on BANKING77's test split in one table: over all 77 intents, and on 16-option rows.

    python scripts/experiments/grade_banking77.py SIXTEEN_OPTION_RECORDS MODEL...

Unlike `jeva eval`, it gives a model without the gate a none score too: its top probability.
"""

import argparse
from statistics import fmean

from sklearn.metrics import roc_auc_score

from jeva import Jeva
from jeva.data.formats.records import read_records
from jeva.data.sources import load_source
from jeva.decisions import Record
from jeva.terminal import print_table


def grade(path: str, whole: list[Record], sixteen: list[Record]) -> list[float]:
    model = Jeva.from_pretrained(path)
    # Each text's two rows are asked together, so that it is encoded once.
    both = [
        Record(a.state, {"77": a.questions["intent"], "16": b.questions["intent"]})
        for a, b in zip(whole, sixteen, strict=True)
    ]
    answers = [response.answers for response in model.predict(both)]
    on_77, on_16 = ([answer[name] for answer in answers] for name in ("77", "16"))
    top = [max(answer.probabilities, key=answer.probabilities.get) for answer in on_77]
    gold = [next(iter(record.gold["intent"].labels), None) for record in sixteen]
    has_gate = any(answer.null_probability for answer in on_16)
    doubt = [answer.null_probability if has_gate else -answer.confidence for answer in on_16]
    return [
        fmean(label in record.gold["intent"].labels for label, record in zip(top, whole, strict=True)),
        fmean(answer.choice == label for answer, label in zip(on_16, gold, strict=True)),
        roc_auc_score([label is None for label in gold], doubt),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("records")
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    whole, sixteen = (
        sorted(records, key=lambda record: str(record.state).split())
        for records in (load_source("banking77").records("test"), read_records(arguments.records))
    )
    if [str(record.state).split() for record in whole] != [str(record.state).split() for record in sixteen]:
        parser.error(f"{arguments.records} does not hold the texts of BANKING77's test split")
    figures = {path: grade(path, whole, sixteen) for path in arguments.models}
    figures["mean"] = [fmean(column) for column in zip(*figures.values(), strict=True)]
    rows = [[name, *(f"{100 * value:.2f}" for value in values)] for name, values in figures.items()]
    print_table("BANKING77 test, %", ["model", "77 intents", "16 + none", "none AUROC"], rows)
