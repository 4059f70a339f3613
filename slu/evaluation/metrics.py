"""Metrics of a confidence score, as pure functions of `confidence` and `correct`, both of shape (clips,)."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from slu.runtime.types import Floats

Booleans = NDArray[np.bool_]

BIN_COUNT = 15


def compute_fraction(flags: Booleans) -> float:
    """Return the fraction of `flags` that are true, or NaN if `flags` is empty."""
    return float(np.mean(flags)) if len(flags) else math.nan


def count_answers_by_threshold(
    confidence: Floats, correct: Booleans
) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
    """Return the distinct thresholds in descending order, and the numbers of answers and of errors at each."""
    order = np.argsort(-confidence)
    sorted_confidence = confidence[order]
    last_tied_indices = np.flatnonzero(np.diff(sorted_confidence, append=-np.inf))
    cumulative_errors = np.cumsum(~correct[order], dtype=np.intp)
    return sorted_confidence[last_tied_indices], last_tied_indices + 1, cumulative_errors[last_tied_indices]


def compute_risk_coverage(confidence: Floats, correct: Booleans) -> tuple[Floats, Floats]:
    """Return the coverages in ascending order, and the error rate at each. Tied clips are answered together."""
    _, answer_counts, error_counts = count_answers_by_threshold(confidence, correct)
    return answer_counts / len(correct), error_counts / answer_counts


def compute_aurc(confidence: Floats, correct: Booleans) -> float:
    """Return the area under the risk-coverage curve. Lower is better."""
    coverage, risk = compute_risk_coverage(confidence, correct)
    return float(np.diff(coverage, prepend=0) @ risk)


def compute_coverage_at_risk(confidence: Floats, correct: Booleans, max_risk: float) -> float:
    """Return the highest coverage with a risk of at most `max_risk` on these clips. It is not a bound for new clips."""
    coverage, risk = compute_risk_coverage(confidence, correct)
    return float(coverage[risk <= max_risk].max(initial=0))


def compute_auroc(confidence: Floats, correct: Booleans) -> float:
    """Return the probability that a correct prediction outranks an incorrect one, or NaN unless both occur."""
    correct_count, error_count = int(correct.sum()), int((~correct).sum())
    if not correct_count or not error_count:
        return math.nan
    mann_whitney_u = rankdata(confidence)[correct].sum() - correct_count * (correct_count + 1) / 2
    return float(mann_whitney_u / (correct_count * error_count))


def compute_reliability(
    confidence: Floats, correct: Booleans, bin_count: int = BIN_COUNT
) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """Return the mean confidence, accuracy and size of each nonempty bin. A confidence of 1 is in the last bin."""
    bin_indices = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    bin_sizes = np.bincount(bin_indices)
    is_nonempty = bin_sizes > 0
    bin_sizes = bin_sizes[is_nonempty]
    mean_confidence = np.bincount(bin_indices, confidence)[is_nonempty] / bin_sizes
    accuracy = np.bincount(bin_indices, correct)[is_nonempty] / bin_sizes
    return mean_confidence, accuracy, bin_sizes


def compute_ece(confidence: Floats, correct: Booleans) -> float:
    """Return the expected calibration error over equal-width bins."""
    mean_confidence, accuracy, bin_sizes = compute_reliability(confidence, correct)
    return float(np.average(np.abs(mean_confidence - accuracy), weights=bin_sizes))


def compute_nll(confidence: Floats, correct: Booleans) -> float:
    """Return the binary negative log-likelihood of `correct`, which is defined for every kind of confidence score."""
    likelihoods = np.where(correct, confidence, 1 - confidence)
    return float(-np.log(np.maximum(likelihoods, 1e-12)).mean())
