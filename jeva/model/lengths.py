"""Finding every text that is too long for a model, before its weights are loaded."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from jeva.decisions import Content, Question
from jeva.decisions.templates import Templates, Text
from jeva.errors import LimitError
from jeva.model.tokens import Role, TextTokenizer

# Where a user finds a row, its state, its question, and any wordings that replace the question's own.
Asked = tuple[str, Content, Question, Sequence[Content | None]]

_SPECIAL_TOKENS = 8  # more than a tokenizer adds


def length_problems(
    rows: Iterable[Asked],
    templates: Templates,
    tokenize: TextTokenizer,
    *,
    truncate: bool,
    limits: Mapping[str, int] | None = None,
) -> list[str]:
    """One line for each text that answering or training would refuse. `limits` tighten the model's."""
    limits, problems = limits or tokenize.limits, []
    texts = _texts(rows, templates)
    if truncate:  # then only the text around the body can fail to fit
        shortest = ((place, role, text._replace(body="a")) for place, role, text in texts)
        texts = iter({item[1:]: item for item in shortest}.values())
    # No token is shorter than a byte, so most texts need no tokenising.
    suspects = (item for item in texts if len(str(item[2]).encode()) + _SPECIAL_TOKENS > limits[item[1]])
    while batch := list(islice(suspects, 1024)):
        for (place, role, text), length in zip(
            batch, tokenize.count([item[2] for item in batch]), strict=True
        ):
            try:
                if length > limits[role]:
                    tokenize([text], role, truncate=truncate, limit=limits[role])
            except LimitError as error:
                problems.append(f"{place}: {error}")
    return list(dict.fromkeys(problems))


def _texts(rows: Iterable[Asked], templates: Templates) -> Iterator[tuple[str, Role, Text]]:
    seen = set()
    for place, state, question, wordings in rows:
        for wording in wordings or [question.instructions]:
            yield place, "state", templates.render_state(state, question, wording)
        if id(question) not in seen:
            seen.add(id(question))
            options = templates.render_options(question)
            yield from ((place, "option", part) for text in options for part in text.parts)
