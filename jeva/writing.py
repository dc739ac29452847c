"""The one way to write: whole or not at all, with modes kept, and never over what jeva did not write."""

import logging
import os
import re
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from jeva.errors import JevaError
from jeva.files import file_sha256, read_versioned_json, to_json

logger = logging.getLogger(__name__)

LEDGER, LEDGER_VERSION = "jeva-files.json", 1
PRIVATE = 0o600
TERMINATED = 143


@contextmanager
def scratch_folder(destination: Path, number: int | None = None) -> Iterator[Path]:
    """A private folder beside `destination`. If a kill leaves it there, the next such call removes it."""
    clear_leftovers(destination)
    number = secrets.randbits(32) if number is None else number
    scratch = destination.with_name(f".{destination.name}.{number}.partial")
    scratch.mkdir(mode=0o700)
    try:
        with _unwinding_on_sigterm(), FileLock(scratch / "lock"):
            yield scratch
    finally:
        _clear(scratch, destination)


@contextmanager
def sole_writer(destination: Path) -> Iterator[None]:
    """For the whole of a command's work. A second command with the same `destination` is refused at once."""
    resolved, is_taken = destination.resolve(), True
    with ExitStack() as held:
        try:
            resolved.parent.mkdir(parents=True, exist_ok=True)
            with _taking_turns(resolved.parent), suppress(FileExistsError):
                held.enter_context(scratch_folder(resolved, number=0))
                is_taken = False
        except OSError as error:
            raise JevaError(f"Cannot write {destination}: {error.strerror}.") from error
        if is_taken:
            raise JevaError(f"Another command is writing {destination}. Let it end, or choose another --out.")
        yield


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """The folder itself is locked, where the system allows that, so no file is left in it."""
    with ExitStack() as held:
        with suppress(ImportError, OSError):
            import fcntl

            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def clear_leftovers(destination: Path) -> None:
    """Of killed writes to `destination`. A lock ends with its process, so a live one is left alone."""
    pattern = re.compile(rf"\.{re.escape(destination.name)}\.\d+\.partial")
    with suppress(OSError):  # the write itself reports a folder that cannot be read
        for scratch in [path for path in destination.parent.iterdir() if pattern.fullmatch(path.name)]:
            with suppress(OSError):  # a live one's Timeout is one
                if scratch.is_dir():
                    with FileLock(scratch / "lock", timeout=0):
                        pass
                _clear(scratch, destination)


def _clear(scratch: Path, destination: Path) -> None:
    if (scratch / "old").exists() and not destination.exists():  # it ended between the two renames
        (scratch / "old").rename(destination)
    remove(scratch)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default that signal skips every `finally`."""
    is_main = threading.current_thread() is threading.main_thread()
    if takes_over := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        yield
    finally:
        if takes_over:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def atomic_path(destination: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which then becomes `destination`.

    `replace` is for a caller that knows whose the present one is.
    """
    destination = destination.resolve()
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(destination) as scratch:
            (probe := scratch / "probe").touch()
            yield (new := scratch / "new")
            if destination.exists() and not replace:
                raise JevaError(f"{destination} exists, so it was not written. Move it, or write elsewhere.")
            for path in [*new.rglob("*"), new]:
                replaced = destination / path.relative_to(new)
                if not (path.is_symlink() or (replaced.exists() and path.samefile(replaced))):
                    _flush(path)
                    _take_mode(path, replaced, probe)
            if new.is_dir() and destination.is_dir():  # a rename cannot replace a folder that has files
                destination.rename(scratch / "old")
            new.replace(destination)
            _flush(destination.parent)
    except (OSError, SafetensorError) as error:  # the second is that library's report of a full disk
        reason = getattr(error, "strerror", None) or error
        raise JevaError(
            f"Cannot write {destination}: {reason}. Nothing saved earlier was changed."
        ) from error


def _take_mode(path: Path, replaced: Path, usual: Path) -> None:
    if replaced.exists() and replaced.is_dir() == path.is_dir():
        with suppress(
            OSError, AttributeError
        ):  # only a member may give a file to a group, and not on Windows
            os.chown(path, -1, replaced.stat().st_gid)
        shutil.copymode(replaced, path)
    elif path.name.endswith((".safetensors", ".onnx.data")) or replaced.suffix == ".safetensors":
        shutil.copymode(usual, path)  # their libraries write files that only their owner can read


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _link(source: str, copy: str) -> None:
    """So that a program that has the file open, as for a log, goes on writing to it."""
    try:
        os.link(source, copy)
    except OSError:  # some file systems have no links
        shutil.copy2(source, copy)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, replace: bool = False) -> None:
    with atomic_path(path, replace=replace) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def refuse_inputs(destination: Path, inputs: Iterable[Path | int]) -> None:
    """An input is a path or an open file's descriptor. Links to it count, and so does a folder around it."""
    for source in inputs:
        holders = [] if isinstance(source, int) else source.resolve().parents
        for candidate in (source, *holders):
            with suppress(OSError):
                if os.path.samestat(os.stat(candidate), destination.stat()):  # noqa: PTH116
                    relation = "is" if candidate is source else f"holds {source}, which is"
                    raise JevaError(
                        f"{destination} {relation} an input of this command. Choose another --out."
                    )


