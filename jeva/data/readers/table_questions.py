"""What a table's rows are asked, and which question each label column answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from jeva.data.readers.column_questions import ColumnTypes, describe
from jeva.data.readers.labels import usual_spellings
from jeva.data.readers.names import column_key
from jeva.data.readers.options import OptionList
from jeva.data.readers.read_log import ReadLog
from jeva.decisions import Choice, Question, parse_question
from jeva.decisions.questions import examples_of
from jeva.errors import JevaError

QUESTION_NAME = "label"
DEFAULT_QUESTION = "Which option fits this request?"


@dataclass(frozen=True)
class TableQuestions:
    """A model's own questions, the user's changes to them, or neither."""

    remembered: Mapping[str, Question] | None
    remembers_columns: bool  # whether those questions were made from label columns, and named after them
    instructions: str | None
    options: OptionList | None
    added_options: OptionList | None
    types: ColumnTypes
    none_label: str | None
    expects_none_rows: bool

    @property
    def has_options(self) -> bool:
        return bool(self.remembered or self.options)

    @property
    def is_of_columns(self) -> bool:
        return self.remembers_columns or not self.remembered

    def columns_among(self, headers: Collection[str]) -> list[str]:
        """Those that are named after the model's questions, unless one might be there by chance."""
        named, known = self._named(headers), self.remembered or {}
        return named if self.remembers_columns or len(named) > 1 or labelled_question(known) is None else []

    def goes_by_name(self, columns: Collection[str]) -> bool:
        """Whether each column is the question of its own name. A blank cell then skips that question."""
        return len(columns) > 1 or bool(self._named(columns) or (self.types and not self.remembered))

    def _named(self, headers: Collection[str]) -> list[str]:
        known = self.remembered or {}
        return [
            header
            for header in headers
            if (self.remembers_columns or len(known) > 1) and _named_as(header, known)
        ]

    def answered_by(self, column: str, questions: Mapping[str, Question], *, by_name: bool) -> str | None:
        return _named_as(column, questions) if by_name else labelled_question(questions)

    def questions(self, labels: Mapping[str, list[str]], log: ReadLog) -> Mapping[str, Question]:
        """`labels` has each label column's values."""
        if self.remembered:
            if self.types:
                log.warn("The model already has its questions, so --kind and --levels are not used.")
            questions = self.remembered
        elif self.goes_by_name(labels):
            questions = self.types.questions(labels)
            log.notes += [describe(name, question) for name, question in questions.items()]
        else:
            seen = usual_spellings(label for column in labels.values() for label in column)
            fields = {"type": "choice", "instructions": DEFAULT_QUESTION, "allow_null": True}
            listed = self._changes(OptionList(dict.fromkeys(seen), {}))
            return {QUESTION_NAME: parse_question(fields | listed)}

        if self.instructions is None and not (self.options or self.added_options):
            return questions
        name = labelled_question(questions)
        question = questions.get(name or "")
        if isinstance(question, Choice):
            changes = self._changes(OptionList(question.criteria, dict(examples_of(question))))
        elif question and not (self.options or self.added_options):
            changes = {"instructions": self.instructions}
        else:
            raise JevaError(
                "--options, --add-options and --question need exactly one choice among the questions. "
                "Write the rows as records with `jeva data convert`, and change the questions there."
            )
        return {**questions, str(name): parse_question(dict(question) | changes)}

    def _changes(self, own: OptionList) -> dict[str, Any]:
        definitions, examples = self.options or own
        if added := self.added_options:  # a known option keeps its definition, unless it is given another
            definitions = definitions | {
                label: value or definitions.get(label) for label, value in added.definitions.items()
            }
            examples = examples | {
                label: [*examples.get(label, ()), *more] for label, more in added.examples.items()
            }
        keeps_order = self.remembered and not (self.options or added)
        labels = list(definitions) if keeps_order else sorted(definitions.keys() - {self.none_label})
        if not labels:
            raise JevaError("No row has a label other than none, so there are no options. Pass --options.")
        return {
            "criteria": {label: definitions[label] for label in labels},
            "examples": {label: examples[label] for label in labels if label in examples} or None,
            **({} if self.instructions is None else {"instructions": self.instructions}),
        }


def labelled_question(questions: Mapping[str, Question]) -> str | None:
    """The question that a lone label column answers: the only one, or else the only Choice."""
    names = [name for name in questions if len(questions) == 1 or isinstance(questions[name], Choice)]
    return names[0] if len(names) == 1 else None


def _named_as(column: str, questions: Collection[str]) -> str | None:
    alike = (name for name in questions if column_key(name) == column_key(column))
    return column if column in questions else next(alike, None)
