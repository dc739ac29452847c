"""What a table's rows are asked, and which question each label column answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import cell_text, column_key, folded, readable
from jeva.data.tables.labels import MISSING, TRUTH, as_number, usual_spellings
from jeva.data.tables.options import ListedOptions, OptionList
from jeva.data.tables.tags import NO_SEPARATOR, Splitter, find_splitter
from jeva.decisions import Choice, Question, Score, Tags, parse_question
from jeva.errors import JevaError, excerpt, suggestion

KINDS = ("choice", "noul", "score", "tags")
MOST_LEVELS = 20

QUESTION_NAME = "label"
DEFAULT_QUESTION = "Which option fits this request?"
DEFAULT_TAGS_QUESTION = "Which labels apply?"


@dataclass(frozen=True)
class TableSchema:
    """What a model remembers of the table that it was trained on. It holds for any table that it is given."""

    questions: Mapping[str, Question] | None = None
    text_column: Sequence[str] = ()
    none_label: str | None = None
    named_columns: bool = False  # whether the questions were made from label columns, and named after them
    lone_type: str | None = None  # that a lone label column keeps, when the model is continued
    inspects_labels: bool = True  # for Tags and stray rows
    begun: Mapping[str, Question] | None = None  # a resumed run's, which settle what its file leaves open
    continued: Mapping[str, Question] | None = None  # those of the model that a run continues
    tools: Mapping[str, Any] = field(default_factory=dict)  # the JSON of its options that are tools


@dataclass(frozen=True)
class ColumnTypes:
    """What the user has said about label columns, as `COLUMN=VALUE` texts."""

    kinds: Sequence[str] = ()
    levels: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.kinds or self.levels)

    def kinds_of(self, columns: Collection[str]) -> dict[str, str]:
        kinds = {name: folded(kind) for name, kind in _by_column(self.kinds, columns, "--kind").items()}
        return dict.fromkeys(_by_column(self.levels, columns, "--levels"), "score") | kinds

    def questions(self, labels: Mapping[str, list[str]], tagged: Collection[str]) -> dict[str, Question]:
        """`labels` has each column's values, without blanks and nones."""
        kinds = dict.fromkeys(tagged, "tags") | self.kinds_of(labels)
        levels = _by_column(self.levels, labels, "--levels")
        questions = {}
        for name, values in labels.items():
            try:
                questions[name] = _question(name, values, kinds.get(name), levels.get(name))
            except JevaError as error:
                raise JevaError(f"The column {excerpt(name)}: {error}") from None
        return questions


def describe(name: str, question: Question) -> str:
    if isinstance(question, Choice):
        ways = f"If they have an order, pass --levels {name}=LOWEST,...,HIGHEST."
        return f"{excerpt(name)} is a choice among {len(question.criteria):,} options. {ways}"
    if isinstance(question, Tags):
        return f"{excerpt(name)} has any number of {len(question.criteria):,} labels a row."
    levels = f" from {' to '.join(map(str, question.criteria))}" if isinstance(question, Score) else ""
    return f"{excerpt(name)} is a {question.type}{levels}. For a choice, pass --kind {name}=choice."


def _by_column(settings: Sequence[str], columns: Collection[str], flag: str) -> dict[str, str]:
    known, found = {column_key(name): name for name in columns}, dict[str, str]()
    for setting in settings:
        column, equals, value = setting.partition("=")
        if not equals:
            raise JevaError(
                f"{flag}: write the column's name, then =, then the value, and not {excerpt(setting)}."
            )
        if column_key(column) not in known:
            raise JevaError(f"{flag}: no --label-column is {excerpt(column)}. {suggestion(column, columns)}")
        if found.setdefault(known[column_key(column)], value) != value:
            raise JevaError(f"{flag} is given twice for {excerpt(column)}. Give one.")
    return found


def _question(name: str, values: list[str], kind: str | None, levels: str | None) -> Question:
    if not values:
        raise JevaError("it has no labels.")
    kind = kind or _usual_kind(name, values)
    if kind not in KINDS:
        raise JevaError(f"--kind: {excerpt(kind)} is not a type of question. {suggestion(kind, KINDS)}")
    if levels is not None and kind != "score":
        raise JevaError(f"--levels makes it a score, and --kind a {kind}. Give one of them.")
    topic = readable(name).rstrip("?")
    fields: dict[str, Any] = {"type": kind, "instructions": f"{topic}?"}
    if kind == "noul":  # with the bare words, several columns would share two option vectors
        fields["criteria"] = {"true": f"{topic}: yes", "false": f"{topic}: no"}
    elif kind == "score":
        fields |= _scale(values, levels)
    else:
        fields |= {"criteria": dict.fromkeys(sorted(usual_spellings(values)))}
        fields |= {"allow_null": True} if kind == "choice" else {}
    return parse_question(fields)


