"""An agent's traces as records: one for each assistant turn, whose calls are the right answers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import ID_NAMES, LABEL_NAMES, Table, cell_text, column_key
from jeva.data.formats.tool_definitions import Tool, read_tools, shared_names
from jeva.data.tables.columns import conversation_columns
from jeva.data.tables.labels import GoldReader
from jeva.data.tables.options import ListedOptions, OptionList
from jeva.data.tables.paths import parsed
from jeva.data.tables.questions import TableQuestions, labelled_question
from jeva.decisions import Choice, Content, Question, Record, Tags
from jeva.decisions.content import check_content
from jeva.decisions.conversations import (
    ASSISTANT,
    CALL,
    RESULT,
    USER,
    Turn,
    read_message,
    shortened,
)
from jeva.errors import JevaError, excerpt

# A row holds only so much of what went before it, or a trace's rows would grow with its length squared.
ROW_TURNS, ROW_CHARACTERS, TURN_CHARACTERS = 48, 8000, 2000
_TOOL_KEYS = ("tools", "functions")


class Trace(NamedTuple):
    """One row of the file."""

    number: int
    id: str
    turns: list[Turn]
    sources: list[int]  # each turn's place among the messages
    tools: list[Tool]


class Step(NamedTuple):
    """One assistant turn, with all that it could know."""

    source: int
    state: Content
    turns: list[Turn]
    follows_user: bool  # and not a tool's result

    @property
    def calls(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(turn.tool for turn in self.turns if turn.role == CALL))


class Traces(NamedTuple):
    """A file's sound traces. `column` holds their messages."""

    column: str
    traces: list[Trace]

    @property
    def listed(self) -> list[Tool]:
        lists = {id(trace.tools): trace.tools for trace in self.traces}
        return [tool for tools in lists.values() for tool in tools]

    @property
    def tool_names(self) -> set[str]:
        """Of all that are listed or called."""
        called = {turn.tool for trace in self.traces for turn in trace.turns if turn.role == CALL}
        return called | {tool.name for tool in self.listed}

    def groups(self, numbers: Sequence[int]) -> list[str]:
        """For each row, by its trace's number. Near copies share one. Empty if no trace has two rows."""
        if len(set(numbers)) == len(numbers):
            return []
        from jeva.data.copies import copy_groups  # answering needs no scikit-learn

        said = [" ".join(turn.text for turn in trace.turns if turn.role == USER) for trace in self.traces]
        copies = dict(zip((trace.number for trace in self.traces), copy_groups(said), strict=True))
        return [str(copies[number]) for number in numbers]


def trace_column(
    table: Table, text_flags: Sequence[str], label_flags: Sequence[str], questions: Collection[str]
) -> int | None:
    """The column of conversations that hold their own answers, unless the answers are in another."""
    found = {column_key(table.columns[at]): at for at in conversation_columns(table)}
    if not (named := set(map(column_key, [*text_flags, *label_flags])) or found.keys()) <= found.keys():
        return None
    others = set(map(column_key, table.columns)) - found.keys()
    has_labels = not label_flags and not others.isdisjoint({*LABEL_NAMES, *map(column_key, questions)})
    return found[min(named)] if len(named) == 1 and not has_labels else None


def read_traces(table: Table, position: int, log: ReadLog) -> Traces:
    column, keys = table.columns[position], list(map(column_key, table.columns))
    id_at = next((keys.index(name) for name in ID_NAMES if name in keys), None)
    traces, known_tools = [], dict[str, list[Tool]]()
    for number, cells in table.rows:
        with log.checking(number):
            value = parsed(cells[position])
            turns, sources = _read_turns(value, column)
            row = dict(zip(keys, cells, strict=True)) | (value if isinstance(value, dict) else {})
            listed = {key: row[key] for key in _TOOL_KEYS if row.get(key)}
            if (key := repr(listed)) not in known_tools:
                known_tools[key] = list(_listed_tools(listed))
            name = "" if id_at is None else cell_text(cells[id_at])
            traces.append(Trace(number, name or str(number), turns, sources, known_tools[key]))
    return Traces(column, traces)


