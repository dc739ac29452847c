"""A conversation's tokens, within the room that a model has for them. The oldest turns are cut first."""

from collections.abc import Callable, Iterator
from itertools import chain

from jeva.decisions.conversations import USER, Turn, shortened
from jeva.decisions.templates import Text

FEWEST_TURN_TOKENS = 8
# Where not all fit, a turn takes at most this part of the room, so that a long one leaves space for more.
SPEECH_SHARE, STEP_SHARE = 1 / 3, 1 / 8
LONGEST_TOKEN = 16  # characters, so that a huge turn is never tokenised whole


def transcript_ids(text: Text, room: int, encode: Callable[[str], list[int]], *, is_alone: bool) -> list[int]:
    """Where the transcript `is_alone` in being read, the request must stay whole. Empty if it cannot."""

    def line(turn: Turn) -> list[int]:
        return encode(f"\n{turn._replace(text=shortened(turn.text, LONGEST_TOKEN * room))}")

    if room < 2 * FEWEST_TURN_TOKENS:
        return []
    request = encode(f"\n{Turn(USER, text.body)}") if is_alone else line(Turn(USER, text.body))
    request = request if is_alone else _ends(request, room // 2)
    if len(request) > room:
        return []

    lines, total = [], len(request)
    for turn in chain(reversed(text.later), reversed(text.earlier)):
        share = SPEECH_SHARE if turn.is_speech else STEP_SHARE
        lines.append((ids := line(turn), most := max(int(share * room), FEWEST_TURN_TOKENS)))
        if (total := total + min(len(ids), most)) > room:
            break
    kept = [ids for ids, _ in lines]
    if len(request) + sum(map(len, kept)) > room:
        kept = list(_within(lines, room - len(request)))
    later, earlier = kept[: len(text.later)], kept[len(text.later) :]
    return [*chain(*reversed(earlier)), *request, *chain(*reversed(later))]


def _within(lines: list[tuple[list[int], int]], room: int) -> Iterator[list[int]]:
    """Each line, newest first, comes with the most that it may take."""
    for ids, most in lines:
        if room < min(len(ids), FEWEST_TURN_TOKENS):
            return
        yield (kept := _ends(ids, min(most, room)))
        room -= len(kept)


def _ends(ids: list[int], count: int) -> list[int]:
    """A turn begins with its subject, and ends with what it asks."""
    return ids if len(ids) <= count else ids[: count - count // 3] + ids[-(count // 3) :]
