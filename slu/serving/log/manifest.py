"""A log's `manifest.csv`. It is the only record of the labels, so it may be edited in a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...runtime.csv_table import parse_table
from ...runtime.errors import UserError, raise_problems
from .files import append_to_file, replace_file
from .rows import COLUMNS, LogRow

MANIFEST_FILE = "manifest.csv"


class Manifest:
    """The rows of the file `path`, which is parsed again only if it has changed. The caller holds the log's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: list[LogRow] = []
        self._file_version: tuple[int, ...] | None = None
        self._is_appendable = False

    @property
    def has_changed(self) -> bool:
        """Whether another program has written the file since this object last read or wrote it."""
        return self._get_file_version() != self._file_version

    def read_rows(self) -> Sequence[LogRow]:
        """Raise `UserError` if a row is malformed, since writing the others back would lose it."""
        if self.has_changed:
            file_version, content = self._get_file_version(), self.path.read_bytes()
            self._rows = self._parse_content(content)
            # Another dialect, other columns or a truncated last row need a rewrite before a row can be appended.
            header = _encode_header(_list_columns(self._rows))
            self._file_version, self._is_appendable = file_version, content.startswith(header) and content[-1:] == b"\n"
        return self._rows

    def append_row(self, row: LogRow) -> None:
        rows = [*self.read_rows(), row]
        if not self._is_appendable:
            self.write_rows(rows)
            return
        append_to_file(self.path, _encode_rows([row], _list_columns(rows)))
        self._rows, self._file_version = rows, self._get_file_version()

    def write_rows(self, rows: Sequence[LogRow]) -> None:
        columns = _list_columns(rows)
        replace_file(self.path, _encode_header(columns) + _encode_rows(rows, columns))
        self._rows, self._file_version, self._is_appendable = list(rows), self._get_file_version(), True

    def _get_file_version(self) -> tuple[int, ...]:
        stat = self.path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    def _parse_content(self, content: bytes) -> list[LogRow]:
        try:  # An incremental decoder drops a last character that a kill truncated.
            text = codecs.getincrementaldecoder("utf-8-sig")().decode(content)
        except UnicodeDecodeError as error:
            raise UserError(f"{self.path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from error
        problems: list[str] = []
        rows = []
        for location, cells in parse_table(self.path, text, ("path", "intent", "label_source"), problems):
            try:
                rows.append(LogRow.from_cells(cells))
            except UserError as error:
                problems.append(f"{location}: {error}")
        raise_problems(self.path, problems)
        return rows


def _list_columns(rows: Sequence[LogRow]) -> list[str]:
    """All rows that were read from one file have the same `other_cells` names, and the first row is among those."""
    return ["id", *COLUMNS, *(rows[0].other_cells if rows else ())]


def _encode_header(columns: Sequence[str]) -> bytes:
    """Excel needs a byte order mark. A script that ignores it misreads only the name of `id`, which `path` repeats."""
    return codecs.BOM_UTF8 + _encode_lines([columns])


def _encode_rows(rows: Iterable[LogRow], columns: Sequence[str]) -> bytes:
    return _encode_lines([cells.get(name, "") for name in columns] for cells in map(LogRow.to_cells, rows))


def _encode_lines(lines: Iterable[Sequence[str]]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(lines)
    return stream.getvalue().encode(errors="replace")
