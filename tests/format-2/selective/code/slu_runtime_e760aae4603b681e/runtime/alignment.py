"""Where a reading fits the audio badly, by its best CTC alignment (Viterbi)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .graph import Floats
from .search import BLANK

IMPOSSIBLE = 1e4


class WordLosses(NamedTuple):
    """In nats against the free best path: one for each word with the pause before it, then one for what follows.

    `left_over` is the part of the `total` that comes from sounds heard where the reading has none.
    """

    total: Floats
    left_over: Floats


def word_losses(probabilities: Floats, words: Sequence[Sequence[int]]) -> WordLosses:
    """`probabilities` is (frames, phonemes), and `words` are phonemes. Too few frames give `IMPOSSIBLE`."""
    phonemes = [phoneme for word in words for phoneme in word]
    states = np.full(2 * len(phonemes) + 1, BLANK)
    states[1::2] = phonemes
    losses = np.log(probabilities.max(1, keepdims=True) / probabilities[:, states])
    # A state is reached from itself, from the one before, or across a blank from a different phoneme.
    jump = np.full(len(states), np.inf)
    jump[2:][states[2:] != states[:-2]] = 0
    totals = np.full((len(losses) + 1, len(states) + 2), np.inf)
    totals[0, 2] = 0
    for before, after, loss in zip(totals, totals[1:], losses, strict=False):
        after[2:] = np.minimum(np.minimum(before[2:], before[1:-1]), before[:-2] + jump) + loss

    owners = [index for index, word in enumerate(words) for _ in range(2 * len(word))] + [len(words)]
    total, left_over = np.zeros((2, len(words) + 1))
    state = len(states) - 2 + int(totals[-1, -2:].argmin())
    if np.isinf(totals[-1, state + 2]):
        return WordLosses(total + IMPOSSIBLE, left_over)
    for before, loss in zip(totals[-2::-1], losses[::-1], strict=True):
        total[owners[state]] += loss[state]
        if states[state] == BLANK:
            left_over[owners[state]] += loss[state]
        options = [before[state + 2], before[state + 1], before[state] + jump[state]]
        state -= options.index(min(options))
    return WordLosses(total, left_over)
