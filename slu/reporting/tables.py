"""The tables that several reports share, each under its label."""

from collections.abc import Callable, Mapping

import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.data.clips import Split
from slu.evaluation.error_analysis import compute_label_errors
from slu.evaluation.summaries import compute_answer_metrics, compute_slot_accuracy, group_by_snr
from slu.reporting.report import TableLabel

Tables = dict[TableLabel, pd.DataFrame]
PredictionsByModel = Mapping[str, pd.DataFrame]

ACCURACY_TABLE = TableLabel("accuracy_by_snr", "Accuracy of the best guess, in percent")
COVERAGE_TABLE = TableLabel("coverage_and_risk_by_snr", "Answered / wrong among answered, in percent")
SLOT_TABLE = TableLabel(
    "slot_accuracy", "Accuracy of each slot where it was said or guessed, over all conditions, in percent"
)
SPLIT_COLUMNS = ["name", "intent", "speaker", "split", "synthetic", "said", "unfit"]
MAX_WORST_LABELS, MAX_LABEL_LENGTH = 5, 30


def format_number(value: float, digits: int) -> str:
    return "-" if pd.isna(value) else f"{value:.{digits}f}"


def format_percent(fraction: float) -> str:
    return format_number(100 * fraction, 1)


def format_coverage_and_risk(predictions: pd.DataFrame) -> str:
    metrics = compute_answer_metrics(predictions)
    return f"{format_percent(metrics['coverage'])} / {format_percent(1 - metrics['selective_accuracy'])}"


def build_accuracy_table(tests: PredictionsByModel, model_column: str) -> Tables:
    table = _tabulate_by_snr(tests, lambda rows: format_percent(compute_answer_metrics(rows)["accuracy"]))
    return {ACCURACY_TABLE: table.T.rename_axis(model_column).reset_index()}


def build_coverage_table(tests: PredictionsByModel) -> Tables:
    table = _tabulate_by_snr(tests, format_coverage_and_risk)
    return {COVERAGE_TABLE: table.rename_axis("SNR").reset_index()}


def build_slot_table(tests: PredictionsByModel) -> Tables:
    """Return a row for each slot and a column for each model, or no table if there are no slots."""
    table = pd.DataFrame({name: compute_slot_accuracy(test) for name, test in tests.items()})
    return {} if table.empty else {SLOT_TABLE: table.map(format_percent).rename_axis("slot").reset_index()}


def build_worst_label_table(test: pd.DataFrame, model_name: object) -> Tables:
    errors = compute_label_errors(test).head(MAX_WORST_LABELS)
    columns = {
        "said": errors["label"].map(_shorten_label),
        "clips": errors["clips"],
        "wrong": errors["wrong"].map(format_percent),
        "refused": errors["refused"].map(format_percent),
        "misheard": errors["misheard"].map(format_percent),
        "mistaken for": errors["taken_for"].fillna("-").map(_shorten_label),
    }
    title = f"The worst commands and slot values of {model_name}, in percent of all their trials"
    return {TableLabel("worst_commands", title): pd.DataFrame(columns)}


def list_command_splits(corpus: Corpus) -> pd.DataFrame:
    """Return a row for each command in `corpus`, ordered by split."""
    rows = [
        (clip.name, clip.intent, clip.speaker, clip.split, clip.is_synthetic, clip.transcript, clip.is_out_of_grammar)
        for split in Split
        for clip in corpus.get_commands(split)
    ]
    return pd.DataFrame(rows, columns=SPLIT_COLUMNS)


def _shorten_label(label: str) -> str:
    half_length = MAX_LABEL_LENGTH // 2
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[:half_length]}…{label[1 - half_length :]}"


def _tabulate_by_snr(tests: PredictionsByModel, format_cell: Callable[[pd.DataFrame], str]) -> pd.DataFrame:
    """Return a row for each SNR and a column for each model."""
    return pd.DataFrame(
        {name: {snr: format_cell(rows) for snr, rows in group_by_snr(test)} for name, test in tests.items()}
    )
