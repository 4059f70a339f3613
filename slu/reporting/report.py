"""A pipeline's report, as plain text for the terminal and as Markdown for its run's page."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from slu.reporting.version import Version

LINE_WIDTH = 110
CODE_BLOCK_INDENT = " " * 4


class TableLabel(NamedTuple):
    """`file_stem` names the table's CSV artifact, and `title` is shown above it."""

    file_stem: str
    title: str


@dataclass(frozen=True)
class Report:
    """`warnings` are short, and come first. `reasons` are listed under the verdict. `links` are by their text.

    `next_steps` has the model's URI and the next command. `failed` makes the exit status 1.
    """

    verdict: str
    tables: Mapping[TableLabel, pd.DataFrame]
    warnings: Sequence[str] = ()
    reasons: Sequence[str] = ()
    notes: Sequence[str] = ()
    next_steps: Sequence[str] = ()
    versions: Sequence[Version] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    failed: bool = False

    def __str__(self) -> str:
        notes = [textwrap.fill(note, LINE_WIDTH) for note in (*self.warnings, *self.notes) if note]
        tables = [f"{label.title}\n{_format_table(table)}" for label, table in self.tables.items()]
        reasons = [textwrap.fill(f"- {reason}", LINE_WIDTH, subsequent_indent="  ") for reason in self.reasons]
        verdict = "\n".join([textwrap.fill(self.verdict, LINE_WIDTH), *reasons])
        paragraphs = ["\n".join(notes), *tables, verdict, "\n".join(self.next_steps)]
        return "\n\n".join(filter(None, paragraphs))

    def to_markdown(self, comparison_link: str | None = None) -> str:
        """Return the run's description. `comparison_link` is the address of the view that compares its child runs."""
        links = {"Compare the runs": comparison_link} if comparison_link else {}
        links |= {str(version): version.link for version in self.versions} | dict(self.links)
        paragraphs = [
            format_headline(self.warnings, links),
            escape_markdown(self.verdict),
            format_bullets(self.reasons),
        ]
        for label, table in self.tables.items():
            # A code block, since the UI leaves no space between the cells of a Markdown table.
            code_block = textwrap.indent(_format_table(table.map(_terminate_right_to_left)), CODE_BLOCK_INDENT)
            paragraphs += [f"**{escape_markdown(label.title)}**", code_block]
        return "\n\n".join([*filter(None, paragraphs), *map(escape_markdown, self.notes)])


def format_headline(warnings: Sequence[str], links: Mapping[str, str]) -> str:
    """Return one paragraph of Markdown, since the UI collapses all but a description's first lines."""
    parts = [f"[{escape_markdown(text)}]({address})" for text, address in links.items()]
    return " · ".join([f"**{escape_markdown(' '.join(warnings))}**", *parts] if warnings else parts)


def format_bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {escape_markdown(item)}" for item in items)


def escape_markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#!$~&])", r"\\\1", str(text))


def _terminate_right_to_left(cell: object) -> object:
    """Append a left-to-right mark to right-to-left text, or a browser would reverse the columns that follow it."""
    is_right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in str(cell))
    return f"{cell}\N{LEFT-TO-RIGHT MARK}" if is_right_to_left else cell


def _format_table(table: pd.DataFrame) -> str:
    column_widths = [max(len(str(cell)) for cell in (name, *table[name])) + 2 for name in table]
    return textwrap.dedent(table.to_string(index=False, col_space=column_widths))
