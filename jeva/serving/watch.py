"""Noticing that the served export has changed on disk."""

import logging
from contextlib import suppress
from pathlib import Path

from jeva.artifacts.manifest import model_files
from jeva.errors import JevaError
from jeva.inference.model import Jeva

logger = logging.getLogger(__name__)


class ExportWatch:
    """Make it before the model is loaded, so that a change during the load is seen."""

    def __init__(self, folder: Path, seconds: float = 0.25) -> None:
        self._folder, self.seconds = folder, seconds  # between looks
        self._tried = self._seen = self._stamp()
        self.is_behind = False  # whether the folder holds something that could not be loaded

    def successor(self, model: Jeva) -> Jeva | None:
        """A model that is ready to take this one's place, once the files have changed and come to rest."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._tried:
            return None
        try:
            loaded: Jeva | Exception = ready(model.reloaded())
        except Exception as error:  # whatever is wrong with it, the old one still answers
            loaded = error
        if self._stamp() != self._seen:  # it may have been read from two exports
            return None
        self._tried, self.is_behind = self._seen, isinstance(loaded, Exception)
        if isinstance(loaded, Exception):
            logger.error(
                "%s has changed, but the model from before goes on answering: %s", self._folder, loaded
            )
            return None
        logger.info("Took up the change to %s.", self._folder)
        return loaded

    def _stamp(self) -> set[tuple[int, ...]]:
        try:
            found = [path.stat() for path in model_files(self._folder)]
        except OSError:  # as while one folder takes another's place
            return set()
        return {(file.st_ino, file.st_size, file.st_mtime_ns) for file in found}


def ready(model: Jeva) -> Jeva:
    """With all that it computes on first use done, so that no request waits for it."""
    with suppress(JevaError):  # it can still answer the questions that requests bring
        model.prepare()
    _ = model.fingerprint, model.catalogue_fingerprint
    return model
