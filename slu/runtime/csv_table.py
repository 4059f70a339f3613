"""A CSV parser that accepts the dialects of spreadsheets and text editors."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .audio.files import AUDIO_SUFFIXES
from .errors import UserError

DELIMITERS = ",;\t"
SLOT_COLUMN = re.compile(r"slot\.\s*(.+)", re.IGNORECASE)
# Matches a multiline cell in which a later line has an audio path, and so was probably meant as a row.
EMBEDDED_ROW = re.compile(
    rf"\n.*({'|'.join(map(re.escape, AUDIO_SUFFIXES))})\s*([,;\t]|$)", re.IGNORECASE | re.MULTILINE
)
UNCLOSED_QUOTE_MESSAGE = "a quote opens there and is not closed in that row"

Record = tuple[str, dict[str, str]]  # a row's location (file name and row number), and its cells by column name


class _Row(NamedTuple):
    line_number: int  # of the row's first line
    cells: list[str]


def parse_table(path: Path, text: str, required_columns: tuple[str, ...], problems: list[str]) -> Iterator[Record]:
    """Return a record for each row below the header of `text`, which is the content of `path`.

    The header is the first row that contains all `required_columns`. Malformed rows are reported in `problems`.
    """
    for delimiter in DELIMITERS:
        rows = list(_parse_rows(path, text, delimiter))
        for index, row in enumerate(rows):
            header = _normalize_header(row.cells)
            if set(required_columns) <= set(header):
                return _build_records(path, header, rows[index + 1 :], problems)
    raise UserError(f"{path} has no header row with the columns {', '.join(required_columns)}")


def _parse_rows(path: Path, text: str, delimiter: str) -> Iterator[_Row]:
    """Yield the non-empty rows of `text`, with their cells stripped."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield _Row(line_number, [cell.strip() for cell in cells])
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path} row {line_number}: {error}; perhaps {UNCLOSED_QUOTE_MESSAGE}") from error


def _normalize_header(cells: list[str]) -> list[str]:
    """Casefold all column names except those of slots, and accept "speaker id" if there is no "speaker"."""
    header = [cell if SLOT_COLUMN.fullmatch(cell) else cell.casefold() for cell in cells]
    if "speaker" in header:
        return header
    return [re.sub(r"^speaker[ _-]?id$", "speaker", name) for name in header]


def _build_records(path: Path, header: list[str], rows: list[_Row], problems: list[str]) -> Iterator[Record]:
    if duplicate_names := sorted({name for name in header if name and header.count(name) > 1}):
        raise UserError(f"{path} has more than one column named {', '.join(duplicate_names)}")
    for line_number, cells in rows:
        location = f"{path.name} row {line_number}"
        # Multiline cells are valid, and the csv module's strict mode misses a stray quote that another one closes.
        if "\n" in "".join(cells) and any(map(EMBEDDED_ROW.search, cells)):
            problems.append(f"{location}: {UNCLOSED_QUOTE_MESSAGE}, which hides the rows after it")
        elif any(cells[len(header) :]):
            problems.append(f"{location} has more cells than the header; put quotes around text with a separator in it")
        else:
            yield location, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
