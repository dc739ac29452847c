"""Texts exactly as a model's encoder will see them, without loading its weights."""

from collections.abc import Sequence
from pathlib import Path

from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import OpenedModel
from jeva.decisions import Content, Question, Record
from jeva.decisions.templates import Templates, Text
from jeva.model.config import ModelConfig
from jeva.model.legibility import reading_warnings


class TextPreview:
    """Without a model, it shows the default encoder, which may leave the question out."""

    def __init__(self, model: "OpenedModel | None", *, reads_question: bool = True) -> None:
        if model is None:
            from jeva.artifacts.saved import SavedModel  # it imports torch

            config = ModelConfig() if reads_question else ModelConfig(templates=Templates(state="{state}"))
            model = SavedModel(Path(), config, {}, ModelMetadata())
        self._templates, self._tokenize = model.config.templates, model.text_tokenizer()
        self.max_state_tokens = self._tokenize.limits["state"]
        self.max_option_tokens = self._tokenize.limits["option"]

    def state(self, state: Content, question: Question) -> tuple[str, int]:
        return self._measure([self._templates.render_state(state, question)])[0]

    def options(self, question: Question) -> list[tuple[str, int]]:
        return self._measure(self._templates.render_options(question))

    def warnings(self, records: Sequence[Record]) -> list[str]:
        return reading_warnings(self._tokenize, self._templates, records)

    def _measure(self, texts: Sequence[Text]) -> list[tuple[str, int]]:
        return list(zip(map(str, texts), self._tokenize.count(texts), strict=True))
