"""Copying sources and models under JEVA_DATA_DIR, for machines that cannot reach the hub."""

import logging
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub

from jeva.artifacts.manifest import MANIFEST
from jeva.artifacts.opening import download_model, open_model
from jeva.config import data_dir, fetched_model_folder
from jeva.data.sources import load_source
from jeva.errors import JevaError, raise_problems
from jeva.fetched import at_revision, link, model_commit, model_copy
from jeva.writing import atomic_path, remove

logger = logging.getLogger(__name__)


def fetch(sources: Sequence[str], models: Sequence[tuple[str, str | None]]) -> None:
    """`models` are names with revisions. A failure does not stop the rest: all are listed at the end."""
    if data_dir() is None:
        raise JevaError("Set JEVA_DATA_DIR to the folder to fill, and set it for the run too.")
    problems = []
    for name, revision in models:
        try:
            _fetch_model(name, revision)
        except JevaError as error:
            problems.append(str(error))
    for name in sources:
        try:
            load_source(name).fetch()
            logger.info("Source %s is on disk.", name)
        except JevaError as error:
            problems.append(str(error))
    raise_problems("Not everything could be fetched", problems)


def _fetch_model(name: str, revision: str | None) -> None:
    from jeva.artifacts import authors  # these import torch, which fetching a source does not need
    from jeva.artifacts.saved import SavedModel
    from jeva.model.random_models import RANDOM_PREFIX

    if name.startswith(RANDOM_PREFIX):
        return
    folder = Path(name) if Path(name).is_dir() else _copy_of(name, revision)
    logger.info("Model %s is on disk.", name)
    if (folder / MANIFEST).is_file() or (folder / authors.HEAD).is_file():
        saved = open_model(folder)
        if isinstance(saved, SavedModel):  # an adapter needs its base too
            _fetch_model(saved.config.encoder, saved.config.revision)


def _copy_of(name: str, revision: str | None) -> Path:
    """It is downloaded unless it is there. One of an unknown commit does not stand for a named revision."""
    usual = str(fetched_model_folder(name))
    if (asked := Path(at_revision(usual, revision))).is_dir():
        return asked
    if revision and (copy := model_copy(name, revision)) and model_commit(copy):
        return copy
    try:
        commit = huggingface_hub.model_info(name, revision=revision).sha
    except Exception as error:  # the hub client's errors have no common base
        reason = str(error).strip().partition("\n")[0]
        raise JevaError(f"{name} is not a model folder, and the hub did not give it: {reason}") from None
    if not (own := Path(at_revision(usual, commit))).is_dir():
        with atomic_path(own) as scratch:
            download_model(name, commit, scratch)
            remove(scratch / ".cache")
    link(asked, own)
    return own
