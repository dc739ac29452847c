"""`jeva label` as a function."""

import glob
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from jeva.config import validate
from jeva.data.formats.contents import Frame
from jeva.data.user_data import UserData, user_data_from
from jeva.decisions import Gold, Question, Record, make_answer
from jeva.decisions.content import text_key
from jeva.decisions.gold import TeacherAnswer
from jeva.decisions.questions import allows_none
from jeva.errors import JevaError
from jeva.evaluation.dry_run import stand_in_for
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems.base import Unanswered, question_key
from jeva.evaluation.systems.remote.throttle import SPENT
from jeva.evaluation.systems.runoff import K_MIN
from jeva.evaluation.systems.spec import parse_spec
from jeva.labelling import selection
from jeva.labelling.rows import as_records, as_sheet, cell_of, read_questions, read_rows, with_reviews
from jeva.labelling.teacher import Lesson, Teacher
from jeva.model.config import DEFAULT_ENCODER
from jeva.terminal import console
from jeva.tools.audit import embed_states
from jeva.tools.sheets import sheet_text
from jeva.writing import Ledger, refuse_inputs

logger = logging.getLogger(__name__)

CHECKED_ROWS = 100  # of those that people have labelled, the teacher answers so many, to show its accuracy
REVIEWED_ROWS = 50
SMALLEST_PROBABILITY = 1e-4
MOST_FAILURES_IN_A_ROW = 20


@dataclass
class LabelReport:
    """What `label` did or, in a dry run, would do if no answer were saved yet."""

    rows: int
    by_model: int = 0
    by_person: int = 0
    requests: int = 0  # made in this call
    tokens: int | None = None  # only a dry run counts them
    failures: list[str] = field(default_factory=list)  # each names a row and the reason
    is_capped: bool = False  # whether `max_requests` stopped it
    review: Path | None = None


def label(
    data: str | Path | Frame,
    *,
    teacher: str,
    out: str | Path,
    questions: str | Path | None = None,
    budget: int | None = None,
    dry_run: bool = False,
    **keywords: Any,
) -> LabelReport:
    """Label rows with a teacher, and write them to a .jsonl or a .csv file. Calling it again resumes.

    Args:
        teacher: a system's spec, such as `openai:MODEL@URL` or `lm:ID`.
        questions: a JSON file that maps names to questions. Or give `options`.
        budget: the most rows to label. They are chosen to teach the most.
        keywords: the flags that say how to read the file, and `rate`, `max_requests`, `concurrency`,
            `shortlister`, `max_candidates`, `truncate`, `device` and `dtype`.
    """
    out, reading = Path(out), {key: keywords.pop(key) for key in keywords.keys() & UserData.model_fields}
    file, settings = user_data_from(data, reading), validate(EvalSettings, keywords, "labelling")
    ledger = _claim(out, file, questions, budget)
    loaded = read_rows(file, read_questions(Path(questions)) if questions else None)
    if out.suffix == ".csv" and not loaded.questions:
        raise JevaError("These records bring their own questions, so --out must end in .jsonl.")
    if (
        out.suffix == ".csv"
        and file.none_label is None
        and any(map(allows_none, (loaded.questions or {}).values()))
    ):
        raise JevaError("A question allows none, so a sheet needs a word for that. Pass --none-label.")
    sheets = sorted(out.parent.glob(f"{glob.escape(out.stem)}.review*.csv")) if loaded.questions else []
    records = with_reviews(loaded.records, sheets, file.none_label)

    distinct: dict[tuple, int] = {}  # a repeated row is asked once
    first_of = [distinct.setdefault(_identity(record), index) for index, record in enumerate(records)]
    open_rows = [
        index for index in distinct.values() if len(records[index].gold) < len(records[index].questions)
    ]
    checked = sorted(set(distinct.values()) - set(open_rows))[:CHECKED_ROWS]
    if dry_run:
        return _count(teacher, settings, records, checked + open_rows[:budget])

    with closing(Teacher(teacher, settings, out.with_name(f"{out.stem}.answers.jsonl"))) as opened:
        classroom = _Classroom(opened, records, settings.concurrency, len(checked + open_rows[:budget]))
        with classroom.progress:
            classroom.ask(checked)
            if budget is None or budget >= len(open_rows):
                classroom.ask(open_rows)
            else:
                vectors = embed_states([record.state for record in records], DEFAULT_ENCODER, settings.device)
                for chosen in selection.rounds(vectors, classroom.labels, open_rows, budget):
                    classroom.ask(chosen)

    taught = [
        _taught(record, classroom.lessons.get(first, {}))
        for record, first in zip(records, first_of, strict=True)
    ]
    rows = [record for record in taught if record.gold]
    by_model = sum(any(gold.teacher and gold.teacher.is_gold for gold in row.gold.values()) for row in rows)
    report = LabelReport(len(records), by_model, len(rows) - by_model, opened.answers.throttle.requests)
    report.failures = [
        f"{loaded.places[index]}: {reason}" for index, reason in sorted(classroom.failures.items())
    ]
    report.is_capped = classroom.is_capped
    if rows:
        ledger.write_text(
            out.name, as_sheet(rows, file.none_label) if out.suffix == ".csv" else as_records(rows)
        )
    if by_model and loaded.questions:
        report.review = out.with_name(ledger.spare_name(f"{out.stem}.review.csv"))
        ledger.write_text(
            report.review.name, _review_sheet([taught[index] for index in open_rows], file.none_label)
        )
    return report


