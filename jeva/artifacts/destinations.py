"""Where an export may be written, and how it takes the place of another."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jeva.artifacts.manifest import FEATURES_GRAPH, HEAD, HEAD_GRAPH, MANIFEST
from jeva.disk import atomic_path
from jeva.errors import JevaError

_OUR_ENTRIES = (MANIFEST, HEAD, HEAD_GRAPH, FEATURES_GRAPH, "README.md", "encoder", "adapter")


def check_destination(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise JevaError(
            f"{folder} exists and is not an export, so it will not be replaced. Choose another --out."
        )
    if not overwrite:
        raise JevaError(f"{folder} already holds an export. Choose another --out, or pass --overwrite.")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a new folder that takes `folder`'s place whole, with any files that a user keeps there."""
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        yield scratch
        if folder.is_dir():
            shutil.copytree(
                folder,
                scratch,
                symlinks=True,
                ignore=lambda parent, _: _OUR_ENTRIES if Path(parent) == folder else (),
                dirs_exist_ok=True,
            )
