"""Choosing the rows of a log's manifest that may be used as data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from slu.runtime.csv_table import Record
from slu.runtime.errors import UserError
from slu.runtime.grammar.command import Slots
from slu.serving.log.rows import LabelSource, LogRow, decode_slots

LOG_COLUMNS = ("label_source", "model_intent")  # Either makes a manifest a log's.
UNLABELED_REASON = "that the model abstained on and nobody has labeled"
MODEL_LABEL_REASON = "that only the model has labeled, which cannot test or certify a model"
EDITED_REASON = "whose label was edited while label_source still says model, not corrected"
EVICTED_REASON = "whose audio has been evicted"


def is_log_manifest(records: Sequence[Record]) -> bool:
    return bool(records) and any(column in records[0][1] for column in LOG_COLUMNS)


def select_log_rows(
    path: Path, records: Sequence[Record], include_model_labels: bool, problems: list[str], notes: list[str]
) -> Iterator[tuple[str, LogRow, Slots]]:
    """Yield the location, row and slots of each usable record. Add a note that counts the others, by reason."""
    excluded_counts: Counter[str] = Counter()
    model_label_count = 0
    for location, cells in records:
        try:
            row = LogRow.from_cells(cells)
            if row.label_source is LabelSource.UNLABELED:
                excluded_counts[UNLABELED_REASON] += 1
            elif row.is_edited:
                excluded_counts[EDITED_REASON] += 1
            elif not row.is_reviewed and not include_model_labels:
                excluded_counts[MODEL_LABEL_REASON] += 1
            elif not row.is_reviewed and not (path.parent / row.path).exists():
                excluded_counts[EVICTED_REASON] += 1
            else:
                model_label_count += not row.is_reviewed
                yield location, row, tuple(decode_slots(row.slots).items())
        except UserError as error:
            problems.append(f"{location}: {error}")
    if excluded_counts:
        reasons = "; ".join(f"{count} {reason}" for reason, count in excluded_counts.items())
        notes.append(
            f"{excluded_counts.total()} of the {len(records)} rows of {path} were set aside: {reasons}. "
            "Review them with slu serve --log-dir."
        )
    if model_label_count:
        notes.append(f"{model_label_count} rows of {path} have only the model's label, and are only trained on.")
