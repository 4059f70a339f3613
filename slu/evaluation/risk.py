"""Selection of a threshold that bounds the error rate among answered clips for new speakers, with 95% confidence.

Error rates differ greatly between speakers, so many clips from few speakers are weaker evidence than a binomial test
assumes. The error count is therefore modeled as beta-binomial, with the variance that those differences cause.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import betabinom, binom

from slu.evaluation.metrics import Booleans, count_answers_by_threshold
from slu.runtime.types import Floats

Counts = NDArray[np.intp]

SIGNIFICANCE_LEVEL = 0.05
SPEAKER_ERROR_CV = 1.5  # the coefficient of variation (standard deviation over mean) of the speakers' error rates


def compute_min_answers(max_risk: float) -> int:
    """Return the number of answers needed to pass the test if all are correct and each has a different speaker."""
    return math.ceil(math.log(SIGNIFICANCE_LEVEL) / math.log1p(-max_risk))


def compute_error_allowance(answer_counts: ArrayLike, max_risk: float) -> Floats:
    """Return the highest error counts that are not significant evidence of a risk above `max_risk`."""
    return np.asarray(binom.ppf(1 - SIGNIFICANCE_LEVEL, answer_counts, max_risk))


def compute_p_value(error_counts: ArrayLike, answer_counts: Counts, pair_counts: Counts, max_risk: float) -> Floats:
    """Return the probability of at most `error_counts` errors if the true risk is `max_risk`.

    `pair_counts` is the number of pairs of answers that have the same speaker.
    """
    same_speaker_correlation = min(SPEAKER_ERROR_CV**2 * max_risk / (1 - max_risk), 0.99)
    total_pair_counts = np.maximum(answer_counts * (answer_counts - 1) / 2, 1)
    mean_correlation = same_speaker_correlation * pair_counts / total_pair_counts
    concentration = 1 / np.maximum(mean_correlation, 1e-7) - 1
    alpha, beta = max_risk * concentration, (1 - max_risk) * concentration
    return np.asarray(betabinom.cdf(error_counts, answer_counts, alpha, beta))


def find_bounded_threshold(
    confidence: Floats, correct: Booleans, speakers: NDArray, max_risk: float, min_threshold: float = 0.0
) -> float | None:
    """Return the lowest threshold, not below `min_threshold`, that passes the test, or None if the first test fails.

    Thresholds are tested in descending order until one fails (fixed-sequence testing, which needs no correction for
    multiple tests). The first threshold answers half of the clips, or the fewest that could pass if that is more, or
    all that `min_threshold` allows if that is fewer. Its choice does not depend on `correct`.
    """
    is_allowed = confidence >= min_threshold
    if not is_allowed.any():
        return None
    thresholds, answer_counts, error_counts = count_answers_by_threshold(confidence[is_allowed], correct[is_allowed])
    sorted_speakers = pd.Series(speakers[is_allowed][np.argsort(-confidence[is_allowed])])
    pair_counts = sorted_speakers.groupby(sorted_speakers).cumcount().cumsum().to_numpy()[answer_counts - 1]

    can_pass = compute_p_value(0, answer_counts, pair_counts, max_risk) <= SIGNIFICANCE_LEVEL
    is_testable = (answer_counts >= len(correct) / 2) & can_pass
    start = int(is_testable.argmax()) if is_testable.any() else len(answer_counts) - 1
    p_values = compute_p_value(error_counts[start:], answer_counts[start:], pair_counts[start:], max_risk)
    failure_offsets = np.flatnonzero(p_values > SIGNIFICANCE_LEVEL)
    if not len(failure_offsets):
        return min_threshold
    passed_count = failure_offsets[0]
    return float(thresholds[start + passed_count - 1]) if passed_count else None
