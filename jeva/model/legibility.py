"""Noticing texts that an encoder cannot read, such as Chinese or emoji for an English one."""

from collections.abc import Sequence

from jeva.decisions import Record, render_content
from jeva.decisions.templates import Templates, Text
from jeva.errors import excerpt
from jeva.model.tokens import Role, TextTokenizer

NOTABLE_SHARE = 0.2
MOST_CHECKED = 2000
ADVICE = "Reword them, or use a multilingual encoder."


def illegible(tokenize: TextTokenizer, texts: Sequence[Text], role: Role) -> str | None:
    """A warning, if there is cause for one."""
    if tokenize.unknown_id is None:
        return None
    distinct = list({text.body: text for text in texts}.values())
    distinct = distinct if role == "option" else distinct[:: 1 + len(distinct) // MOST_CHECKED]
    ids = tokenize.body_ids(distinct, role)
    faulty = [
        (text.body, tuple(own)) for text, own in zip(distinct, ids, strict=True) if tokenize.unknown_id in own
    ]
    first_with: dict[tuple[int, ...], str] = {}
    for body, own in faulty if role == "option" else ():
        if (twin := first_with.setdefault(own, body)) != body:
            return (
                f"The encoder cannot tell the options {excerpt(twin)} and {excerpt(body)} apart, "
                f"as it does not know their characters. {ADVICE}"
            )
    unknown, total = sum(own.count(tokenize.unknown_id) for _, own in faulty), sum(map(len, ids))
    if faulty and unknown >= NOTABLE_SHARE * total:
        return (
            f"The encoder does not know {unknown / total:.0%} of the {role}s' tokens, "
            f"as in {excerpt(faulty[0][0])}. {ADVICE}"
        )
    return None


def reading_warnings(tokenize: TextTokenizer, templates: Templates, records: Sequence[Record]) -> list[str]:
    questions = {id(question): question for record in records for question in record.questions.values()}
    options = [
        part for one in questions.values() for text in templates.render_options(one) for part in text.parts
    ]
    states = [Text("", render_content(record.state), "") for record in records]
    return list(filter(None, [illegible(tokenize, states, "state"), illegible(tokenize, options, "option")]))
