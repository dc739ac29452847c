"""The greeting and the signature around a request, which say nothing of what it asks."""

import re

EDGE_CHARACTERS = 1000  # no greeting or signature is looked for further in

_HELLO = (
    "hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|to whom it may concern"
    "|hallo|guten (?:tag|morgen|abend)|sehr geehrter?|bonjour|hola|buenos días|buongiorno|olá"
)
_GOODBYE = (
    "(?:(?:best|kind|kindest|warm|warmest|with) )*regards|best wishes|all the best|best|cheers"
    "|(?:yours )?(?:sincerely|faithfully|truly)|(?:many )?thanks?(?: you)?"
    "(?: (?:so much|very much|a lot|in advance|again|for your (?:help|time)|and regards))*"
    "|mit freundlichen grüßen|(?:viele|beste|liebe) grüße|cordialement|(?:un )?saludos?|atentamente"
)
_ADDRESSEE = (
    "there|all|everyone|folks|guys|team|support|customer|service|care|help ?desk|sirs?|madam|or|and|/"
    r"|mr\.?|mr?s\.?|dr\.?|damen|und|herren|zusammen"
)
_PLEASANTRY = (
    r"(?:I )?hope (?:you(?: are|['\u2019]re)(?: doing| all)?|all is"
    r"|this (?:e-?mail |message )?finds you) well"
)
_WORD = r"(?-i:[A-ZÀ-Þ](?:[a-zß-ÿ'\u2019]+(?:[A-Z-][A-Za-zß-ÿ]+)?\.?|\.))"  # Anna, McKay, Ltd. or J.
_GREETING = re.compile(
    rf"\s*(?:{_HELLO})\b(?:(?: ?(?:{_ADDRESSEE})){{0,4}} ?(?:[,!.:]+\s|\r?\n|- )"
    rf"|(?: (?:{_ADDRESSEE}))?(?: {_WORD}){{1,2}}(?: (?:{_ADDRESSEE})){{0,2}}(?:,\s|!?\r?\n))"
    rf"\s*(?:{_PLEASANTRY}[.!]\s*)?",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    rf"(?:(?<=[.!?] )|(?<=\n))(?:(?:{_GOODBYE})(?:,|[!.]*(?=[ \t]*(?:\r?\n|$)))|--(?= ?\r?\n)"
    r"|sent from my \w+$)",
    re.IGNORECASE,
)
_PHONE = r"(?:(?:tel|phone|mobile|fax|[tmp])\.?:? )?(?=\S*[+( -])\+?\(?\d[\d ()./-]{7,20}"
_CONTACT = rf"{_PHONE}|(?:(?:e-?mail|e|web):? )?(?:\S+@\S+|(?:www\.|https?://)\S+)"
_TITLE = rf"{_WORD}|(?-i:[A-Z]{{2,3}}|GmbH)|of|and|at|for|&"
_NAME = re.compile(rf"{_WORD}(?: {_WORD}){{0,3}}")
_DETAIL = re.compile(rf"(?:\d{{1,5}} )?(?:{_TITLE})(?: (?:{_TITLE})){{0,7}}|{_CONTACT}", re.IGNORECASE)


def without_courtesies(text: str) -> str:
    """In doubt, a line stays. So does a text that is nothing else."""
    greeting = _GREETING.match(text[:EDGE_CHARACTERS])
    body = text[greeting.end() :] if greeting else text
    for sign_off in reversed(list(_SIGN_OFF.finditer(body, max(0, len(body) - EDGE_CHARACTERS)))):
        lines = body[sign_off.end() :].splitlines(keepends=True)
        if (count := _signature_length(lines)) or not lines:
            body = f"{body[: sign_off.start()].rstrip()}\n{''.join(lines[count:])}".rstrip()
    return body if body.strip() else text


def _signature_length(lines: list[str]) -> int:
    """A name, and then titles, addresses and ways to reach someone."""
    has_name = False
    for number, line in enumerate(lines):
        for part in filter(None, map(str.strip, re.split(r"[,|]", line))):
            if not (_DETAIL if has_name else _NAME).fullmatch(part):
                return number
            has_name = True
    return len(lines)
