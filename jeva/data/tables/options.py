"""Options files: a table, a mapping, a list, an MCP tools/list reply or OpenAI function JSON."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from jeva.config import parse_yaml
from jeva.data.formats.contents import read_file
from jeva.data.formats.delimited import names_in_header
from jeva.data.formats.files import ReadLog, Rows, display_name
from jeva.data.formats.grid import (
    TEXT_NAMES,
    Grid,
    Layout,
    Table,
    cell_text,
    column_key,
    find_header,
    folded,
    readable,
    table_from_grid,
    table_from_objects,
)
from jeva.data.formats.json_rows import read_json_rows
from jeva.data.tables.columns import reads_as_prose
from jeva.decisions import Choice, Content, Tags
from jeva.decisions.content import check_content, parse_json
from jeva.decisions.questions import MAX_OPTIONS, examples_of
from jeva.errors import JevaError, LimitError, excerpt

# The first of these that a table has is the one used.
_LABEL_COLUMNS = (
    *("label", "option", "name", "tool", "tool name", "intent", "category", "class", "queue", "team"),
    *("department", "route", "topic", "key", "code", "id"),
)
_DEFINITION_COLUMNS = ("definition", "description", "desc", "text", "criteria", "meaning")
_EXAMPLE_COLUMNS = ("example", "examples")
_REQUEST_COLUMNS = TEXT_NAMES - {"description"}
_WRAPPER_KEYS = {"options", "labels", "criteria", "intents", "categories", "classes", "queues", "data"}
_TOOL_KEYS = {"function", "parameters", "inputSchema", "input_schema"}


class Entry(NamedTuple):
    """An option as the file has it, with the number of its line or entry."""

    number: int
    label: Any
    definition: Any = None
    examples: Sequence[Any] = ()


Entries = list[Entry]


class OptionList(NamedTuple):
    """Both are by label."""

    definitions: dict[str, Content | None]
    examples: dict[str, list[Content]]

    @classmethod
    def of(cls, question: Choice | Tags) -> "OptionList":
        return cls(question.criteria, dict(examples_of(question)))

    def merged(self, added: "OptionList") -> "OptionList":
        """A known option gains the added examples, and keeps its definition unless it is given another."""
        definitions = {label: new or self.definitions.get(label) for label, new in added.definitions.items()}
        examples = {label: [*self.examples.get(label, ()), *new] for label, new in added.examples.items()}
        return OptionList(self.definitions | definitions, self.examples | examples)


def read_options(name: str, encoding: str | None = None) -> OptionList:
    """One error lists every bad entry."""
    log = ReadLog(display_name(name))
    names = _LABEL_COLUMNS, (*_DEFINITION_COLUMNS, *_EXAMPLE_COLUMNS)
    entries = _read_entries(name, log, Layout(encoding, expected_names=names))
    if len(entries) > MAX_OPTIONS:
        raise LimitError(f"{log.name} has {len(entries):,} options, and the limit is {MAX_OPTIONS:,}.")
    options, spellings = OptionList({}, {}), dict[str, str]()
    for entry in entries:
        with log.checking(entry.number):
            _add(entry, options)
            label = cell_text(entry.label)
            if entry.examples and (usual := spellings.setdefault(folded(label), label)) != label:
                raise JevaError(f"{excerpt(label)} is another spelling of {excerpt(usual)}. Use one of them")
    log.raise_problems()
    if not options.definitions:
        raise JevaError(f"{log.name} holds no options.")
    return options


def _add(entry: Entry, options: OptionList) -> None:
    if isinstance(entry.label, dict | list) or not (label := cell_text(entry.label)):
        raise JevaError("the option has no label")
    definition, *examples = (
        cell if isinstance(cell, dict | list) else cell_text(cell)
        for cell in (entry.definition, *entry.examples)
    )
    check_content([label, definition, *examples])
    earlier = options.definitions.get(label)
    if earlier and definition and earlier != definition:
        raise JevaError(
            f"{excerpt(label)} is listed again, with another definition. "
            "If these are examples, name their column example"
        )
    options.definitions[label] = earlier or definition or None
    if any(examples):
        options.examples.setdefault(label, []).extend(filter(None, examples))


def _read_entries(name: str, log: ReadLog, layout: Layout) -> Entries:
    def is_list(text: str) -> bool:
        return "\t" not in text and names_in_header(text, layout) < 2

    match read_file(name, log, layout, is_list, allow_yaml=True):
        case "cells", grid:
            return _from_grid(grid, log, layout)
        case "lines", lines:
            return _from_list(lines, ("label", "option", "name"))
        case "yaml", text:
            return _from_value(parse_yaml(text, log.name, as_text=True) or [], log)
        case "json", text:
            try:
                value = parse_json(text)
            except JevaError:  # JSON Lines, or else a fault that this reader places on its line
                return _from_items(read_json_rows(text, log), log)
            return _from_value(value, log)
        case contents:
            return _from_items(contents.value, log)


def _from_list(labels: list[tuple[int, str]], headings: Collection[str]) -> Entries:
    first = column_key(labels[0][1]) if labels else ""
    has_heading = first in headings or first.removesuffix("s") in headings
    return [Entry(number, label) for number, label in labels[1 if has_heading else 0 :]]


def _from_grid(grid: Grid, log: ReadLog, layout: Layout) -> Entries:
    filled = [(number, list(filter(None, cells))) for number, cells in grid]
    if all(len(cells) == 1 for _, cells in filled):
        return _from_list([(number, cells[0]) for number, cells in filled], _LABEL_COLUMNS)
    header = filled[find_header(grid, layout)][1]
    could_be_option = len(header) == 2 and reads_as_prose(header[1])
    if not (names := layout.names_found(header)):
        if not could_be_option:
            raise _unnamed_columns(log)
        layout = replace(layout, header_line=0)
    elif names == 1 and could_be_option:
        log.warn(f"Took the row of {excerpt(header[0])} as the header, and not as an option.")
    return _from_table(table_from_grid(grid, log, layout), log)


def _unnamed_columns(log: ReadLog) -> JevaError:
    return JevaError(f"{log.name}: cannot tell which column is which. Name them label and description.")


def _from_table(table: Table, log: ReadLog) -> Entries:
    if not table.rows:
        return []
    keys = [column_key(name) for name in table.columns]
    label, definition = (
        next((keys.index(name) for name in names if name in keys), None)
        for names in (_LABEL_COLUMNS, _DEFINITION_COLUMNS)
    )
    filled = [index for index in range(len(keys)) if any(cell_text(cells[index]) for _, cells in table.rows)]
    examples = [index for index in filled if keys[index].rstrip(" 0123456789") in _EXAMPLE_COLUMNS]
    others = [
        index for index in filled if index not in (label, definition, *examples) and keys[index] != "id"
    ]
    if label is None and others:
        label = others.pop(0)
        if others and definition is not None:
            raise _unnamed_columns(log)
    if label is None or (definition is None and len(others) > 1 and not examples):
        raise _unnamed_columns(log)
    if definition is None and others and not examples:
        definition = others[0]
    if definition is None and len(examples) == 1 and not _has_several(table, label, examples[0]):
        definition = examples.pop()
    elif (
        definition is not None
        and keys[definition] in _REQUEST_COLUMNS
        and _has_several(table, label, definition)
    ):
        examples.insert(0, definition)  # labelled rows, as for training
        definition = None
    return [
        Entry(
            number,
            cells[label],
            None if definition is None else cells[definition],
            [item for index in examples for item in _as_list(cells[index])],
        )
        for number, cells in table.rows
    ]


def _has_several(table: Table, label: int, column: int) -> bool:
    """Whether any label has more than one text in that column."""
    pairs = {(cell_text(cells[label]), cell_text(cells[column])) for _, cells in table.rows}
    has_array = any(isinstance(cells[column], list) for _, cells in table.rows)
    return len(pairs) > len(dict(pairs)) or (
        has_array and column_key(table.columns[column]) in _EXAMPLE_COLUMNS
    )


def _as_list(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def _from_value(value: Any, log: ReadLog) -> Entries:
    log.unit = "entry"
    if isinstance(value, dict) and ("jsonrpc" in value or value.keys() == {"result"}):
        value = value.get("result")
        if not isinstance(value, dict) or "tools" not in value:
            raise JevaError(f"{log.name} is a JSON-RPC message with no result.tools in it.")
    if isinstance(value, dict):
        for key in ("tools", "functions"):
            if isinstance(tools := value.get(key), list) and all(isinstance(tool, dict) for tool in tools):
                if value.get("nextCursor"):
                    raise JevaError(
                        f"{log.name} has a nextCursor, so it holds only one page of the server's tools. "
                        "Ask for the other pages, and put all their tools in one list."
                    )
                return [_tool(number, tool) for number, tool in enumerate(tools, start=1)]
        if _is_tool(value) or value.keys() in ({"name", "description"}, {"label", "description"}):
            value = [value]
        elif len(value) == 1 and (key := next(iter(value))) in _WRAPPER_KEYS:
            value = value[key] if isinstance(value[key], dict | list) else value
    if isinstance(value, dict):
        return [Entry(number, *pair) for number, pair in enumerate(value.items(), start=1)]
    if not isinstance(value, list):
        raise JevaError(f"{log.name}: expected a mapping from label to definition, or a list of options.")
    return _from_items(list(enumerate(value, start=1)), log)


def _from_items(items: Rows, log: ReadLog) -> Entries:
    if any(map(_is_tool, (item for _, item in items))):
        return [_tool(number, item) for number, item in items]
    if all(not isinstance(item, dict) or len(item) == 1 for _, item in items):
        keys = [key for _, item in items if isinstance(item, dict) for key in item]
        if not any(column_key(key) in _LABEL_COLUMNS for key in keys) or len(set(keys)) == len(keys) > 1:
            # Bare labels, or YAML's `- label: definition`.
            return [
                Entry(n, *item.popitem()) if isinstance(item, dict) else Entry(n, item) for n, item in items
            ]
    return _from_table(table_from_objects(items, log), log)


def _is_tool(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if isinstance(item.get("function"), dict):
        return "name" in item["function"]
    return "name" in item and (item.get("type") == "function" or not _TOOL_KEYS.isdisjoint(item))


def _tool(number: int, tool: Any) -> Entry:
    """Descriptions are written to be read beside the name, and often make little sense without it."""
    if isinstance(tool, dict) and isinstance(tool.get("function"), dict):
        tool = tool["function"]
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return Entry(number, None)
    parts = readable(cell_text(tool["name"])), cell_text(tool.get("description"))
    return Entry(number, tool["name"], ": ".join(filter(None, parts)))
