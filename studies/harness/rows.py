"""The rows that studies read, and the cells that they make of the answers."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame, read_csv, read_json

import jeva
from jeva.config import data_dir
from jeva.data.sources import load_source
from jeva.evaluation.scoring.results import MetricResult

NONE = "none"


def source_rows(source: str, split: Any) -> DataFrame:
    """A built-in source of classes, as a user's table would hold it."""
    rows = ((row.state, gold) for row in load_source(source).records(split) for gold in row.gold.values())
    return DataFrame({"text": text, "label": (gold.labels or [NONE])[0]} for text, gold in rows)


def local_file(name: str, folder: str = "tables") -> Path:
    if not (path := (data_dir() or Path()) / folder / name).is_file():
        raise jeva.JevaError(f"This study needs {folder}/{name} under JEVA_DATA_DIR. See docs/results.md.")
    return path


def local_rows(name: str) -> DataFrame:
    rows = read_json(local_file(name), lines=True) if ".jsonl" in name else read_csv(local_file(name))
    return rows.rename(columns={"labels": "label", "category": "label"})[["text", "label"]]


def some_labels(rows: DataFrame, count: int, seed: int = 0) -> list[str]:
    return np.random.default_rng(seed).permutation(sorted(set(rows.label) - {NONE}))[:count].tolist()


def top_answers(model: Path, texts: Iterable[str]) -> list[Any]:
    """To a model's one question: the likeliest option, leaving none aside, or the labels that apply."""
    responses = jeva.Jeva.from_pretrained(model).predict(list(texts))
    answers = (one for response in responses for one in response.model_dump()["answers"].values())
    return [one.get("tags", max(one["probabilities"], key=one["probabilities"].get)) for one in answers]


def behind_filler(rows: DataFrame, words: int = 600) -> DataFrame:
    """Each text follows its own draw of sentences from SST-5's film reviews."""
    rng, sentences = np.random.default_rng(0), source_rows("sst5", "train").text.tolist()

    def padded(text: str) -> str:
        drawn = " ".join(sentences[index] for index in rng.integers(len(sentences), size=80))
        return f"{' '.join(drawn.split()[:words])}\n\n{text}"

    return rows.assign(text=rows.text.map(padded))


def percent(fractions: Any) -> str:
    """Of one fraction, or the mean of several."""
    return f"{100 * np.mean(fractions):.1f}"


def with_interval(result: MetricResult) -> str:
    bounds = f" [{', '.join(map(percent, result.interval))}]" if result.interval else ""
    return percent(result.value) + bounds
