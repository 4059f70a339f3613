"""Calibration of scores to probabilities: temperature scaling (Guo et al., 2017) and Platt scaling."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit, log_softmax

from slu.evaluation.metrics import Booleans
from slu.runtime.types import Floats

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.2, 20.0
PLATT_SLOPE_BOUNDS = (0.7, 5)
PLATT_INTERCEPT_BOUNDS = (None, 1.5)


def fit_temperature(logits: Floats, labels: NDArray[np.intp], min_temperature: float = MIN_TEMPERATURE) -> float:
    """Return the T in [`min_temperature`, `MAX_TEMPERATURE`] that minimizes the cross-entropy of softmax(logits / T).

    `logits` is (clips, classes), and a row with fewer classes is padded with minus infinity. The labels are smoothed by
    one pseudo-error over all clips, so that a set without errors does not drive T to zero.
    """
    has_alternatives = np.isfinite(logits).sum(1) > 1
    if not has_alternatives.any():
        return 1.0
    smoothing = 1 / (len(labels) + 2)

    def compute_loss(log_temperature: float) -> float:
        log_probabilities = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        label_term = log_probabilities[np.arange(len(labels)), labels].mean()
        uniform_term = log_probabilities[np.isfinite(log_probabilities)].mean()
        return float(-(1 - smoothing) * label_term - smoothing * uniform_term)

    result = minimize_scalar(compute_loss, bounds=(np.log(min_temperature), np.log(MAX_TEMPERATURE)), method="bounded")
    return float(np.exp(result.x))


def fit_platt(scores: Floats, correct: Booleans) -> tuple[float, float]:
    """Return the slope and intercept of P(correct) = sigmoid(slope * score + intercept).

    Both are bounded to stay near the identity. Otherwise, on commands without errors, the fit would be a constant
    probability near 1, which noise would receive as well.
    """
    smoothing = 1 / (len(correct) + 2)
    targets = np.where(correct, 1 - smoothing, smoothing)

    def compute_loss(parameters: Floats) -> float:
        slope, intercept = parameters
        log_odds = slope * scores.astype(np.float64) + intercept
        return float(-(targets * log_expit(log_odds) + (1 - targets) * log_expit(-log_odds)).mean())

    slope, intercept = minimize(compute_loss, [1.0, 0.0], bounds=[PLATT_SLOPE_BOUNDS, PLATT_INTERCEPT_BOUNDS]).x
    return float(slope), float(intercept)
