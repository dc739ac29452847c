"""The one reading of `messages`, as OpenAI's chat and Responses APIs and Anthropic's write them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from jeva.decisions.content import Content, check_content, parse_json, render_content
from jeva.errors import JevaError

USER, ASSISTANT, CALL, RESULT = "user", "assistant", "call", "result"
# Whoever writes them, these are the same for every request, and would drown it.
UNREAD_ROLES = ("system", "developer")
# The keys of an API request that say nothing of what the user wants.
REQUEST_SETTINGS = frozenset(
    {"messages", "system", "model", "tools", "tool_choice", "parallel_tool_calls", "functions", "stream"}
    | {"temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "response_format", "thinking"}
    | {"seed", "metadata", "n", "stop", "stop_sequences", "stream_options", "service_tier"}
    | {"reasoning_effort", "verbosity", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"}
    | {"top_logprobs", "function_call", "prompt_cache_key", "safety_identifier", "anthropic_version"}
)
_SETTING_TYPES = {"user": str, "store": bool}  # with any other value, these are facts
_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
RESULT_BEGINNING = 30  # characters, which tell an error or an empty result from any other
_RESULT_ROLES = ("tool", "function")
_UNSPOKEN = ("thinking", "redacted_thinking", "reasoning")


class Turn(NamedTuple):
    """Something said, one call of a tool, or its result."""

    role: str
    text: str  # of a call, its arguments
    tool: str = ""

    def __str__(self) -> str:
        """Further lines are indented, so that no text can pass for another turn."""
        return f"{self.role}: " + " ".join(filter(None, (self.tool, self.text))).replace("\n", "\n  ")

    @property
    def is_speech(self) -> bool:
        return self.role not in (CALL, RESULT)

    def to_message(self) -> dict[str, Any]:
        if self.role == CALL:
            call = {"type": "function", "function": {"name": self.tool, "arguments": self.text}}
            return {"role": ASSISTANT, "content": None, "tool_calls": [call]}
        return {"role": "tool" if self.role == RESULT else self.role, "content": self.text}


class Conversation(NamedTuple):
    """The last user turn, and the turns on either side of it."""

    earlier: tuple[Turn, ...]
    request: str
    later: tuple[Turn, ...]


def messages_in(value: Any) -> list[Any] | None:
    """Those of `{"messages": [...]}` or of a bare list. They may yet be malformed."""
    messages = as_json(value.get("messages")) if isinstance(value := as_json(value), dict) else value
    return messages if isinstance(messages, list) and any(map(_is_spoken, messages)) else None


def as_json(value: Any) -> Any:
    """A sheet holds messages as text."""
    if isinstance(value, str) and _LIKE_JSON.match(value) and '"role"' in value:
        with suppress(JevaError):
            check_content(parsed := parse_json(value))
            return parsed
    return value


def _is_spoken(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and message.get("role") in (USER, ASSISTANT)
        and ("content" in message or "tool_calls" in message)
    )


def as_conversation(state: Content) -> Conversation | None:
    """None for any other state. An object's further keys are read with the request."""
    whole = as_json(state)
    turns = [turn for message in messages_in(whole) or () for turn in _read_any(message)]
    last = max((place for place, turn in enumerate(turns) if turn.role == USER), default=None)
    if last is None:
        return None
    request = turns[last].text
    keys = whole.keys() - REQUEST_SETTINGS if isinstance(whole, dict) else ()
    if facts := {key: whole[key] for key in keys if type(whole[key]) is not _SETTING_TYPES.get(key)}:
        request += "\n" + render_content(facts)
    return Conversation(tuple(turns[:last]), request, tuple(turns[last + 1 :]))


def _read_any(item: Any) -> list[Turn]:
    """One odd item must not change how all the others are read."""
    try:
        return read_message(item)
    except JevaError:
        return [Turn("other", render_content([item]))]


def request_text(state: Content) -> str:
    """Of a conversation, the last user turn. Of any other state, all of it."""
    conversation = as_conversation(state)
    return conversation.request if conversation else render_content(state)


def transcript(state: Content) -> str:
    """A conversation with a line for each turn. Any other state is as it is."""
    if not (own := as_conversation(state)):
        return render_content(state)
    turns = *own.earlier, Turn(USER, own.request), *own.later
    return "\n".join(map(str, turns)) if len(turns) > 1 else own.request


