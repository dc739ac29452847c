"""Taking the beginning of a huge text, since a tokenizer needs hundreds of bytes a token."""

from collections.abc import Callable

SLICE_CHARACTERS = 2**13
EXACT_COUNT = 2**15  # tokens; a count that only informs is extrapolated beyond it
SPARE_TOKENS = 256  # the word that is cut may be read differently, so it must lie well past the limit


def clip(text: str, limit: int, count_tokens: Callable[[str], int]) -> str:
    """All of `text`, or a beginning that has the same first `limit` tokens and is over the limit too."""
    enough = wanted = limit + SPARE_TOKENS
    seen = 0
    for end in range(SLICE_CHARACTERS, len(text), SLICE_CHARACTERS):
        seen += count_tokens(text[end - SLICE_CHARACTERS : end])
        if seen >= wanted:
            if count_tokens(text[:end]) >= enough:  # slices count a word that they share twice
                return text[:end]
            wanted = 2 * seen
    return text


def unread_tokens(text: str, clipped: str, clipped_tokens: int) -> int:
    """As if the rest were like the beginning."""
    return clipped_tokens * (len(text) - len(clipped)) // max(1, len(clipped))


def estimate_tokens(text: str, count_tokens: Callable[[str], int]) -> int:
    clipped = clip(text, EXACT_COUNT, count_tokens)
    tokens = count_tokens(clipped)
    return tokens + unread_tokens(text, clipped, tokens)
