"""What a run keeps of its rows. It stays with the run, which is private, and never enters an export."""

import gzip
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.run_index import find_run
from jeva.decisions import Content, Question, Record, parse_question
from jeva.decisions.content import text_hash, text_key
from jeva.decisions.gold import parse_gold
from jeva.errors import damaged_file
from jeva.files import check_format_version
from jeva.writing import PRIVATE, Ledger

FOLDER, ROWS, HASHES, FORMAT_VERSION = "rows", "rows.json.gz", "hashes.npy", 1
NOTABLE_OVERLAP = 0.2  # less may be honest repeats, as of "yes" and "thanks"
SKETCH_SIZE = 512

Rows = Mapping[str, Sequence[Record]]  # by split


def write_rows(run: Path, rows: Rows, hashes: np.ndarray) -> None:
    """Rows share their questions, which are stored once."""
    questions = {id(one): one for split in rows.values() for row in split for one in row.questions.values()}
    number = {key: index for index, key in enumerate(questions)}
    values = {
        "format_version": FORMAT_VERSION,
        "questions": [question.model_dump() for question in questions.values()],
        "splits": {
            name: [
                replace(row, questions={}).to_dict()
                | {"questions": {key: number[id(one)] for key, one in row.questions.items()}}
                for row in split
            ]
            for name, split in rows.items()
        },
    }
    with Ledger(run / FOLDER, "rows").replacing() as folder:
        (folder / ROWS).write_bytes(gzip.compress(json.dumps(values).encode(), compresslevel=1))
        np.save(folder / HASHES, hashes)
        for path in folder.iterdir():
            path.chmod(PRIVATE)


def read_rows(run: Path | None) -> Rows:
    """Empty where the run kept none, or they are another user's."""
    if run is None:
        return {}
    path = run / FOLDER / ROWS
    try:
        values = json.loads(gzip.decompress(path.read_bytes()))
    except (FileNotFoundError, PermissionError):
        return {}
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise damaged_file(path, error) from None
    check_format_version(values.get("format_version"), FORMAT_VERSION, path)
    questions = list(map(parse_question, values["questions"]))
    shared: dict[str, Mapping[str, Question]] = {}

    def record(row: dict) -> Record:
        asked = {name: questions[index] for name, index in row["questions"].items()}
        gold = {name: parse_gold(answer, asked[name]) for name, answer in row["gold"].items()}
        return Record(row["state"], shared.setdefault(repr(row["questions"]), asked), gold, row["id"])

    return {name: list(map(record, split)) for name, split in values["splits"].items()}


def hash_texts(states: Iterable[Content]) -> np.ndarray:
    return np.fromiter(map(text_hash, states), np.uint64)


def file_size(states: Sequence[Content]) -> tuple[int, int]:
    """Rows and characters. They tell a file from any other, and say nothing of one row."""
    return len(states), sum(len(text_key(state)) for state in states)


class TrainingTexts(NamedTuple):
    """What can be known here of the texts that a model was trained on."""

    hashes: np.ndarray
    sketch: Sequence[int]  # earlier releases kept the smallest CRC32s instead
    file_sizes: Sequence[tuple[int, int]]

    @classmethod
    def of(cls, origin: Path, metadata: ModelMetadata) -> "TrainingTexts":
        hashes, sketch = np.zeros(0, np.uint64), metadata.training_sketch
        if run := find_run(origin, metadata):
            with suppress(OSError):
                hashes = np.load(run / FOLDER / HASHES)
            if not len(hashes) and (states := sorted(run.glob("checkpoints/step-*/checkpoint.json"))):
                sketch = json.loads(states[-1].read_bytes())["facts"].get("training_sketch", [])
        return cls(hashes, sketch, metadata.file_sizes)

    def holds(self, states: Iterable[Content]) -> np.ndarray:
        """For each, whether it is known to be one."""
        return np.isin(hash_texts(states), self.hashes)

    def fraction_of(self, states: Sequence[Content]) -> float:
        if len(self.hashes):
            return float(self.holds(states).mean()) if states else 0.0
        return 1.0 if file_size(states) in self.file_sizes else sketched_fraction(self.sketch, states)


def sketched_fraction(sketch: Sequence[int], states: Iterable[Content]) -> float:
    bound = sketch[-1] if len(sketch) == SKETCH_SIZE else 2**32
    sample = {crc for state in states if (crc := zlib.crc32(text_key(state).encode())) <= bound}
    return len(sample.intersection(sketch)) / len(sample) if sample else 0.0