def _read_turns(value: Any, column: str) -> tuple[list[Turn], list[int]]:
    if isinstance(value, dict):
        value, column = value.get("messages"), f"{column}.messages"
    if not isinstance(value, list) or not value:
        raise JevaError(
            f'{column}: expected an array of messages such as {{"role": "user", "content": "..."}}'
        )
    turns, sources = list[Turn](), list[int]()
    for place, message in enumerate(value):
        try:
            check_content([own := read_message(message)])
            if strange := [turn.role for turn in own if turn.role not in (USER, ASSISTANT, CALL, RESULT)]:
                raise JevaError(f"role: expected user, assistant, tool or system, not {excerpt(strange[0])}")
        except JevaError as error:
            is_field = str(error).partition(" ")[0].endswith(":")
            raise JevaError(f"{column}.{place}{'.' if is_field else ': '}{error}") from None
        turns += own
        sources += [place] * len(own)
    if not any(turn.role == USER for turn in turns):
        raise JevaError(f"{column}: has no user turn, so there is no request to learn from")
    return turns, sources


def _listed_tools(lists: Mapping[str, Any]) -> Iterator[Tool]:
    for key, cell in lists.items():
        if not isinstance(listed := parsed(cell), list):
            raise JevaError(f"{key}: expected an array of tools")
        for place, item in enumerate(listed):
            for tool in [Tool(item, {})] if isinstance(item, str) else read_tools(item, f"{key}.{place}"):
                if not tool.name:
                    raise JevaError(f"{key}.{place}: expected a tool with a name")
                check_content(tool.definition)
                yield tool


def steps(trace: Trace) -> Iterator[Step]:
    """What the assistant says and calls before anyone answers is one turn. An opening greeting is none."""
    clipped = [turn._replace(text=shortened(turn.text, TURN_CHARACTERS)) for turn in trace.turns]
    messages = [turn.to_message() for turn in clipped]
    totals = [0, *accumulate(len(turn.text) for turn in clipped)]
    request, first = None, 0
    for is_reply, group in groupby(enumerate(trace.turns), lambda item: item[1].role in (ASSISTANT, CALL)):
        places, turns = zip(*group, strict=True)
        if not is_reply:
            request = max((place for place in places if trace.turns[place].role == USER), default=request)
        elif request is not None:
            end, text = places[0], trace.turns[request].text
            while end - first > ROW_TURNS or totals[end] - totals[first] > ROW_CHARACTERS:
                first += 1
            asked = Turn(USER, text if request == end - 1 else shortened(text, ROW_CHARACTERS))
            seen = [*messages[first:request], asked.to_message(), *messages[max(first, request + 1) : end]]
            state: Content = {"messages": seen} if len(seen) > 1 else text
            yield Step(trace.sources[end], state, list(turns), follows_user=request == end - 1)


def without_beginnings(traces: list[Trace], log: ReadLog) -> list[Trace]:
    """A log of API requests has a conversation again with each turn. Only its last line is needed."""
    marks = [
        list(accumulate(trace.turns, lambda mark, turn: hash((mark, turn)), initial=0)) for trace in traces
    ]
    beginnings = {mark for own in marks for mark in own[:-1]}
    whole = [trace for trace, own in zip(traces, marks, strict=True) if own[-1] not in beginnings]
    if len(whole) < len(traces):
        log.notes.append(
            f"{len(traces) - len(whole):,} traces are the beginning of another, and are read there."
        )
    return whole


def replies_as_table(found: Traces, labels: Collection[str]) -> Table | None:
    """For chats whose last reply is a label: one of `labels`, or one that recurs. Prose does neither."""
    rows = []
    for trace in found.traces:
        last = [*steps(trace)][-1:] if trace.turns[-1].role == ASSISTANT else []
        reply = " ".join(turn.text for step in last for turn in step.turns)
        rows.append((trace.number, [last[0].state if last else trace.turns[-1].text, reply, trace.id]))
    replies = [cells[1] for _, cells in rows if cells[1]]
    is_label = 2 * len(set(replies)) <= len(replies) + 1 or not set(replies).isdisjoint(labels)
    return Table(["text", "reply", "id"], rows) if 2 * len(replies) > len(rows) and is_label else None


