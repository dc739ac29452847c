"""BEIR folders: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jeva.data.formats.files import ReadLog, decode, locate, read_bytes
from jeva.data.formats.json_rows import filled_lines, read_json_file
from jeva.data.formats.tool_definitions import with_parameters
from jeva.decisions import Gold, Record, parse_question
from jeva.decisions.content import check_content
from jeva.errors import JevaError, excerpt, suggestion

QUESTION_NAME = "match"
DEFAULT_QUESTION = "Which option matches this request?"


def read_beir(
    folder: Path | str, split: str, question: str = DEFAULT_QUESTION, *, parameters: bool = False
) -> list[Record]:
    """One record for each query that `split` judges. All share one Choice over the whole corpus."""
    folder = locate(folder)
    splits = beir_splits(folder)
    if split not in splits:
        raise JevaError(f"{folder} has no split {split!r}. {suggestion(split, splits)}")
    corpus = _texts_by_id(_file(folder / "corpus.jsonl"), _tool_text if parameters else _document_text)
    queries = _texts_by_id(_file(folder / "queries.jsonl"), _query_text)
    relevant = _read_judgements(_file(folder / "qrels" / f"{split}.tsv"), queries, corpus)
    choice = {"type": "choice", "instructions": question, "criteria": corpus, "allow_null": True}
    questions = {QUESTION_NAME: parse_question(choice)}
    return [
        Record(queries[query], questions, {QUESTION_NAME: Gold(tuple(dict.fromkeys(documents)))}, query)
        for query, documents in relevant.items()
    ]


def beir_splits(folder: Path) -> list[str]:
    files = [*folder.glob("qrels/*.tsv"), *folder.glob("qrels/*.tsv.gz")]
    if not files:
        raise JevaError(
            f"{folder} is not a BEIR folder, which holds corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv. "
            "To read a table or records, name the file itself."
        )
    return sorted({path.name.removesuffix(".gz").removesuffix(".tsv") for path in files})


def _file(path: Path) -> Path:
    packed = path.with_name(path.name + ".gz")
    return packed if packed.exists() and not path.exists() else path


def _query_text(row: dict[str, Any]) -> str:
    if not isinstance(row.get("text"), str):
        raise JevaError("text: expected a string")
    return row["text"]


def _document_text(row: dict[str, Any]) -> str:
    return ": ".join(str(part) for part in (row.get("title"), _query_text(row)) if part)


def _tool_text(row: dict[str, Any]) -> str:
    return with_parameters(_document_text(row), (row.get("metadata") or {}).get("parameters"))


def _texts_by_id(path: Path, text_of: Callable[[dict[str, Any]], str]) -> dict[str, str]:
    log = ReadLog(str(path))
    texts: dict[str, str] = {}
    for number, row in read_json_file(path, log):
        with log.checking(number):
            if not isinstance(row, dict) or not isinstance(row.get("_id"), str | int):
                raise JevaError("expected an object with an _id and a text")
            identifier, text = str(row["_id"]), text_of(row)
            check_content(identifier + text)
            if texts.setdefault(identifier, text) != text:
                raise JevaError(f"_id: an earlier line gives {excerpt(identifier)} another text")
    log.raise_problems()
    return texts


def _read_judgements(path: Path, queries: dict[str, str], corpus: dict[str, str]) -> dict[str, list[str]]:
    log = ReadLog(str(path))
    relevant: dict[str, list[str]] = {}
    for index, (number, line) in enumerate(filled_lines(decode(read_bytes(path), log), log)):
        cells = [cell.strip() for cell in line.split("\t")]
        if index == 0 and cells[-1].lower() == "score":
            continue
        try:
            query, document, score = cells
            is_relevant = float(score) > 0
        except ValueError:
            log.reject(number, "expected a query id, a corpus id and a score, separated by tabs")
            continue
        if query not in queries:
            log.reject(number, f"query {excerpt(query)} is not in queries.jsonl")
        elif is_relevant and document not in corpus:
            log.reject(number, f"document {excerpt(document)} is not in corpus.jsonl")
        else:
            relevant.setdefault(query, []).extend([document] if is_relevant else [])
    log.raise_problems()
    if not relevant:
        raise JevaError(f"{path} judges no queries.")
    return relevant