def _usual_kind(name: str, values: list[str]) -> str:
    """A few stray cells do not make a column a choice: they are then reported, by line."""
    values = [value for value in values if value.lower() not in MISSING] or values
    truths = [value for value in values if value.lower() in TRUTH]
    if len(truths) == len(values) or (len(truths) > 0.9 * len(values) and any(map(str.isalpha, truths))):
        return "noul"
    numbers = sum(as_number(value.replace(",", ".")) is not None for value in values)
    if numbers <= len(values) / 2:
        return "choice"
    scale = sorted({number for value in values if (number := as_number(value)) is not None})
    if len(scale) <= MOST_LEVELS and _reads_as_codes(scale):
        shown = ", ".join(map(cell_text, scale))
        raise JevaError(
            f"{shown} may be codes, or a scale. Pass --kind {name}=choice or --kind {name}=score. "
            "If one stands for no answer, name it with --none-label."
        )
    return "score"


def _reads_as_codes(scale: list[float]) -> bool:
    """A scale begins near zero, and has no one gap as wide as all its others."""
    *gaps, widest = sorted(high - low for low, high in pairwise(scale)) or [1]
    is_far = scale[0] >= 100 and scale[0] > 10 * min([*gaps, widest])
    return is_far or bool(gaps and widest >= sum(gaps) and widest > 3 * gaps[0])


def _scale(values: list[str], levels: str | None) -> dict[str, Any]:
    texts = list(set(values)) if levels is None else [cell_text(level) for level in levels.split(",")]
    numbers = [number for text in texts if (number := as_number(text)) is not None]
    scale = sorted(set(numbers))
    if numbers and (levels is None or (len(numbers) == len(texts) and numbers == scale)):
        if len(scale) > MOST_LEVELS and levels is None:
            raise JevaError(
                f"its {len(scale):,} different numbers are too many for a scale. "
                "Name a few with --levels, or pass --kind to make it a choice."
            )
        return {"criteria": list(map(cell_text, scale)), "values": scale}
    if levels is None:
        raise JevaError("its labels are not plain numbers, so give their order with --levels.")
    if len(set(map(folded, texts)) - {""}) < max(2, len(texts)):
        raise JevaError("--levels takes two or more different levels, lowest first, with commas between.")
    return {"criteria": texts}


