"""Texts exactly as a model's encoder will see them, without loading its weights."""

from collections.abc import Sequence

from jeva.artifacts.opening import open_model
from jeva.artifacts.saved import SavedModel
from jeva.decisions import Content, Question
from jeva.decisions.templates import Templates, Text
from jeva.model.backbone import load_config, load_tokenizer
from jeva.model.config import ModelConfig
from jeva.model.tokens import TextTokenizer


class TextPreview:
    """Without a model, it shows the default encoder, which may leave the question out."""

    def __init__(self, model: str | SavedModel | None, *, reads_question: bool = True) -> None:
        if model is None:
            config = ModelConfig() if reads_question else ModelConfig(templates=Templates(state="{state}"))
            tokenizer = load_tokenizer(config.encoder)
        else:
            saved = model if isinstance(model, SavedModel) else open_model(model)
            config, tokenizer = saved.config, saved.load_tokenizer()
        self._templates = config.templates
        self._tokenize = TextTokenizer(tokenizer, load_config(config.encoder, config.revision), config)
        self.max_state_tokens = self._tokenize.limits["state"]
        self.max_option_tokens = self._tokenize.limits["option"]

    def state(self, state: Content, question: Question) -> tuple[str, int]:
        return self._measure([self._templates.render_state(state, question.type, question.instructions)])[0]

    def options(self, question: Question) -> list[tuple[str, int]]:
        return self._measure(self._templates.render_options(question))

    def require_fit(self, state: Content, question: Question, *, with_options: bool, truncate: bool) -> None:
        """Raise the error that answering would."""
        text = self._templates.render_state(state, question.type, question.instructions)
        self._tokenize([text], "state", truncate=truncate)
        if with_options:
            self._tokenize(self._templates.render_options(question), "option", truncate=truncate)

    def _measure(self, texts: Sequence[Text]) -> list[tuple[str, int]]:
        return list(zip(map(str, texts), self._tokenize.count(texts), strict=True))
