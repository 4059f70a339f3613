"""Formatting users' text for messages and CSV files."""

import re
from collections.abc import Sequence

# Our own cells that start with a sign: a missing value, an SNR, and a difference with its interval. None is a formula.
SIGNED_VALUE = re.compile(r"-|[+-][\d.]+ (dB|\[[+-][\d.]+, [+-][\d.]+\])")
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_csv_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) and not SIGNED_VALUE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def format_list(names: Sequence[str], max_count: int = 8) -> str:
    """Join the first `max_count` of `names` with commas, and count the others."""
    omitted_count = len(names) - max_count
    return ", ".join(names[:max_count]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
