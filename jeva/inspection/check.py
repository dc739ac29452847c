"""What a user should know about a file before training on it. The report is plain JSON."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_low
from typing import Any

from jeva.artifacts.opening import OpenedModel
from jeva.data.copies import copy_groups
from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import LoadedData, UserData, has_splits, inspect_user_data, load_user_data
from jeva.decisions import Content, Gold, Question, Record, Score, Tags, render_content
from jeva.decisions.content import text_key
from jeva.decisions.conversations import USER, Turn, request_text, shortened
from jeva.decisions.gold import right_outcomes
from jeva.decisions.questions import option_text
from jeva.decisions.templates import OptionSet, Templates, Text
from jeva.errors import JevaError, excerpt
from jeva.model.config import ModelConfig
from jeva.model.default_tokenizer import default_tokenizer
from jeva.model.legibility import TwinFinder, sampled_texts, script_refusal, unreadable_script

FORMAT_VERSION = 1
SHOWN_ROWS = 3
SHOWN_OPTIONS = 3
SHOWN_TURNS, SHOWN_CHARACTERS = 2, 200  # on either side of a conversation's last user turn, and of each


class TextPreview:
    """Without a model, it shows the default encoder, which may leave the question out."""

    def __init__(self, model: "OpenedModel | None", *, reads_question: bool = True) -> None:
        config = ModelConfig() if reads_question else ModelConfig(templates=Templates(state="{state}"))
        self._tokenize = model.text_tokenizer() if model else default_tokenizer(config)
        self._templates, self._scripts = self._tokenize.templates, model and model.metadata.scripts
        self.max_state_tokens = self._tokenize.limits["state"]
        self.max_option_tokens = self._tokenize.limits["option"]

    def state(self, state: Content, question: Question) -> tuple[str, int]:
        """A conversation counts as its last user turn, since the rest is cut to fit."""
        text = self._templates.render_state(state, question)
        ((shown, tokens),) = self._measure([text])
        if text.history:
            turns = *text.earlier[-SHOWN_TURNS:], Turn(USER, text.body), *text.later[-SHOWN_TURNS:]
            lines = (str(turn._replace(text=shortened(turn.text, SHOWN_CHARACTERS))) for turn in turns)
            shown = str(text._replace(body="\n".join(lines)))
        return shown, tokens

    def options(self, question: Question) -> list[tuple[str, int]]:
        return self._measure(self._templates.render_options(question))

    def warnings(self, records: Sequence[Record]) -> list[str]:
        """Of what this encoder cannot read."""
        found, twins = [], TwinFinder(self._tokenize)
        for text in sampled_texts([record.state for record in records]):
            if script := unreadable_script(text, self._tokenize, self._scripts or ()):
                found = [str(script_refusal(text, script))]
                break
        try:
            for question in {id(one): one for row in records for one in row.questions.values()}.values():
                twins.check(OptionSet(question, self._templates).texts)
        except JevaError as error:
            found.append(str(error))
        return [text[0].upper() + text[1:] for text in found]

    def _measure(self, texts: Sequence[Text]) -> list[tuple[str, int]]:
        return list(zip(map(str, texts), self._tokenize.count(texts), strict=True))


def check_file(
    settings: UserData, model: "OpenedModel | None" = None, against: str | None = None
) -> dict[str, Any]:
    """Whatever goes wrong with the file or the tokenizer goes into the report."""
    schema = model.metadata.table_schema() if model else TableSchema()
    try:
        data = inspect_user_data(settings, schema)
    except JevaError as error:
        return check_data(LoadedData([], [], None, [], [str(error)]), None)
    if not data.records:
        return check_data(data, None)
    asked = replace(schema, questions=data.questions or data.records[0].questions)
    evaluation = None if against is None else _read_evaluation(against, settings, asked)
    try:
        # Training on rows that all share one question leaves that question out of the text.
        preview = TextPreview(model, reads_question=len(data.questions or ()) != 1)
    except JevaError as error:
        data.notes.append(f"No token counts or examples, as no tokenizer could be loaded: {error}")
        preview = None
    return check_data(data, preview, evaluation)


def _read_evaluation(file: str, settings: UserData, schema: TableSchema) -> LoadedData:
    """It is usually laid out like the main file, but records and other tables will do too."""
    split = "test" if has_splits(file) else None
    with suppress(JevaError):
        return load_user_data(
            settings.model_copy(update={"file": file, "split": split}), schema, need_gold=False
        )
    return load_user_data(UserData(file=file, split=split), schema, need_gold=False)


def check_data(
    data: LoadedData, preview: TextPreview | None, against: LoadedData | None = None
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "rows": len(data.records),
        "notes": list(data.notes),
        "problems": list(data.problems),
        "warnings": weaknesses(data) + (preview.warnings(data.records) if preview else []),
        "questions": _summarise_questions(data.records),
        "identical_options": _identical_options(data, preview),
        "duplicates": _duplicates(data, _copies(data)),
        "repeated_ids": _repeated_ids(data.records),
        "overlap": None if against is None else _overlap(data, against),
        "tokens": _token_lengths(data, preview) if preview and data.records else None,
        "examples": list(_examples(data, preview)) if preview else [],
    }


def _copies(data: LoadedData) -> Sequence[Hashable]:
    """A trace's rows overlap by design, so there only equal ones count."""
    states = [record.state for record in data.records]
    return list(map(text_key, states)) if data.has_traces and data.groups else copy_groups(states)