class Ledger:
    """The checksums of what jeva wrote into a folder. Any other or edited file there is the user's."""

    def __init__(self, folder: Path, kind: str) -> None:
        """A folder may hold several kinds of output, such as an export and its results."""
        self.folder, self._kind = folder, kind
        self._adopted: dict[str, list[str]] = {}
        self._read()

    def _read(self) -> None:
        """Again before each write, since another command may have written into the folder meanwhile."""
        path = self.folder / LEDGER
        stored = read_versioned_json(path, LEDGER_VERSION) if path.exists() else {}
        self._kinds: dict[str, dict[str, list[str]]] = stored.get("files", {})
        self.is_kept = self._kind in self._kinds  # earlier releases kept none
        self._sums = self._kinds[self._kind] = self._kinds.get(self._kind, {}) | self._adopted

    def adopt(self, paths: Iterable[Path]) -> None:
        self._adopted |= {path.relative_to(self.folder).as_posix(): [file_sha256(path)] for path in paths}
        self._sums |= self._adopted

    def is_users(self, name: str) -> bool:
        """Whether replacing it would lose something."""
        path = self.folder / name
        if name in self._sums and path.is_file():
            return file_sha256(path) not in self._sums[name]
        return os.path.lexists(path)

    @property
    def names(self) -> list[str]:
        return list(self._sums)

    def protect(self, names: Iterable[str]) -> None:
        """Refuse if any of them is the user's."""
        for name in filter(self.is_users, names):
            cause = "was edited after jeva wrote it" if name in self._sums else "was not written by jeva"
            raise JevaError(
                f"{self.folder / name} {cause}, and would be lost. Move it, or choose another --out."
            )

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())

    def write_bytes(self, name: str, content: bytes) -> None:
        with atomic_path(self.folder / name, replace=True) as scratch, _taking_turns(self.folder):
            self._read()
            self.protect([name])
            scratch.write_bytes(content)
            # The ledger goes first and has both versions, so that a kill cannot make either look edited.
            present = [file_sha256(path)] if (path := self.folder / name).exists() else []
            self._sums[name] = [file_sha256(scratch), *present]
            self._adopted.pop(name, None)
            write_text(self.folder / LEDGER, self._as_json(), replace=True)

    def spare_name(self, name: str) -> str:
        """For a file that users are meant to edit: `name`, or another beside it if they have."""
        if not self.is_users(name):
            return name
        spare = self.spare_name(Path(name).with_stem(f"{Path(name).stem}.new").as_posix())
        logger.info("%s may have your edits, so it is kept. The new one is %s.", self.folder / name, spare)
        return spare

    @contextmanager
    def replacing(self, *, editable: Collection[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files then replace all that jeva wrote. The user's files stay."""
        with atomic_path(self.folder, replace=True) as new:
            new.mkdir()
            yield new
            began_with = self._sums
            self._read()
            if self._sums != began_with:
                raise JevaError(f"Another command has just written {self.folder}. Choose another --out.")
            for name in editable:
                (new / name).rename(new / self.spare_name(name))
            written = {path.relative_to(new).as_posix(): path for path in new.rglob("*") if path.is_file()}
            self.protect(written)
            if self.folder.is_dir():
                shutil.copytree(
                    self.folder,
                    new,
                    symlinks=True,
                    ignore=self._ours_among,
                    copy_function=_link,
                    dirs_exist_ok=True,
                )
                for emptied in {new / Path(name).parent for name in self._sums} - {new}:
                    with suppress(OSError):
                        emptied.rmdir()
            self._kinds[self._kind] = {name: [file_sha256(path)] for name, path in sorted(written.items())}
            (new / LEDGER).write_text(self._as_json(), encoding="utf-8")

    def _ours_among(self, parent: str, names: list[str]) -> list[str]:
        inner = Path(parent).relative_to(self.folder)
        return [
            name
            for name in names
            if inner / name == Path(LEDGER) or not self.is_users((inner / name).as_posix())
        ]

    def _as_json(self) -> str:
        return to_json({"format_version": LEDGER_VERSION, "files": self._kinds})
