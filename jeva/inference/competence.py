"""What a model is fit to answer. It refuses the rest, where it would otherwise give a confident guess."""

from jeva.artifacts.metadata import ModelMetadata
from jeva.decisions import Choice, Content, Question, Tags, render_content
from jeva.decisions.content import text_key
from jeva.decisions.conversations import request_text
from jeva.decisions.questions import allows_none
from jeva.decisions.templates import OptionSet
from jeva.errors import JevaError, excerpt
from jeva.model.legibility import TwinFinder, script_refusal, unreadable_script
from jeva.model.tokenizer import TextTokenizer


class Competence:
    """It needs no weights, so a whole file can be checked before they load."""

    def __init__(self, tokenize: TextTokenizer, metadata: ModelMetadata) -> None:
        self._has_gate = tokenize.config.head.gate
        self._tokenize, self._scripts, self._twins = tokenize, metadata.scripts, TwinFinder(tokenize)
        self._wordings, self._routes = metadata.wordings, metadata.is_router

    def check_question(self, question: Question, options: OptionSet | None) -> None:
        """`options` may be left out if they have been checked before."""
        asks_what_fits = self._routes and isinstance(question, Choice | Tags)
        asked, known = question.instructions, None if asks_what_fits else self._wordings
        if asked and known is not None and text_key(asked) not in map(text_key, known):
            way_out = f"Ask {excerpt(known[0], 200)}, or leave" if known else "Leave"
            raise JevaError(
                f"this model was trained without reading its question, so it cannot answer "
                f"{excerpt(render_content(asked))}. {way_out} out the instructions. "
                "The recipe `general` makes a model for any question."
            )
        if isinstance(question, Tags) and not self._has_gate:
            raise JevaError("this model has no coverage gate, so it cannot tell which labels apply.")
        if options:
            self._twins.check(options.texts)

    def can_read(self, state: Content, question: Question) -> bool:
        """If not, the answer is none. Where the question does not allow that, this refuses."""
        text = request_text(state) if self._tokenize.templates.conversations else render_content(state)
        script = unreadable_script(text, self._tokenize, self._scripts)
        if script and not (allows_none(question) or isinstance(question, Tags)):
            raise script_refusal(text, script)
        return not script
