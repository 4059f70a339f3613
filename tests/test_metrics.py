import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from torchmetrics.functional.classification import binary_calibration_error

from slu.evaluation import metrics
from slu.evaluation.bootstrap import bootstrap_mean_difference
from slu.evaluation.summaries import slugify_keys
from slu.evaluation.temperature import fit_platt, fit_temperature
from slu.runtime.formatting import escape_csv_formula

SEEDS = st.integers(0, 10_000)


def sample_calibrated_scores(seed, clip_count=300, decimals=8):
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.05, 0.94, clip_count).round(decimals)
    return confidence, rng.random(clip_count) < confidence


@given(SEEDS, st.sampled_from([1, 8]))
def test_auroc_and_nll_match_scikit_learn(seed, decimals):
    confidence, correct = sample_calibrated_scores(seed, decimals=decimals)
    assert metrics.compute_auroc(confidence, correct) == pytest.approx(roc_auc_score(correct, confidence))
    assert metrics.compute_nll(confidence, correct) == pytest.approx(log_loss(correct, confidence))


@given(SEEDS)
def test_ece_matches_torchmetrics(seed):
    confidence, correct = sample_calibrated_scores(seed)
    expected = binary_calibration_error(
        torch.tensor(confidence), torch.tensor(correct).long(), n_bins=metrics.BIN_COUNT
    )
    assert metrics.compute_ece(confidence, correct) == pytest.approx(expected.item(), abs=1e-6)


def test_ece_puts_confidence_of_one_in_last_bin():
    assert metrics.compute_ece(np.array([1.0, 0.95]), np.array([False, True])) == pytest.approx(0.475)


def test_auroc_is_nan_without_errors():
    assert math.isnan(metrics.compute_auroc(np.array([0.9, 0.8]), np.array([True, True])))


def test_risk_coverage_matches_worked_example():
    confidence, correct = np.array([0.9, 0.8, 0.8, 0.6]), np.array([True, True, False, False])
    coverage, risk = metrics.compute_risk_coverage(confidence, correct)
    assert coverage.tolist() == [0.25, 0.75, 1]
    assert risk == pytest.approx([0, 1 / 3, 1 / 2])
    assert metrics.compute_aurc(confidence, correct) == pytest.approx(0.5 / 3 + 0.25 / 2)
    assert metrics.compute_coverage_at_risk(confidence, correct, 0.4) == 0.75


@pytest.mark.parametrize("temperature", [0.5, 1.0, 3.0])
def test_temperature_scaling_recovers_true_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (8000, 5))
    labels = (softmax(logits, axis=1).cumsum(1) < rng.random((8000, 1))).sum(1)
    fitted_temperature = fit_temperature(logits * temperature, labels)
    assert fitted_temperature == pytest.approx(temperature, rel=0.04)
    losses = [
        log_loss(labels, softmax(logits * temperature / (fitted_temperature * factor), axis=1))
        for factor in (0.97, 1, 1.03)
    ]
    assert np.argmin(losses) == 1


def test_temperature_scaling_keeps_confidence_below_one_without_errors():
    labels = np.arange(50) % 2
    logits = 4.0 * np.eye(2)[labels]
    assert 0.98 < softmax(logits[0] / fit_temperature(logits, labels))[0] < 0.995


def test_platt_scaling_matches_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=5000)
    correct = rng.random(5000) < expit(2 * scores + 1)
    reference = LogisticRegression(alpha=1e-9).fit(scores[:, None], correct)
    assert fit_platt(scores, correct) == pytest.approx((reference.coef_[0, 0], reference.intercept_[0]), abs=0.02)


def test_platt_scaling_keeps_low_scores_unconfident_without_errors():
    slope, intercept = fit_platt(np.linspace(2, 4, 500), np.ones(500, bool))
    assert expit(slope * -4 + intercept) < 0.25


def test_bootstrap_finds_single_speaker_gain_insignificant():
    rows = pd.DataFrame({"clip": range(600), "speaker": np.arange(600) // 50, "correct": True})
    reference_rows = rows.assign(correct=rows["speaker"] > 0)
    by_speaker = bootstrap_mean_difference(rows, reference_rows)
    by_clip = bootstrap_mean_difference(rows.assign(speaker=None), reference_rows)
    assert by_speaker.estimate == by_clip.estimate == pytest.approx(1 / 12)
    assert (by_speaker.unit, by_speaker.is_significant) == ("speakers", False)
    assert (by_clip.unit, by_clip.is_significant) == ("clips", True)
    assert by_clip.high - by_clip.low == pytest.approx(2 * 1.96 * math.sqrt(11 / 144 / 600), rel=0.15)


def test_slugify_keys_keeps_distinct_names_distinct():
    names = ["a b", "a_b", "a/b", "a_b_2", "..", "مطبخ", "other words (synthetic)"]
    keys = list(slugify_keys("", dict.fromkeys(names, 0)))
    assert keys == ["a_b", "a_b_2", "a_b_3", "a_b_2_2", "_", "مطبخ", "other_words_synthetic"]


def test_csv_escaping_changes_only_formulas():
    plain_cells = ["-5 dB", "+0.2 [-0.7, +1.5]", "-"]
    assert [escape_csv_formula(cell) for cell in plain_cells] == plain_cells
    assert [escape_csv_formula(cell) for cell in ("-5+3", "-5 dB+A1", "=1")] == ["'-5+3", "'-5 dB+A1", "'=1"]