def weaknesses(data: LoadedData) -> list[str]:
    """What will not stop training, and will make the model worse."""
    found = []
    for name, summary in _summarise_questions(data.records).items() if data.questions else ():
        counts = summary["labels"]
        lone = [label for label, count in counts.items() if count == 1]
        if len(counts) + bool(summary["none"]) == 1 and summary["rows"] > 1:
            found.append(
                f"Every row has the same answer to {excerpt(name)}, so there is nothing to tell apart."
            )
        elif 0 < len(lone) <= len(counts) / 2:  # in retrieval, most have one
            found.append(
                f"{excerpt(name)} has labels with a single row ({len(lone):,}), such as {excerpt(lone[0])}."
            )
    texts = [text_key(record.state) for record in data.records]
    if conflicts := [group for group in _duplicates(data, texts) if group["conflicting"]]:
        found.append(
            f"Some texts have two different answers ({len(conflicts):,}), "
            f"such as {excerpt(conflicts[0]['text'])} at {conflicts[0]['places'][0]}."
        )
    return found


def _distinct_questions(data: LoadedData) -> Iterator[tuple[str, str, Question]]:
    """Each question object once, with the place and the name under which it first occurs."""
    seen = set()
    for place, record in zip(data.places, data.records, strict=True):
        for name, question in record.questions.items():
            if id(question) not in seen:
                seen.add(id(question))
                yield place, name, question


def _main_labels(gold: Gold, question: Question) -> tuple[str, ...]:
    """The labels that a row counts towards. Soft gold counts towards its likeliest answer."""
    labels = tuple(label for label in right_outcomes(gold, question) if label is not None)
    return labels if gold.labels is not None or isinstance(question, Tags) else labels[:1]


def _summarise_questions(records: Sequence[Record]) -> dict[str, Any]:
    asked: dict[str, list[tuple[Question, Gold | None]]] = defaultdict(list)
    for record in records:
        for name, question in record.questions.items():
            asked[name].append((question, record.gold.get(name)))
    summaries = {}
    for name, rows in asked.items():
        questions = {id(question): question for question, _ in rows}.values()
        options = {label for question in questions for label in question.options}
        answers = [_main_labels(gold, question) for question, gold in rows if gold is not None]
        counts = Counter(label for labels in answers for label in labels)
        summaries[name] = {
            "type": "/".join(sorted({question.type for question in questions})),
            "rows": len(rows),
            "options": len(options),
            "without_gold": len(rows) - len(answers),
            "none": answers.count(()),
            "labels": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
            "levels": dict(first.options)
            if isinstance(first := rows[0][0], Score) and len(questions) == 1
            else {},
            "options_without_rows": sorted(options - counts.keys()) if answers else [],
        }
    return summaries