def records_from_traces(
    found: Traces, asked: TableQuestions, log: ReadLog
) -> tuple[Mapping[str, Question] | None, list[tuple[int, Record]]]:
    """A record's id is its trace's, and then its message's place. A bad trace gives no records."""
    moments = [(trace, step) for trace in without_beginnings(found.traces, log) for step in steps(trace)]
    if not moments:
        return None, []
    questions = asked.questions({"": []}, (), log)
    name = labelled_question(questions) or ""
    if not isinstance(questions.get(name), Choice | Tags):
        raise JevaError(f"{log.name} holds traces, and the model has no one choice that their calls answer.")
    catalogue, shared = defaultdict(list), shared_names({**asked.schema.tools, **asked.tools})
    for label in questions[name].options:
        for called in {label, shared.get(label, label)}:
            catalogue[called].append(label)
    moments = _answerable(moments, catalogue.keys(), log, is_listed=bool(asked.options))
    reader, records, failed = GoldReader(questions[name]), [], set()
    for trace, step in moments:
        try:
            labels = dict.fromkeys(label for call in step.calls for label in catalogue.get(call, [call]))
            gold = {name: reader.read(tuple(labels))}
            records.append((trace.number, Record(step.state, questions, gold, f"{trace.id}.{step.source}")))
        except JevaError as error:
            if trace.number not in failed:
                log.reject(trace.number, f"{found.column}.{step.source}: {error}")
            failed.add(trace.number)
    calls = sum(bool(step.calls) for _, step in moments)
    log.notes.append(
        f"Traces: {len(found.traces):,} in {excerpt(found.column)}, with {len(moments):,} assistant turns. "
        f"{calls:,} of those call a tool."
    )
    return questions, [(number, record) for number, record in records if number not in failed]


def _answerable(
    moments: list[tuple[Trace, Step]], catalogue: Set[str], log: ReadLog, *, is_listed: bool
) -> list[tuple[Trace, Step]]:
    """Those whose answer holds for this catalogue. A call that `--options` lacks is left for an error."""
    lists = {id(trace.tools): trace.tools for trace, _ in moments}
    offered = {key: len(catalogue & {tool.name for tool in tools}) for key, tools in lists.items() if tools}
    partial = {key for key, count in offered.items() if 2 * count < len(catalogue)}
    kept, absent, unoffered = [], list[str](), 0
    for trace, step in moments:
        turns = [turn for turn in step.turns if turn.role != CALL or is_listed or turn.tool in catalogue]
        if step.calls and not step._replace(turns=turns).calls:
            absent.append(step.calls[0])
        elif not step.calls and step.follows_user and id(trace.tools) in partial:
            unoffered += 1
        else:
            kept.append((trace, step._replace(turns=turns)))
    if absent:
        log.warn(
            f"Left out {len(absent):,} turns that call a tool which the model lacks, such as "
            f"{excerpt(absent[0])}. If it is new and not retired, give it with --add-options."
        )
    if unoffered:
        log.warn(
            f"Left out {unoffered:,} replies that call no tool, in traces that list under half of the tools. "
            "One of the others may have fitted."
        )
    return kept


def with_listed_tools(asked: TableQuestions, found: Traces) -> TableQuestions:
    """The catalogue is `--options`, or else the model's, or else all that the traces list or call.

    Traces are older than a model's catalogue, so they must not bring back a tool or a definition.
    """
    if asked.options or not found.tool_names:
        return asked
    known = asked.schema.questions or asked.schema.continued or {}
    own, tools = known.get(labelled_question(known) or ""), dict[str, Tool]()
    if isinstance(own, Choice | Tags) and (asked.schema.tools or found.tool_names & own.options.keys()):
        if asked.schema.questions:
            return asked
        listed = OptionList.of(own)
    else:
        tools = {tool.name: tool for tool in found.listed if tool.declaration}
        names = sorted(found.tool_names)
        listed = OptionList({name: tools[name].definition if name in tools else None for name in names}, {})
    given = asked.added_options or OptionList({}, {})
    added = ListedOptions(*listed.merged(given))
    added.tools = tools | (given.tools if isinstance(given, ListedOptions) else {})
    return replace(asked, added_options=added)
