"""Reading users' CSV files."""

from collections.abc import Iterator
from pathlib import Path

from slu.grammar.text import read_text
from slu.runtime.csv_table import Record, parse_table


def read_table(path: Path, required_columns: tuple[str, ...], problems: list[str]) -> Iterator[Record]:
    """Return the rows below the first one that has all `required_columns`. Report malformed rows in `problems`."""
    return parse_table(path, read_text(path), required_columns, problems)
