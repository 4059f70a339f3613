"""Out-of-grammar rejection: the odds that the words spoken differ from the best hypothesis, by its worst word.

The CTC network errs on real voices and the rescorer on unusual wording, but seldom on the same word. So their
agreement counts most, together with speech that the hypothesis leaves unexplained.
"""

from collections.abc import Sequence

import numpy as np

from ..types import Floats
from .alignment import WordLosses
from .config import RejectionConfig


def compute_rejection_log_odds(
    losses: WordLosses,
    word_penalties: Floats,
    rescorer_reliability: float,
    word_lengths: Sequence[int],
    config: RejectionConfig,
) -> float:
    """Return the log-odds of out-of-grammar speech.

    `losses` and the rescorer's `word_penalties` have an entry for each word and one for the ending. `word_lengths`
    are in phonemes. As `rescorer_reliability` falls from 1 to 0, the penalties are imputed from `losses`.
    """
    imputed_penalties = (1 - rescorer_reliability) * config.imputed_penalty_per_loss * losses.total
    penalties = rescorer_reliability * word_penalties + imputed_penalties
    word_scores = (
        config.alignment_loss_weight * losses.total
        + config.insertion_loss_weight * losses.insertion
        + config.word_penalty_weight * penalties
        + config.agreement_weight * np.sqrt(losses.total * penalties)
    )
    length_ratios = config.reference_word_length / np.maximum(word_lengths, config.min_word_length)
    word_scores *= [*length_ratios**config.word_length_exponent, config.ending_scale]
    # With more words, the worst is worse by chance, and other speech is less likely to match all the rest.
    word_count = len(word_lengths)
    return float(word_scores.max() / np.sqrt(word_count) + config.word_count_weight * word_count + config.bias)
