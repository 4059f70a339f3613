"""A log's directory: its ownership, its size limit, and every change to it. Several processes may share one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from filelock import FileLock

from ...runtime.errors import UserError
from ...runtime.types import Seconds
from .files import DIRECTORY_MODE, FILE_MODE, TEMPORARY_FILE, replace_file
from .limits import DEFAULT_MAX_MEGABYTES, MEGABYTE
from .manifest import MANIFEST_FILE, Manifest
from .rows import AUDIO_DIRECTORY, AUDIO_PATH, LogRow

MARKER_FILE = ".slu-log"  # marks a directory as a log, and holds its size limit in megabytes
LOCK_FILE = ".slu-log.lock"
LOCK_TIMEOUT: Seconds = 30.0
EVICTION_TARGET = 0.9  # of the limit; evicting a batch at a time makes rewrites of the manifest rare
MAX_ROW_BYTES = 4096  # reserved for a new row


class UnknownUtteranceError(UserError):
    def __init__(self, utterance_id: str) -> None:
        super().__init__(f"the log has no utterance {utterance_id[:80]!r}; it may have been evicted or deleted")


class UtteranceLog:
    """Thread-safe. A method that raises `OSError` or `UserError` leaves the log readable, with all of its labels."""

    def __init__(self, directory: Path, max_megabytes: float | None = None) -> None:
        """Create the log in a new or empty `directory`, or open an existing one. Raise `UserError` for any other.

        `max_megabytes` is stored in the log, so that a process started without it does not evict at the default.
        """
        self.directory, self._manifest = directory, Manifest(directory / MANIFEST_FILE)
        self._thread_lock, self._file_lock = Lock(), FileLock(directory / LOCK_FILE, LOCK_TIMEOUT, FILE_MODE)
        self._audio_sizes: dict[str, int] | None = None  # by path; None until the directory has been scanned
        _claim_directory(directory)
        with self._file_lock:
            if not (directory / MARKER_FILE).exists() or max_megabytes not in (None, self.read_max_megabytes()):
                replace_file(directory / MARKER_FILE, f"{max_megabytes or DEFAULT_MAX_MEGABYTES}\n".encode())
            (directory / AUDIO_DIRECTORY).mkdir(DIRECTORY_MODE, exist_ok=True)
            # Without its manifest, reviewed audio could not be told from the rest, and would be evicted.
            if not self._manifest.path.exists():
                if self._scan_audio():
                    raise UserError(f"{self._manifest.path} is missing; restore it, or give --log-dir a new directory")
                self._manifest.write_rows([])

    def read_max_megabytes(self) -> float:
        try:
            return float((self.directory / MARKER_FILE).read_text())
        except ValueError as error:
            raise UserError(f"{self.directory / MARKER_FILE} must hold the log's size limit in megabytes") from error

    def read_rows(self) -> Sequence[LogRow]:
        """Return the rows of the log's own recordings, in the order of the manifest."""
        with self._lock_log() as (rows, audio_sizes):
            return [row for row in rows if row.path in audio_sizes]

    def read_audio(self, utterance_id: str) -> bytes:
        with self._lock_log() as (rows, audio_sizes):
            return (self.directory / _find_row(rows, audio_sizes, utterance_id).path).read_bytes()

    def compute_size(self) -> int:
        with self._lock_log() as (_, audio_sizes):
            return self._compute_size(audio_sizes)

    def add_utterance(self, row: LogRow, audio: bytes) -> None:
        """Store `audio` before `row`, so that no reader finds a row without its file."""
        with self._lock_log() as (rows, audio_sizes):
            self._evict_rows(rows, audio_sizes, len(audio) + MAX_ROW_BYTES)
            replace_file(self.directory / row.path, audio)
            try:
                self._manifest.append_row(row)
            except OSError:
                (self.directory / row.path).unlink()
                raise
            audio_sizes[row.path] = len(audio)

    def update_row(self, utterance_id: str, update: Callable[[LogRow], LogRow]) -> LogRow:
        with self._lock_log() as (rows, audio_sizes):
            old_row = _find_row(rows, audio_sizes, utterance_id)
            new_row = update(old_row)
            self._manifest.write_rows([new_row if row is old_row else row for row in rows])
            return new_row

    def delete_utterance(self, utterance_id: str) -> None:
        with self._lock_log() as (rows, audio_sizes):
            old_row = _find_row(rows, audio_sizes, utterance_id)
            if old_row.is_protected:  # Otherwise a kill could leave a label without audio, which no run would accept.
                self._manifest.write_rows([row for row in rows if row.path != old_row.path])
            self._delete_paths(rows, audio_sizes, {old_row.path})

    @contextmanager
    def _lock_log(self) -> Iterator[tuple[Sequence[LogRow], dict[str, int]]]:
        """Yield the current rows, and the size of each of the log's own audio files by its path."""
        with self._thread_lock, self._file_lock:
            if self._audio_sizes is None or self._manifest.has_changed:
                self._audio_sizes = None
                self._manifest.path.chmod(FILE_MODE)  # A spreadsheet replaces the file, with its own permissions.
                self._audio_sizes = self._reconcile_rows()
            yield self._manifest.read_rows(), self._audio_sizes

    def _reconcile_rows(self) -> dict[str, int]:
        """Make the manifest list exactly the audio files, after a kill or a save from a stale spreadsheet.

        A file without a row gets an unlabeled one. A row without a file is dropped, unless a person reviewed it.
        """
        rows, audio_sizes = self._manifest.read_rows(), self._scan_audio()
        kept_rows = [
            row for row in rows if row.path in audio_sizes or row.is_protected or (self.directory / row.path).is_file()
        ]
        new_rows = [LogRow(path) for path in audio_sizes.keys() - {row.path for row in rows}]
        if new_rows or len(kept_rows) < len(rows):
            self._manifest.write_rows([*kept_rows, *sorted(new_rows, key=lambda row: row.path)])
        return audio_sizes

    def _scan_audio(self) -> dict[str, int]:
        with os.scandir(self.directory / AUDIO_DIRECTORY) as entries:
            return {
                path: entry.stat().st_size
                for entry in entries
                if AUDIO_PATH.fullmatch(path := f"{AUDIO_DIRECTORY}/{entry.name}")
                and entry.is_file(follow_symlinks=False)
            }

    def _compute_size(self, audio_sizes: dict[str, int]) -> int:
        return sum(audio_sizes.values()) + self._manifest.path.stat().st_size

    def _evict_rows(self, rows: Sequence[LogRow], audio_sizes: dict[str, int], new_byte_count: int) -> None:
        """Delete the oldest unreviewed utterances if `new_byte_count` more would exceed the limit."""
        max_megabytes, size = self.read_max_megabytes(), self._compute_size(audio_sizes) + new_byte_count
        if size <= max_megabytes * MEGABYTE:
            return
        protected_paths = {row.path for row in rows if row.is_protected}
        evicted_paths = set()
        for path in sorted(audio_sizes.keys() - protected_paths):
            if size <= EVICTION_TARGET * max_megabytes * MEGABYTE:
                break
            evicted_paths.add(path)
            size -= audio_sizes[path]
        if size > max_megabytes * MEGABYTE:
            raise UserError(
                f"it would exceed its limit of {max_megabytes:g} MB, and reviewed utterances are never evicted; "
                "raise --log-max-mb"
            )
        self._delete_paths(rows, audio_sizes, evicted_paths)

    def _delete_paths(self, rows: Sequence[LogRow], audio_sizes: dict[str, int], paths: set[str]) -> None:
        """Delete the audio first: that frees the space to write the manifest, and a kill cannot bring it back."""
        self._audio_sizes = None  # If this fails halfway, the next access reconciles.
        for path in paths:
            (self.directory / path).unlink(missing_ok=True)
            del audio_sizes[path]
        self._manifest.write_rows([row for row in rows if row.path not in paths])
        self._audio_sizes = audio_sizes


def is_log_directory(directory: Path) -> bool:
    return (directory / MARKER_FILE).is_file()


def _claim_directory(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise UserError(f"--log-dir {directory} is not a directory")
    directory.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
    other_names = {path.name for path in directory.iterdir()} - {LOCK_FILE, TEMPORARY_FILE}
    if other_names and not is_log_directory(directory):
        raise UserError(f"--log-dir {directory} has files and is not a log; give a new or empty directory")
    if hasattr(os, "geteuid") and directory.stat().st_uid != os.geteuid():
        raise UserError(f"--log-dir {directory} belongs to another user; run as its owner, or give another directory")
    directory.chmod(DIRECTORY_MODE)


def _find_row(rows: Sequence[LogRow], audio_sizes: dict[str, int], utterance_id: str) -> LogRow:
    path = f"{AUDIO_DIRECTORY}/{utterance_id}.wav"
    if path not in audio_sizes:
        raise UnknownUtteranceError(utterance_id)
    return next(row for row in rows if row.path == path)
