"""CTC forced alignment (Viterbi), which shows the words at which a hypothesis fits the audio poorly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..types import Floats
from .ctc_search import BLANK

UNALIGNABLE_LOSS = 1e4  # stands for infinity, which would give NaN in the rejection model


class WordLosses(NamedTuple):
    """Nats relative to the best unconstrained path: an entry for each word with the pause before it, then the ending.

    `insertion` is the part of `total` from frames that have a phoneme where the hypothesis has a blank.
    """

    total: Floats
    insertion: Floats


def compute_word_losses(posteriors: Floats, words: Sequence[Sequence[int]]) -> WordLosses:
    """Align `words`, as phoneme indices, to (frames, phonemes). Too few frames give `UNALIGNABLE_LOSS`."""
    phonemes = [phoneme for word in words for phoneme in word]
    labels = np.full(2 * len(phonemes) + 1, BLANK)
    labels[1::2] = phonemes
    frame_losses = np.log(posteriors.max(1, keepdims=True) / posteriors[:, labels])
    # A state is entered from itself, from its predecessor, or by skipping the blank after a different phoneme.
    skip_cost = np.full(len(labels), np.inf)
    skip_cost[2:][labels[2:] != labels[:-2]] = 0
    trellis = np.full((len(frame_losses) + 1, len(labels) + 2), np.inf)  # with two columns of padding
    trellis[0, 2] = 0
    for previous, current, loss in zip(trellis, trellis[1:], frame_losses, strict=False):
        current[2:] = np.minimum(np.minimum(previous[2:], previous[1:-1]), previous[:-2] + skip_cost) + loss

    word_indices = [index for index, word in enumerate(words) for _ in range(2 * len(word))] + [len(words)]
    total, insertion = np.zeros((2, len(words) + 1))
    state = len(labels) - 2 + int(trellis[-1, -2:].argmin())
    if np.isinf(trellis[-1, state + 2]):
        return WordLosses(total + UNALIGNABLE_LOSS, insertion)
    for previous, loss in zip(trellis[-2::-1], frame_losses[::-1], strict=True):
        total[word_indices[state]] += loss[state]
        if labels[state] == BLANK:
            insertion[word_indices[state]] += loss[state]
        costs = [previous[state + 2], previous[state + 1], previous[state] + skip_cost[state]]
        state -= costs.index(min(costs))
    return WordLosses(total, insertion)
