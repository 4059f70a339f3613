"""The odds that a clip says something other than its best reading, from the word that fits it worst.

The phoneme head stumbles on real voices, and the decoder on unusual wording, but seldom on the same word. So their
agreement counts most, beside speech that the reading leaves over. The weights are a rounded logistic fit on validation
speech for four grammars; no user's data changes them.
"""

from collections.abc import Sequence

import numpy as np

from .alignment import WordLosses
from .graph import Floats

PHONEMES, LEFT_OVER, DECODER, AGREEMENT = 0.9, 1.2, 0.65, 1.2
ENDING = 1.5  # What follows a command may take it back.
USUAL_LENGTH, LENGTH_POWER = 4, 0.3  # A long word has more phonemes to slur.
PRIOR, EACH_WORD = -3.25, -0.08
STAND_IN = 0.5  # The decoder's usual doubt for each nat of the phonemes' loss.


def other_speech(losses: WordLosses, doubts: Floats, trust: float, lengths: Sequence[int]) -> float:
    """Log-odds. `losses` and `doubts` have an entry for each word and one for the ending; `lengths` are in phonemes.

    `trust` in the decoder runs from 0, for a model without one, to 1.
    """
    doubts = trust * doubts + (1 - trust) * STAND_IN * losses.total
    misfits = (
        PHONEMES * losses.total
        + LEFT_OVER * losses.left_over
        + DECODER * doubts
        + AGREEMENT * np.sqrt(losses.total * doubts)
    )
    misfits *= [*(USUAL_LENGTH / np.maximum(lengths, 2)) ** LENGTH_POWER, ENDING]
    # The more words, the worse the worst by chance, and the less likely that other speech matches all the rest.
    return float(misfits.max() / np.sqrt(len(lengths)) + EACH_WORD * len(lengths) + PRIOR)
