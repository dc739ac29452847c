"""The question of a second look: is this one option the answer? It shows no label and no other option."""

from jeva.decisions import Noul, Question
from jeva.decisions.prompts import candidate_question
from jeva.decisions.templates import Text
from jeva.model.tokenizer import TextTokenizer

CANDIDATE_SHARE = 0.25  # of the tokens that the encoder reads at once
MOST_CHARACTERS_A_TOKEN = 16


def second_look_question(tokenize: TextTokenizer, question: Question, option: Text) -> Noul:
    """Only the beginning of a long option is shown."""
    room = int(CANDIDATE_SHARE * tokenize.widths["state"])
    shown = option.body[: MOST_CHARACTERS_A_TOKEN * room]
    while (length := tokenize.count_plain(shown)) > room:
        shown = shown[: len(shown) * room // length]
    return candidate_question(question, shown)
