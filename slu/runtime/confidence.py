"""Calibration: from a recognition result to the probability that its best command is correct."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from .result import RecognitionResult
from .schema import LogOdds, Probability, Range, Temperature
from .types import Floats

ScoreMethod = Literal["softmax", "temperature", "selection"]


@dataclass(frozen=True)
class Calibration:
    """The score `method`, its `temperature`, its Platt `slope` and `intercept`, and the lowest confidence to accept."""

    method: ScoreMethod
    threshold: Probability = 0.5
    temperature: Temperature = 1.0
    slope: Annotated[float, Range(0.01, 100)] = 1.0
    intercept: LogOdds = 0.0


def compute_score(result: RecognitionResult, calibration: Calibration) -> float:
    """Return the uncalibrated log-odds that the clip is a command, and is `result.best_command`."""
    if calibration.method == "selection":
        assert result.selection is not None
        # The selection head has seen only the training voices, so it may not override the rejection model.
        return min(result.selection, -result.rejection_log_odds)
    logits = result.logits / calibration.temperature
    return -float(np.logaddexp(np.logaddexp.reduce(logits[1:]) - logits[0], result.rejection_log_odds))


def to_probability(scores: ArrayLike, calibration: Calibration) -> Floats:
    """Return sigmoid(slope * scores + intercept)."""
    return np.asarray(np.exp(-np.logaddexp(0, -(calibration.slope * np.asarray(scores) + calibration.intercept))))
