"""From a hearing to the probability that its likeliest command is right."""

import numpy as np
from numpy.typing import ArrayLike

from .card import Calibration
from .graph import Floats
from .hearing import Hearing


def score(hearing: Hearing, calibration: Calibration) -> float:
    """The model's own log-odds that the clip is a command, and the likeliest one."""
    if calibration.method == "selection":
        assert hearing.selection is not None
        return min(hearing.selection, -hearing.misfit)  # It knows only the training voices, so it may not overrule.
    logits = hearing.logits / calibration.temperature
    return -float(np.logaddexp(np.logaddexp.reduce(logits[1:]) - logits[0], hearing.misfit))


def probability(scores: ArrayLike, calibration: Calibration) -> Floats:
    """sigmoid(slope * score + intercept)."""
    return np.asarray(np.exp(-np.logaddexp(0, -(calibration.slope * np.asarray(scores) + calibration.intercept))))