def _claim(out: Path, file: UserData, questions: str | Path | None, budget: int | None) -> Ledger:
    if out.suffix not in (".jsonl", ".csv"):
        raise JevaError(f"--out writes records or a sheet, so {out} must end in .jsonl or .csv.")
    if questions and file.options:
        raise JevaError("Give --options for one Choice, or --questions, and not both.")
    if budget is not None and budget < 1:
        raise JevaError("--budget is a number of rows, and at least 1.")
    refuse_inputs(out, [*file.inputs, *([Path(questions)] if questions else [])])
    (ledger := Ledger(out.parent, "labels")).protect([out.name])
    return ledger


def _identity(record: Record) -> tuple:
    return text_key(record.state), tuple(record.gold), *map(question_key, record.questions.values())


def _count(spec: str, settings: EvalSettings, records: Sequence[Record], asked: Sequence[int]) -> LabelReport:
    tally = stand_in_for(parse_spec(spec))
    free = {"rate": None, "max_requests": None, "max_candidates": settings.max_candidates or K_MIN}
    teacher = Teacher(spec, settings.model_copy(update=free), stand_in=tally)
    for index in asked:
        for question in records[index].questions.values():
            teacher.ask(records[index].state, question)
    return LabelReport(len(records), len(asked), requests=tally.requests, tokens=tally.tokens)


class _Classroom:
    """Puts rows to the teacher side by side, and gathers what it says."""

    def __init__(self, teacher: Teacher, records: Sequence[Record], concurrency: int, total: int) -> None:
        self._teacher, self._records = teacher, records
        self._threads = concurrency if teacher.answers.is_remote else 1
        self.lessons: dict[int, dict[str, Lesson]] = defaultdict(dict)
        self.labels: dict[str, dict[int, str | None]] = defaultdict(dict)
        self.failures: dict[int, str] = {}
        self.is_capped, self._streak = False, 0
        self.progress = Progress(console=(terminal := console(stderr=True)), disable=not terminal.is_terminal)
        self._task = self.progress.add_task("Labelling", total=total)
        self._note_labels(range(len(records)))

    def ask(self, rows: Sequence[int]) -> None:
        workers = ThreadPoolExecutor(self._threads)
        try:
            for done in as_completed([workers.submit(self._ask_row, index) for index in rows]):
                done.result()
                self.progress.advance(self._task)
        finally:
            workers.shutdown(cancel_futures=True)
        self._note_labels(rows)

    def _ask_row(self, index: int) -> None:
        record = self._records[index]
        if self._streak >= MOST_FAILURES_IN_A_ROW:
            self.failures[index] = f"not asked, because {MOST_FAILURES_IN_A_ROW} rows had just failed"
            return
        for name, question in record.questions.items():
            lesson = self._teacher.ask(record.state, question)
            if not isinstance(lesson, Unanswered):
                self.lessons[index][name], self._streak = lesson, 0
            elif str(lesson) == SPENT:
                self.is_capped = True
            else:
                self.failures[index] = str(lesson)
                self._streak += lesson.status == "failed"

    def _note_labels(self, rows: Iterable[int]) -> None:
        for index in rows:
            for name, gold in _taught(self._records[index], self.lessons.get(index, {})).gold.items():
                self.labels[name][index] = next(iter(gold.labels or ()), None)


def _taught(record: Record, lessons: dict[str, Lesson]) -> Record:
    """A person's label always wins."""
    gold = dict(record.gold)
    for name, lesson in lessons.items():
        theirs = _as_gold(record.questions[name], lesson)
        answer = TeacherAnswer(
            next(iter(theirs.labels or ()), None), lesson.seconds, is_gold=name not in gold
        )
        gold[name] = replace(gold.get(name, theirs), teacher=answer)
    return replace(record, gold=gold)


def _as_gold(question: Question, lesson: Lesson) -> Gold:
    shares, none = lesson.prediction.shares, (lesson.prediction.none or 0.0) * allows_none(question)
    top = getattr(
        make_answer(question, shares.tolist(), none), "choice", list(question.options)[shares.argmax()]
    )
    chances = zip(question.options, ((1 - none) * shares).tolist(), strict=True)
    probabilities = {label: round(chance, 6) for label, chance in chances if chance >= SMALLEST_PROBABILITY}
    return Gold(() if top is None else (top,), probabilities)


def _review_sheet(rows: Sequence[Record], none_label: str | None) -> str:
    """Those that the teacher was least sure of."""

    def sureness(row: Record) -> float:
        own = [
            gold.probabilities or {} for gold in row.gold.values() if gold.teacher and gold.teacher.is_gold
        ]
        return min((max([*chances.values(), 1 - sum(chances.values())]) for chances in own), default=np.inf)

    questions = rows[0].questions
    doubted = sorted((row for row in rows if sureness(row) < np.inf), key=sureness)[:REVIEWED_ROWS]
    return sheet_text(
        ["text", *questions, *(f"teacher's {name}" for name in questions), "teacher's probability"],
        (
            [row.state, *[""] * len(questions)]
            + [cell_of(question, row.gold.get(name), none_label) for name, question in questions.items()]
            + [round(sureness(row), 2)]
            for row in doubted
        ),
    )
