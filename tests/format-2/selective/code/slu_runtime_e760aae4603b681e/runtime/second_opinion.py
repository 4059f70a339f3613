"""Asking a network on another encoder about the clips that a classifier is unsure of.

Two encoders seldom mishear in the same way, so their mean is safer than either. Clear commands and clear
non-commands, which are most clips, do not wait for it.
"""

from collections.abc import Callable, Mapping

import numpy as np

from .classifier import REJECT_CLASSES
from .graph import Floats

# The probability of the likeliest intent. Asking outside this range changed few answers on validation speech.
HOPELESS, SURE = 0.2, 0.92


def reconsidered(outputs: Mapping[str, Floats], ask: Callable[[], Mapping[str, Floats]]) -> Mapping[str, Floats]:
    """A graph's outputs. If they are unsure, their `logits` become the mean with those that `ask` gives."""
    logits = outputs["logits"]
    likeliest = np.exp(logits[:-REJECT_CLASSES].max() - np.logaddexp.reduce(logits))
    if not HOPELESS < likeliest < SURE:
        return outputs
    second = ask()["logits"]
    return {**outputs, "logits": (logits + second) / 2, "second_opinion": second}