@dataclass(frozen=True)
class TableQuestions:
    """A model's own questions, the user's changes to them, or neither."""

    schema: TableSchema
    instructions: str | None
    options: OptionList | None
    added_options: OptionList | None
    types: ColumnTypes
    none_label: str | None
    expects_none_rows: bool
    separator: str | None = None
    blanks: str | None = None

    @property
    def has_options(self) -> bool:
        return bool(self.schema.questions or self.options)

    @property
    def tools(self) -> dict[str, Any]:
        """The JSON of each tool that the user has listed."""
        lists = (own for own in (self.options, self.added_options) if isinstance(own, ListedOptions))
        return {label: tool.as_given for own in lists for label, tool in own.tools.items()}

    @property
    def is_of_columns(self) -> bool:
        return self.schema.named_columns or not self.schema.questions

    def columns_among(self, headers: Collection[str]) -> list[str]:
        """Those that are named after the model's questions, unless one might be there by chance."""
        named, known = self._named(headers), self.schema.questions or {}
        return (
            named if self.schema.named_columns or len(named) > 1 or labelled_question(known) is None else []
        )

    def goes_by_name(self, columns: Collection[str]) -> bool:
        """Whether each column is the question of its own name. A blank cell then skips that question."""
        return len(columns) > 1 or bool(self._named(columns) or (self.types and not self.schema.questions))

    def _named(self, headers: Collection[str]) -> list[str]:
        known = self.schema.questions or {}
        return [
            header
            for header in headers
            if (self.schema.named_columns or len(known) > 1) and _named_as(header, known)
        ]

    def answered_by(self, column: str, questions: Mapping[str, Question], *, by_name: bool) -> str | None:
        return _named_as(column, questions) if by_name else labelled_question(questions)

    def known_labels(self, question: Question | None) -> list[str]:
        """Those that the user's files or the model's question list."""
        own = self.options.definitions if self.options else question.options if question else {}
        return [*own, *(self.added_options.definitions.keys() - own.keys() if self.added_options else ())]

    def splitter(self, column: str, cells: Sequence[Any], columns: Collection[str]) -> Splitter:
        if not self.schema.inspects_labels:
            return Splitter(reads_lists=False)
        known = self.schema.questions or self.schema.begun or {}
        question = known.get(self.answered_by(column, known, by_name=self.goes_by_name(columns)) or "")
        kind = question.type if question else None if self.schema.questions else self._kind(column, columns)
        labels = self.known_labels(question) if question or len(columns) == 1 else []
        plain = Splitter(dict.fromkeys(labels), self.none_label, bool(self.options), is_tags=kind == "tags")
        if kind not in (None, "tags"):
            return plain
        is_joined = (
            len(columns) == 1
            or kind
            or self.separator == NO_SEPARATOR
            or any(self.separator in cell_text(cell) for cell in cells if self.separator)
        )
        knows_all = bool(labels and (question or self.options))
        try:
            return find_splitter(cells, plain, self.separator if is_joined else None, knows_all=knows_all)
        except JevaError as error:
            alone = f" --kind {column}=choice keeps only this column whole." if len(columns) > 1 else ""
            raise JevaError(f"The column {excerpt(column)}: {error}{alone}") from None

    def _kind(self, column: str, columns: Collection[str]) -> str | None:
        lone = None if self.goes_by_name(columns) else self.schema.lone_type
        return self.types.kinds_of(columns).get(column) or lone

    def questions(
        self, labels: Mapping[str, list[str]], tagged: Collection[str], log: ReadLog
    ) -> Mapping[str, Question]:
        """`labels` has each label column's values. The `tagged` columns have several a row."""
        if self.schema.questions:
            if self.types:
                log.warn("The model already has its questions, so --kind and --levels are not used.")
            questions = self.schema.questions
        elif self.goes_by_name(labels):
            questions = self.types.questions(labels, tagged)
            log.notes += [describe(name, question) for name, question in questions.items()]
        else:
            seen = usual_spellings(label for column in labels.values() for label in column)
            fields = {"type": "choice", "instructions": DEFAULT_QUESTION, "allow_null": True}
            if tagged:
                fields = {"type": "tags", "instructions": DEFAULT_TAGS_QUESTION}
            listed = self._changes(OptionList(dict.fromkeys(seen), {}))
            return {QUESTION_NAME: parse_question(fields | listed)}

        if self.instructions is None and not (self.options or self.added_options):
            return questions
        name = labelled_question(questions)
        question = questions.get(name or "")
        if isinstance(question, Choice | Tags):
            changes = self._changes(OptionList.of(question))
        elif question and not (self.options or self.added_options):
            changes = {"instructions": self.instructions}
        else:
            raise JevaError(
                "--options, --add-options and --question need exactly one choice among the questions. "
                "Write the rows as records with `jeva data convert`, and change the questions there."
            )
        return {**questions, str(name): parse_question(dict(question) | changes)}

    def _changes(self, own: OptionList) -> dict[str, Any]:
        options, added = self.options or own, self.added_options
        definitions, examples = options.merged(added) if added else options
        keeps_order = self.schema.questions and not (self.options or added)
        labels = list(definitions) if keeps_order else sorted(definitions.keys() - {self.none_label})
        if not labels:
            raise JevaError("No row has a label other than none, so there are no options. Pass --options.")
        return {
            "criteria": {label: definitions[label] for label in labels},
            "examples": {label: examples[label] for label in labels if label in examples} or None,
            **({} if self.instructions is None else {"instructions": self.instructions}),
        }


def labelled_question(questions: Mapping[str, Question]) -> str | None:
    """The question that a lone label column answers: the only one, or else the only Choice or Tags."""
    names = [name for name in questions if len(questions) == 1 or isinstance(questions[name], Choice)]
    names = names or [name for name in questions if isinstance(questions[name], Tags)]
    return names[0] if len(names) == 1 else None


def _named_as(column: str, questions: Collection[str]) -> str | None:
    alike = (name for name in questions if column_key(name) == column_key(column))
    return column if column in questions else next(alike, None)
