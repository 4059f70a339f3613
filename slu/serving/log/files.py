"""Writing files that only their owner can read, and that are never left half written."""

import os
from pathlib import Path

FILE_MODE, DIRECTORY_MODE = 0o600, 0o700
TEMPORARY_FILE = ".slu-log.tmp"  # The log's lock admits one writer, so one name is enough and a kill leaks no more.


def replace_file(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(TEMPORARY_FILE)
    try:
        with open(temporary_path, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def append_to_file(path: Path, content: bytes) -> None:
    """Append `content`, or leave `path` as it was and raise `OSError`."""
    previous_size = path.stat().st_size
    try:
        with path.open("ab") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError:
        os.truncate(path, previous_size)
        raise
