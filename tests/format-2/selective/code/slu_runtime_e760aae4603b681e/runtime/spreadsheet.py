"""Keeping text as text in CSV files."""

import re

# Our own cells that start with a sign: no value, an SNR, and a difference with its interval. None can be computed.
SIGNED = re.compile(r"-|[+-][\d.]+ (dB|\[[+-][\d.]+, [+-][\d.]+\])")


def inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not SIGNED.fullmatch(cell)
    return f"'{cell}" if formula else cell
