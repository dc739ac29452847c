"""Warnings for requests that a model can answer, but was not made for."""

import logging
import zlib

from jeva.artifacts.metadata import ModelMetadata
from jeva.decisions import Question, render_content
from jeva.decisions.questions import allows_none
from jeva.decisions.templates import OptionSet
from jeva.errors import excerpt

logger = logging.getLogger(__name__)


def option_checksums(options: OptionSet) -> set[int]:
    return {zlib.crc32("\n".join([text.body, *text.others]).encode()) for text in options.texts}


class UsageWarnings:
    """Each kind is given once."""

    def __init__(self, metadata: ModelMetadata) -> None:
        self._wordings = metadata.wordings
        self._calibration = (
            metadata.calibration if metadata.calibration and metadata.calibration.option_count else None
        )

    def check(self, question: Question, options: OptionSet) -> None:
        asked = None if question.instructions is None else render_content(question.instructions)
        if self._wordings and asked and asked not in self._wordings:
            logger.warning(
                "This is a single-question model. It cannot answer %s: it knows only %s.",
                excerpt(asked),
                excerpt(self._wordings[0]),
            )
            self._wordings = None

        fitted = self._calibration
        if fitted and fitted.option_count and allows_none(question):
            known = len(option_checksums(options).intersection(fitted.option_checksums))
            mostly_new = bool(fitted.option_checksums) and known < len(options) / 2
            if mostly_new or not 0.5 <= len(options) / fitted.option_count <= 2:
                logger.warning(
                    "The none threshold was calibrated on %d options. This set has %d%s, "
                    "so its false-alarm rate may not hold. Run `jeva calibrate` with these options.",
                    fitted.option_count,
                    len(options),
                    ", and most of them are new" if mostly_new else "",
                )
                self._calibration = None
