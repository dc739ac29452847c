"""The greeting and the signature around a request, which say nothing of what it asks."""

import re

EDGE_CHARACTERS = 1000  # no greeting or signature is looked for further in
MOST_SIGNATURE_WORDS = 12  # a line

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
    r"|mr\.?|mr?s\.?|dr\.?|damen|und|herren|zusammen|(?-i:[A-ZÀ-Þ][a-zß-ÿ'-]+)"
)
_GREETING = re.compile(
    rf"\s*(?:{_HELLO})\b(?: ?(?:{_ADDRESSEE})){{0,4}} ?(?:[,!.:]+\s|\r?\n|- )\s*"
    r"(?:(?:I )?hope (?:you|this|all)[^.!\n]{0,40}(?:well|good|day|week)[.!]\s*)?",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    rf"(?:(?<=[.!?] )|(?<=\n))(?:(?:{_GOODBYE})(?:[,!.]+|(?=[ \t]*(?:\r?\n|$)))|--(?= ?\r?\n)"
    r"|sent from my \w+)",
    re.IGNORECASE,
)


def without_courtesies(text: str) -> str:
    """A text that is nothing else stays whole, and so does any sentence after a signature."""
    greeting = _GREETING.match(text[:EDGE_CHARACTERS])
    body = text[greeting.end() :] if greeting else text
    for sign_off in reversed(list(_SIGN_OFF.finditer(body, max(0, len(body) - EDGE_CHARACTERS)))):
        lines = body[sign_off.end() :].splitlines(keepends=True)
        count = next((number for number, line in enumerate(lines) if not _is_signature(line)), len(lines))
        if count or not lines:
            body = f"{body[: sign_off.start()].rstrip()}\n{''.join(lines[count:])}".rstrip()
    return body if body.strip() else text


def _is_signature(line: str) -> bool:
    """Names, titles and ways to reach someone."""
    words = [word for word in line.split() if any(map(str.isalnum, word))]
    named = [word for word in words if not word.islower() or "@" in word or "www." in word]
    is_shouted = len(words) > 2 and line.isupper()
    is_short = len(words) <= MOST_SIGNATURE_WORDS and "?" not in line and "I" not in words
    return is_short and not is_shouted and 5 * len(named) >= 3 * len(words)
