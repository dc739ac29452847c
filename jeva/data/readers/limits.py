"""Bounds on input, far above real use, so that a damaged file is refused before it fills the memory."""

from jeva.errors import LimitError

MIB = 2**20
MAX_FILE_BYTES = 4096 * MIB
MAX_ROW_CHARACTERS = 32_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
MAX_UNPACKING_RATIO = 200
FREELY_UNPACKED_BYTES = 32 * MIB


def check_size(size: int, packed_size: int, name: str) -> None:
    """Refuse a file of `packed_size` bytes that turns out to hold `size`."""
    if size > MAX_FILE_BYTES:
        raise LimitError(f"{name} holds more than the limit of {MAX_FILE_BYTES // MIB:,} MiB. Split it.")
    if size > max(FREELY_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed_size):
        raise LimitError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKING_RATIO} times its size. "
            "If it is sound, save it as plain CSV or JSON Lines."
        )


def check_row_length(characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise LimitError(f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters a row")


def check_shape(name: str, rows: int, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise LimitError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    if columns > MAX_COLUMNS:
        raise LimitError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Remove unused ones.")
    if rows * columns > MAX_CELLS:
        raise LimitError(f"{name} has more than the limit of {MAX_CELLS:,} cells. Remove unused columns.")
