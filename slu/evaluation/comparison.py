"""Paired comparisons on the test split: FiLM against its baseline, and score methods against temperature scaling."""

from collections.abc import Mapping

import pandas as pd

from slu.evaluation.assessment import Assessment
from slu.evaluation.bootstrap import Difference, bootstrap_difference, bootstrap_mean_difference
from slu.evaluation.metrics import compute_aurc
from slu.evaluation.summaries import Metrics, get_confidence_and_correct
from slu.runtime.confidence import ScoreMethod

ALL_SNRS, LOW_SNRS = "overall", "0 dB and below"

AccuracyGains = Mapping[str, Mapping[str, Difference]]  # by variant, then by SNR range


def compute_accuracy_gains(test: pd.DataFrame, baseline_test: pd.DataFrame) -> dict[str, Difference]:
    """Return the gain over `baseline_test` in each SNR range. Both are predictions on the same trials."""
    is_low_snr = test["snr_db"] <= 0
    return {
        ALL_SNRS: bootstrap_mean_difference(test, baseline_test),
        LOW_SNRS: bootstrap_mean_difference(test[is_low_snr], baseline_test[is_low_snr]),
    }


def build_gain_metrics(gains: AccuracyGains) -> Metrics:
    return {
        f"{variant}_gain/{snr_range.replace(' ', '_')}{suffix}": value
        for variant, variant_gains in gains.items()
        for snr_range, gain in variant_gains.items()
        for suffix, value in (("", gain.estimate), ("_low", gain.low), ("_high", gain.high))
    }


def compute_aurc_gaps(assessment: Assessment) -> dict[ScoreMethod, Difference]:
    """Return each other score method's AURC minus that of temperature scaling."""
    reference_test = assessment.by_method["temperature"].test
    return {
        method: _compute_aurc_gap(result.test, reference_test)
        for method, result in assessment.by_method.items()
        if method != "temperature"
    }


def _compute_aurc_gap(test: pd.DataFrame, reference_test: pd.DataFrame) -> Difference:
    confidence, is_correct = get_confidence_and_correct(test)
    reference_confidence, _ = get_confidence_and_correct(reference_test)
    return bootstrap_difference(
        test,
        lambda indices: (
            compute_aurc(confidence[indices], is_correct[indices])
            - compute_aurc(reference_confidence[indices], is_correct[indices])
        ),
    )
