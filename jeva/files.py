"""Writes that happen whole or not at all, and JSON files that carry a format version."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from jeva.errors import JevaError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; on success it replaces `destination`."""
    destination = destination.resolve()
    scratch = destination.with_name(f".{destination.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        remove(scratch)
        usual_mode = _mode_of_new_file(scratch)
        yield scratch
        for path in [*scratch.rglob("*"), scratch]:
            if path.is_symlink():
                continue
            if path.is_file() and (path is scratch or path.name.endswith((".safetensors", ".onnx.data"))):
                path.chmod(usual_mode)  # their libraries write files that only their owner can read
            _flush(path)
        _swap_in(scratch, destination)
        _flush(destination.parent)
    except OSError as error:
        raise JevaError(
            f"Cannot write {destination}: {error.strerror or error}. Nothing saved earlier was changed."
        ) from error
    finally:
        remove(scratch)


@contextmanager
def writing_safetensors() -> Iterator[None]:
    """That library reports a full disk with an error of its own, where every other raises OSError."""
    try:
        yield
    except SafetensorError as error:
        raise OSError(str(error)) from error


def _mode_of_new_file(path: Path) -> int:
    path.touch()
    mode = path.stat().st_mode
    path.unlink()
    return mode


def _swap_in(scratch: Path, destination: Path) -> None:
    if scratch.is_dir() and destination.is_dir():  # a rename cannot replace a folder that has files
        old = destination.rename(scratch.with_suffix(".old"))
        scratch.rename(destination)
        remove(old)
    else:
        scratch.replace(destination)


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_json(values: Any) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False) + "\n"


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """The object in `path`, unless it is damaged or a later release wrote it."""
    try:
        values = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise JevaError(f"Cannot read {path}: {error}") from None
    check_format_version(values.get("format_version") if isinstance(values, dict) else None, newest, path)
    return values


class NewerFormatError(JevaError):
    """A file is intact, but comes from a later release."""


def check_format_version(version: Any, newest: int, path: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise JevaError(f"{path} has no format_version, so jeva did not write it.")
    if version > newest:
        raise NewerFormatError(
            f"{path} has format version {version}, and this release reads up to {newest}. Upgrade jeva."
        )
