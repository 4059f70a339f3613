"""Out-of-grammar rejection for a transducer, by comparing the best hypothesis with the free transcript.

The gap between their scores is not enough. Skipping a word such as "don't" costs the transducer less than an unusual
spelling of a correct word does, and in hard audio the transcript is nearly empty, so that every gap is small.
"""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from .config import TranscriptRejectionConfig
from .spelling import Orthography, Term, is_number
from .transducer_nbest import TransducerHypothesis
from .transducer_search import FreeTranscript


class RejectionFeatures(NamedTuple):
    """The inputs of the logistic model. Each has a weight of the same name in `RejectionWeights`."""

    bias: float
    length: float  # log(letters in the hypothesis)
    surprisal: float  # log(1 + the hypothesis's own negative log-probability)
    gap: float  # the nats by which the hypothesis trails the transcript, over the root of its letter count
    mismatch: float  # the fraction of letters that the two texts do not share
    substitution: float  # the highest product of a replacement's probability and its own mismatch


class TranscriptComparison(NamedTuple):
    """`is_contradicted` says that the transcript has an extra word, a negation, an opposite or another number.

    So does a transcript that omits a polarity word such as "on", since the hypothesis would then guess the action.
    """

    features: RejectionFeatures
    is_contradicted: bool


def compare_with_transcript(
    hypothesis: TransducerHypothesis,
    transcript: FreeTranscript,
    orthography: Orthography,
    config: TranscriptRejectionConfig,
) -> TranscriptComparison:
    """Align the words of `hypothesis` with those of `transcript`, and measure where they differ."""
    expected = _split_numbers(orthography.normalize(" ".join(hypothesis.words)))
    actual = _split_numbers(orthography.normalize(transcript.text))
    has_number = any(is_number(term.text) for term in actual)
    is_contradicted = has_number and not orthography.has_same_numbers(transcript.text, hypothesis.words)
    substitution = 0.0
    matcher = SequenceMatcher(None, [term.text for term in expected], [term.text for term in actual], autojunk=False)
    for _, expected_start, expected_end, actual_start, actual_end in matcher.get_opcodes():
        old, new = expected[expected_start:expected_end], actual[actual_start:actual_end]
        if not new:
            is_contradicted |= any(term.text in orthography.polarity_words for term in old)
        elif _join(old) != _join(new):
            extra_letter_count = len(_join(new)) - len(_join(old))
            is_contradicted |= not old or (len(new) > len(old) and extra_letter_count >= config.min_extra_letters)
            is_contradicted |= any(term.text in orthography.polarity_words for term in new)
            probability = math.exp(sum(transcript.character_scores[new[0].start : new[-1].end]))
            substitution = max(substitution, probability * _compute_mismatch(old, new))
    letter_count = len("".join(hypothesis.words))
    features = RejectionFeatures(
        bias=1.0,
        length=math.log(letter_count),
        surprisal=math.log1p(max(-hypothesis.score, 0)),
        gap=max(transcript.score - hypothesis.score, 0) / math.sqrt(letter_count),
        mismatch=_compute_mismatch(expected, actual),
        substitution=substitution,
    )
    return TranscriptComparison(features, is_contradicted)


def compute_rejection_log_odds(comparison: TranscriptComparison, config: TranscriptRejectionConfig) -> float:
    """Return the log-odds that the words spoken differ from the hypothesis."""
    log_odds = sum(getattr(config.weights, name) * value for name, value in comparison.features._asdict().items())
    return float(max(log_odds, config.contradiction_log_odds) if comparison.is_contradicted else log_odds)


def _split_numbers(terms: Sequence[Term]) -> list[Term]:
    """Make each digit a term, so that `407` aligns with `four oh seven`."""
    return [term._replace(text=part) for term in terms for part in (term.text if is_number(term.text) else [term.text])]


def _compute_mismatch(first: Sequence[Term], second: Sequence[Term]) -> float:
    return 1 - SequenceMatcher(None, _join(first), _join(second), autojunk=False).ratio()


def _join(terms: Sequence[Term]) -> str:
    return "".join(term.text for term in terms)
