"""Checksums, and JSON files that carry a format version."""

import hashlib
import json
from pathlib import Path
from typing import Any

from jeva.errors import JevaError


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
