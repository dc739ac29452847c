"""`jeva train --data` with no other flag, beside logistic regression and SetFit on the same encoder.

Each cell has the accuracy or micro F1 on the test split, and then the CPU seconds of training.
"""

from collections.abc import Iterator
from typing import Any

from pandas import DataFrame
from sentence_transformers import SentenceTransformer
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from jeva.artifacts.opening import open_model
from studies.harness import peers
from studies.harness.bench import MINILM, Bench, Table
from studies.harness.rows import behind_filler, local_rows, percent, source_rows, top_answers

RECIPES, MODELS = ["own-data"], [MINILM]


def sets() -> Iterator[tuple[str, list[DataFrame], int]]:
    """A name, the training and test rows, and SetFit's steps. Its default, all pairs, would take days."""

    def read(pattern: str, first: str = "train") -> list[DataFrame]:
        return [local_rows(pattern.format(split)) for split in (first, "test")]

    yield "NLU++ banking, micro F1", read("nlupp/banking_{}.jsonl.gz"), 200
    train, test = read("goemotions/{}.jsonl.gz")
    yield "GoEmotions, 10,000 rows, micro F1", [train.sample(10_000, random_state=0), test], 200
    yield "BBC news", read("bbc_news/{}.csv.gz"), 15
    yield "The same, behind 600 words of film reviews", [*map(behind_filler, read("bbc_news/{}.csv.gz"))], 15
    for code, language in {"de": "German", "zh": "Chinese", "ar": "Arabic"}.items():
        yield f"xSID {language}, 300 rows", read(f"xsid/{code}_{{}}.csv", "valid"), 60
    train, test = source_rows("banking77", "train"), source_rows("banking77", "test")
    codes = {label: f"c{number:02}" for number, label in enumerate(sorted(set(train.label)), 1)}
    coded = [rows.assign(label=rows.label.map(codes)) for rows in (train.sample(1100, random_state=0), test)]
    yield "BANKING77 with coded labels, 1,100 rows", coded, 150


def grade(answers: list[Any], test: DataFrame) -> str:
    """Micro F1, which for one label a row is the accuracy."""
    sides = [[own if isinstance(own, list) else [own] for own in side] for side in (test.label, answers)]
    binarizer = MultiLabelBinarizer().fit(sides[0] + sides[1])
    return percent(f1_score(*map(binarizer.transform, sides), average="micro"))


def of_peers(bench: Bench, name: str, encoder: str, rows: list[DataFrame], steps: int) -> list[peers.Answers]:
    train, test = rows
    return [
        bench.once(
            ("regression", name, encoder), lambda: peers.regression(SentenceTransformer(encoder), train, test)
        ),
        bench.once(
            ("SetFit", name, encoder), lambda: peers.setfit(bench.folder, encoder, train, test, steps)
        ),
    ]


def measure(bench: Bench) -> Table:
    table = [["Set", "Majority", "Regression", "SetFit", "jeva"]]
    for name, (train, test), steps in sets():
        train, test = train.sample(100, random_state=0) if bench.is_smoke else train, bench.sample(test)
        run, seconds = bench.train(train)
        encoder = open_model(run).config.encoder
        found = [
            *of_peers(bench, name, encoder, [train, test], bench.size(steps)),
            (top_answers(run, test.text), seconds),
        ]
        majority = grade([train.label.explode().mode()[0]] * len(test), test)
        table.append([name, majority, *(f"{grade(own, test)} ({taken:,.0f} s)" for own, taken in found)])
        if bench.is_smoke:
            break
    return table
