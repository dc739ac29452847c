"""The tools that an agent may call, as MCP, OpenAI, Anthropic, Gemini and Bedrock declare them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jeva.data.formats.grid import cell_text, readable
from jeva.errors import JevaError

MOST_PARAMETERS = 12  # more would drown the description
_PARAMETER_KEYS = ("parameters", "inputSchema", "input_schema", "parametersJsonSchema")
_SCHEMA_KEYS = {"function", *_PARAMETER_KEYS}
_DECLARATION_KEYS = ("function", "custom", "toolSpec", "systemTool")
_GEMINI_LIST_KEYS = ("functionDeclarations", "function_declarations")
_LIST_KEYS = ("tools", "functions", *_GEMINI_LIST_KEYS)
_CURSOR_KEYS = ("nextCursor", "next_cursor")
_NAMED_TYPES = ("function", "custom", "namespace")
_SERVER_TYPES = ("mcp", "mcp_toolset")
# How types begin, since many end with a date. These only tell a list with no functions from a table.
_BUILT_IN_TYPES = (
    *("web_search", "web_fetch", "file_search", "tool_search", "code_interpreter", "code_execution"),
    *("computer", "image_generation", "local_shell", "shell", "apply_patch", "bash_", "text_editor_"),
)


class Tool(NamedTuple):
    """`declaration` is its JSON, with any schema of parameters. `group` is its namespace or server."""

    name: str
    declaration: dict[str, Any]
    group: str = ""
    wrapper: dict[str, Any] | None = None  # the item of the list, if the declaration is inside it

    @property
    def as_given(self) -> dict[str, Any]:
        return self.wrapper or self.declaration

    @property
    def definition(self) -> str:
        """Descriptions are written to be read beside the name, and often make little sense without it."""
        text = ": ".join(filter(None, (readable(self.name), cell_text(self.declaration.get("description")))))
        return with_parameters(text, self._parameters())

    def _parameters(self) -> list[str]:
        for schema in map(self.declaration.get, _PARAMETER_KEYS):
            schema = schema.get("json", schema) if isinstance(schema, dict) else None  # Bedrock wraps it
            if isinstance(schema, dict) and isinstance(names := schema.get("properties"), dict):
                return list(map(str, names))[:MOST_PARAMETERS]
        return []


def with_parameters(text: str, names: Sequence[str] | None) -> str:
    """A request often names what a tool takes."""
    return f"{text} Parameters: {', '.join(names)}" if names else text


def are_tools(items: list[Any]) -> bool:
    """Whether they have a mark that the rows of a table would not."""
    objects = [item for item in items if isinstance(item, dict)]
    types = [cell_text(item.get("type")) for item in objects]
    return any(map(_is_marked, objects)) or (
        0 < len(types) == len(items)
        and all(kind in (*_NAMED_TYPES, *_SERVER_TYPES) or kind.startswith(_BUILT_IN_TYPES) for kind in types)
    )


def _is_marked(item: dict[str, Any]) -> bool:
    if (
        _is_message(item)
        or "mcpServers" in item
        or any(isinstance(item.get(key), list) for key in _GEMINI_LIST_KEYS)
    ):
        return True
    if any(isinstance(item.get(key), dict) and "name" in item[key] for key in _DECLARATION_KEYS):
        return True
    if item.get("type") == "namespace":
        return "tools" in item
    return "name" in item and (item.get("type") == "function" or not _SCHEMA_KEYS.isdisjoint(item))


def _is_message(item: dict[str, Any]) -> bool:
    return "jsonrpc" in item or (item.keys() == {"result"} and isinstance(item["result"], dict))


def lists_tools(value: Any) -> bool:
    """Whether it is an object such as a request, a server's reply or a namespace."""
    return isinstance(value, dict) and bool(_lists_in(value))


def _lists_in(item: dict[str, Any]) -> list[list[Any]]:
    if isinstance(bedrock := item.get("toolConfig"), dict) and "tools" in bedrock:
        return _lists_in(bedrock)
    lists = (item.get(key) for key in _LIST_KEYS)
    return [
        tools
        for tools in lists
        if isinstance(tools, list) and (not tools or any(isinstance(tool, dict) for tool in tools))
    ]


def read_tools(item: Any, file: str, group: str = "") -> Iterator[Tool]:
    """A tool, or all that `item` lists. One that cannot be made out has an empty name."""
    if not isinstance(item, dict):
        yield Tool("", {})
        return
    if _is_message(item) and not lists_tools(item := item.get("result")):
        raise JevaError(f"{file} is a JSON-RPC message with no result.tools in it.")
    _check_is_whole(item, file)
    kind, name = cell_text(item.get("type")), item.get("name")
    if kind == "namespace" or lists_tools(item):
        group = cell_text(name if kind == "namespace" else item.get("server")) or group
        for tools in _lists_in(item) or [[None]]:
            for tool in tools:
                yield from read_tools(tool, file, group)
        if not item.keys().isdisjoint(_GEMINI_LIST_KEYS):
            yield from _built_in_by_key(item)
    elif declared := [item[key] for key in _DECLARATION_KEYS if isinstance(item.get(key), dict)]:
        yield _named(declared[0], group)._replace(wrapper=item)
    elif name is not None or kind in _NAMED_TYPES:
        yield _named(item, group)
    elif kind:  # OpenAI's own tools have only a type
        yield Tool(kind, item)
    elif item.keys() != {"cachePoint"}:  # which Bedrock lists among the tools
        yield from _built_in_by_key(item) or [Tool("", item)]


def shared_names(tools: Mapping[str, Any]) -> dict[str, str]:
    """By label, the names of those whose label also names their server, as another has a tool so named."""
    names = {label: next(read_tools(tool, label)).name for label, tool in tools.items()}
    return {label: name for label, name in names.items() if name != label}


def _named(declaration: dict[str, Any], group: str) -> Tool:
    name = declaration.get("name")
    return Tool(cell_text(name) if isinstance(name, str) else "", declaration, group)


def _built_in_by_key(item: dict[str, Any]) -> list[Tool]:
    """Gemini's own tools, such as {"googleSearch": {}}."""
    if not item.keys().isdisjoint({"description", *_SCHEMA_KEYS}):  # a function that lacks its name
        return []
    return [Tool(key, own, wrapper={key: own}) for key, own in item.items() if isinstance(own, dict)]


def _check_is_whole(item: dict[str, Any], file: str) -> None:
    for key in _CURSOR_KEYS:
        if item.get(key) is not None:  # to MCP, an empty string is a cursor like any other
            raise JevaError(
                f"{file} has a {key}, so it holds only one page of the server's tools. "
                "Ask for the other pages, and put all their tools in one list, with no cursor."
            )
    if item.get("type") in _SERVER_TYPES or any(item.get(key) for key in ("mcpServers", "mcp_servers")):
        raise JevaError(
            f"{file} names an MCP server, but not its tools. "
            "Take the server out, and give its tools/list reply as another options file."
        )