def _identical_options(data: LoadedData, preview: TextPreview | None) -> list[dict[str, Any]]:
    groups: dict[tuple[str, ...], dict[str, Any]] = {}
    for place, name, question in _distinct_questions(data):
        if preview:
            texts = [text for text, _ in preview.options(question)]
        else:
            texts = [option_text(*option) for option in question.options.items()]
        for text, labels in _repeats(zip(texts, question.options, strict=True)).items():
            group = {"question": name, "labels": labels, "text": text, "place": place}
            groups.setdefault((text, *sorted(labels)), group)
    return list(groups.values())


def _repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    grouped = defaultdict(list)
    for key, value in pairs:
        grouped[key].append(value)
    return {key: values for key, values in grouped.items() if len(values) > 1}


def _duplicates(data: LoadedData, keys: Sequence[Hashable]) -> list[dict[str, Any]]:
    """The rows that share a key. Groups in which one text has two answers come first."""
    groups = []
    for rows in _repeats((key, row) for row, key in enumerate(keys)).values():
        records = [data.records[row] for row in rows]
        same_texts = _repeats((text_key(record.state), record) for record in records)
        groups.append(
            {
                "text": request_text(records[0].state),
                "places": [data.places[row] for row in rows],
                "conflicting": any(map(_disagree, same_texts.values())),
            }
        )
    return sorted(groups, key=lambda group: not group["conflicting"])


def _disagree(records: Sequence[Record]) -> bool:
    """Whether one question has two answers. Readers give equal questions the same object."""
    answers: dict[int, Mapping[str, float]] = {}
    for record in records:
        for name, gold in record.gold.items():
            question = record.questions[name]
            mass = gold.target(question).mass
            if answers.setdefault(id(question), mass) != mass:
                return True
    return False


def _repeated_ids(records: Sequence[Record]) -> list[str | int]:
    counts = Counter(record.id for record in records if record.id is not None)
    return [identifier for identifier, count in counts.items() if count > 1]


def _overlap(data: LoadedData, against: LoadedData) -> list[dict[str, Any]]:
    """The evaluation rows whose text is also in `data`."""
    places = {text_key(record.state): place for record, place in zip(data.records, data.places, strict=True)}
    return [
        {"text": render_content(record.state), "place": place, "also_at": twin}
        for record, place in zip(against.records, against.places, strict=True)
        if (twin := places.get(text_key(record.state)))
    ]


def _token_lengths(data: LoadedData, preview: TextPreview) -> dict[str, Any]:
    states = [
        (place, max(preview.state(record.state, question)[1] for question in record.questions.values()))
        for place, record in zip(data.places, data.records, strict=True)
    ]
    options: dict[str, tuple[str, int]] = {}
    for place, _, question in _distinct_questions(data):
        for label, (text, tokens) in zip(question.options, preview.options(question), strict=True):
            options.setdefault(
                text, (f"option {label!r}" + ("" if data.questions else f" of {place}"), tokens)
            )
    return {
        "states": _spread(states, preview.max_state_tokens),
        "options": _spread(list(options.values()), preview.max_option_tokens),
    }


def _spread(lengths: list[tuple[str, int]], limit: int) -> dict[str, Any]:
    counts = sorted(tokens for _, tokens in lengths)
    return {
        "median": median_low(counts),
        "p95": counts[math.ceil(0.95 * len(counts)) - 1],
        "longest": counts[-1],
        "limit": limit,
        "too_long": [{"place": place, "tokens": tokens} for place, tokens in lengths if tokens > limit],
    }


def _examples(data: LoadedData, preview: TextPreview) -> Iterator[dict[str, Any]]:
    """Rows from across the file, each with its right options and then some others."""
    for row in range(0, len(data.records), max(1, math.ceil(len(data.records) / SHOWN_ROWS))):
        record = data.records[row]
        for name, question in record.questions.items():
            gold = record.gold.get(name)
            right = () if gold is None else _main_labels(gold, question)
            texts = dict(zip(question.options, (text for text, _ in preview.options(question)), strict=True))
            yield {
                "place": data.places[row],
                "question": name,
                "state": preview.state(record.state, question)[0],
                "gold": None if gold is None else gold.to_dict(),
                "options": {
                    label: texts[label] for label in [*dict.fromkeys([*right, *texts])][:SHOWN_OPTIONS]
                },
            }
