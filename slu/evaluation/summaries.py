"""Named metrics from a table of predictions, `rows`. Runs that are to be compared log the same keys."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from slu.evaluation.metrics import (
    compute_aurc,
    compute_auroc,
    compute_coverage_at_risk,
    compute_ece,
    compute_fraction,
    compute_nll,
)
from slu.evaluation.scoring import SLOT_CORRECT_PREFIX
from slu.runtime.artifact.card import ModelCard

Metrics = dict[str, float]

MAX_SLUG_LENGTH = 100


def slugify(name: str) -> str:
    """Return a user-supplied `name` in a form that is safe in a metric key or a file name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_")[:MAX_SLUG_LENGTH] or "_"


def slugify_keys[T](prefix: str, values_by_name: Mapping[str, T]) -> dict[str, T]:
    """Replace each name with `prefix` and its slug. Keys that would collide get the suffixes _2, _3 and so on."""
    values_by_key: dict[str, T] = {}
    for name, value in values_by_name.items():
        key = base_key = f"{prefix}{slugify(name)}"
        suffix = 1
        while key in values_by_key:
            suffix += 1
            key = f"{base_key}_{suffix}"
        values_by_key[key] = value
    return values_by_key


def group_by_snr(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a label and the rows for each SNR: "clean" first, then labels such as "10 dB" in descending order."""
    groups = rows.groupby(rows["snr_db"].fillna(np.inf))
    for snr, snr_rows in sorted(groups, key=lambda group: -group[0]):
        yield "clean" if np.isinf(snr) else f"{snr:g} dB", snr_rows


def _group_by_snr_key(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the groups of `group_by_snr` with the labels that metric keys use, such as "10dB"."""
    for snr_label, snr_rows in group_by_snr(rows):
        yield snr_label.replace(" ", ""), snr_rows


def get_confidence_and_correct(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return rows["confidence"].to_numpy(), rows["correct"].to_numpy()


def compute_answer_metrics(rows: pd.DataFrame) -> Metrics:
    """Return the accuracy, and the metrics that depend on the served threshold."""
    accuracy = compute_fraction(rows["correct"])
    selective_accuracy = compute_fraction(rows["correct"][rows["answered"]])
    return {
        "accuracy": accuracy,
        "selective_accuracy": selective_accuracy,
        "selective_gain": selective_accuracy - accuracy,
        "coverage": compute_fraction(rows["answered"]),
    }


def compute_confidence_metrics(rows: pd.DataFrame) -> Metrics:
    """Return the ranking and calibration metrics of the confidence score, which do not depend on the threshold."""
    confidence, correct = get_confidence_and_correct(rows)
    return {
        "auroc": compute_auroc(confidence, correct),
        "aurc": compute_aurc(confidence, correct),
        "ece": compute_ece(confidence, correct),
        "nll": compute_nll(confidence, correct),
    }


def compute_slot_accuracy(rows: pd.DataFrame) -> Metrics:
    """Return each slot's accuracy on the commands in which it was spoken or predicted."""
    columns = sorted(column for column in rows if column.startswith(SLOT_CORRECT_PREFIX))
    return {column.removeprefix(SLOT_CORRECT_PREFIX): rows[column].mean() for column in columns}


def add_key_suffix(metrics: Metrics, *suffixes: str) -> Metrics:
    return {"/".join([key, *suffixes]): value for key, value in metrics.items()}


def compute_headline_metrics(rows: pd.DataFrame, max_risk: float) -> Metrics:
    """Return the metrics over all `rows` and at each SNR, and the accuracy in each environment and for each slot."""
    metrics = compute_answer_metrics(rows) | compute_confidence_metrics(rows)
    metrics["coverage_at_max_risk"] = compute_coverage_at_risk(*get_confidence_and_correct(rows), max_risk)
    for snr_key, snr_rows in _group_by_snr_key(rows):
        metrics |= add_key_suffix(compute_answer_metrics(snr_rows) | compute_confidence_metrics(snr_rows), snr_key)
    metrics |= slugify_keys("accuracy/in_", rows.groupby("environment")["correct"].mean().to_dict())
    metrics |= slugify_keys("accuracy/slot_", compute_slot_accuracy(rows))
    if "estimated_environment" in rows:
        metrics["environment_accuracy"] = compute_fraction(rows["estimated_environment"] == rows["environment"])
    if "estimated_snr_db" in rows:
        metrics["snr_error_db"] = (rows["estimated_snr_db"] - rows["snr_db"]).abs().mean()
    return metrics


def compute_condition_metrics(rows: pd.DataFrame) -> Metrics:
    """Return the answer metrics for each environment at each SNR."""
    rows_by_environment = dict(list(rows.dropna(subset="snr_db").groupby("environment")))
    metrics: Metrics = {}
    for environment_key, environment_rows in slugify_keys("in_", rows_by_environment).items():
        for snr_key, snr_rows in _group_by_snr_key(environment_rows):
            metrics |= add_key_suffix(compute_answer_metrics(snr_rows), f"{environment_key}_at_{snr_key}")
    return metrics


def compute_scene_metrics(rows: pd.DataFrame) -> Metrics:
    metrics: Metrics = {}
    for scene_key, scene_rows in slugify_keys("scene_", dict(list(rows.groupby("environment")))).items():
        metrics |= add_key_suffix(compute_answer_metrics(scene_rows), scene_key)
    return metrics


def _compute_false_accept_rates(non_command_rows: pd.DataFrame) -> Metrics:
    """Return the fraction of non-commands that were answered, overall and by kind."""
    rates_by_kind = slugify_keys("false_accepts/", non_command_rows.groupby("kind")["answered"].mean().to_dict())
    return {"false_accepts": compute_fraction(non_command_rows["answered"]), **rates_by_kind}


def _compute_second_opinion_rates(rows: pd.DataFrame) -> Metrics:
    """Return the fraction of commands at each SNR that got a second opinion, or no metrics if none did."""
    if not rows["second_opinion"].any():
        return {}
    return {
        f"second_opinions/{snr_key}": snr_rows["second_opinion"].mean() for snr_key, snr_rows in _group_by_snr_key(rows)
    }


def compute_serving_metrics(card: ModelCard, command_rows: pd.DataFrame, non_command_rows: pd.DataFrame) -> Metrics:
    """Return all metrics of a model at its served calibration and threshold."""
    calibration = card.calibration
    temperature = np.nan if calibration.method == "selection" else calibration.temperature
    return (
        compute_headline_metrics(command_rows, card.certificate.max_risk)
        | _compute_false_accept_rates(non_command_rows)
        | _compute_second_opinion_rates(command_rows)
        | {"threshold": calibration.threshold, "temperature": temperature}
    )