def latest_step(turns: Sequence[Turn]) -> str:
    """The last tool that was called, and how its result begins."""
    tool = next((turn.tool for turn in reversed(turns) if turn.role == CALL), None)
    if tool is None or turns[-1].role != RESULT:
        return ""
    return f"\n{Turn(CALL, '', tool)}\n{Turn(RESULT, turns[-1].text[:RESULT_BEGINNING])}"


def shortened(text: str, most: int) -> str:
    """Without its middle."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[5 - most // 2 :]}"


def read_message(message: Any) -> list[Turn]:
    """An error begins with the field at fault."""
    if not isinstance(message, dict):
        raise JevaError('expected an object such as {"role": "user", "content": "..."}')
    role, kind = message.get("role"), _kind(message)
    if role is None and kind and (kind in _UNSPOKEN or "content" not in message):
        return list(_response_item(message, kind))
    if not isinstance(role, str):
        raise JevaError("role: expected user, assistant, tool or system")
    if role in UNREAD_ROLES:
        return []
    if role not in (ASSISTANT, *_RESULT_ROLES) and "content" not in message:
        raise JevaError("content: missing")
    content = message.get("content") or message.get("refusal")
    if role in _RESULT_ROLES:
        return [Turn(RESULT, _text(content))]
    blocks: list[Any] = content if isinstance(content, list) else [content]
    results = [
        Turn(RESULT, _text(one.get("content"))) for one in blocks if _kind(one).endswith("tool_result")
    ]
    said = [Turn(role, text)] if (text := _text(content)) else []
    calls = list(_calls(message, blocks))
    return [*said, *calls, *results] if role == ASSISTANT else [*results, *said]


def _response_item(item: dict[str, Any], kind: str) -> Iterator[Turn]:
    """The API's bookkeeping, such as `mcp_list_tools`, gives no turn."""
    if kind.endswith("_call_output"):
        yield Turn(RESULT, _text(item.get("output")))
    elif kind in ("function_call", "custom_tool_call", "mcp_call"):
        yield _call(item, "")
    elif kind.endswith("_call"):  # OpenAI's own tools have only a type
        yield Turn(CALL, "", kind.removesuffix("_call"))


def _calls(message: dict[str, Any], blocks: list[Any]) -> Iterator[Turn]:
    if not isinstance(listed := message.get("tool_calls") or [], list):
        raise JevaError("tool_calls: expected an array")
    for place, call in enumerate(listed):
        inner = next(
            (key for key in ("function", "custom") if isinstance(call, dict) and call.get(key)), None
        )
        yield (
            _call(call[inner], f"tool_calls.{place}.{inner}.")
            if inner
            else _call(call, f"tool_calls.{place}.")
        )
    if message.get("function_call"):
        yield _call(message["function_call"], "function_call.")
    for place, block in enumerate(blocks):
        if _kind(block).endswith("tool_use"):
            yield _call(block, f"content.{place}.")


def _call(call: Any, path: str) -> Turn:
    fields = call if isinstance(call, dict) else {}
    name = fields.get("name")
    if not (isinstance(name, str) and name.strip()):
        raise JevaError(f"{path}name: expected the name of the tool that was called")
    arguments = fields.get("arguments") or fields.get("input") or ""
    return Turn(CALL, "" if arguments == "{}" else render_content(arguments), name.strip())


def _kind(block: Any) -> str:
    return str(block.get("type", "")) if isinstance(block, dict) else ""


def _text(content: Any) -> str:
    """A picture or a file is named only where there are no words."""
    blocks = [
        block
        for block in (content if isinstance(content, list) else [content])
        if block is not None and not _kind(block).endswith(("tool_use", "tool_result", *_UNSPOKEN))
    ]
    return "\n".join(filter(None, map(_words, blocks))).strip() or " ".join(
        f"[{_kind(block)}]" for block in blocks if _is_media(block)
    )


def _is_media(block: Any) -> bool:
    return any(medium in _kind(block) for medium in ("image", "audio", "file", "document", "video"))


def _words(block: Any) -> str:
    if isinstance(block, dict) and isinstance(text := block.get("text", block.get("refusal")), str):
        return text
    return "" if _is_media(block) else render_content(block)
