"""The tuned constants of decoding. A model's card stores them beside the threshold calibrated on them.

Changing a default here affects only the models that are trained afterwards. Losses and log-probabilities are in nats.
"""

from dataclasses import dataclass, field

from ..schema import LogOdds, Nats, PositiveCount, PositiveProbability, Probability, Temperature, Weight


@dataclass(frozen=True)
class BeamConfig:
    """Each frame keeps up to `beam_size` prefixes within `beam_threshold` of the best."""

    beam_size: PositiveCount
    beam_threshold: Nats
    max_prefixes_per_parse: PositiveCount = 2  # leaves room in the beam for prefixes that mean something else


@dataclass(frozen=True)
class SearchConfig:
    """From phoneme logits to an N-best list. A loss is relative to the best path without the grammar."""

    # Real voices differ from the training voices, so the posteriors are flattened and floored.
    softmax_temperature: Temperature = 1.5
    probability_floor: PositiveProbability = 1e-3
    # Consecutive frames with a higher blank probability are merged, up to `max_merged_frames` at a time.
    blank_merge_probability: Probability = 0.98
    max_merged_frames: PositiveCount = 4
    phoneme_boost: Temperature = 2.6  # a factor on non-blank posteriors, since noise deletes more than it inserts
    filler_penalty: Nats = 3.0  # without it, fillers would absorb every stray phoneme

    first_pass: BeamConfig = BeamConfig(32, 14.0)
    second_pass: BeamConfig = BeamConfig(256, 26.0)
    # The second pass runs if the best loss is over `poor_fit_loss`, yet under this fraction of the all-blank loss.
    poor_fit_loss: Nats = 3.0
    max_second_pass_loss_fraction: Probability = 0.33
    # The same fraction for audio to count as the start of a sentence. Unrelated speech has about a third.
    max_prefix_loss_fraction: Probability = 0.12

    nbest_size: PositiveCount = 20
    nbest_threshold: Nats = 10.0
    max_completed_prefixes: PositiveCount = 4  # if no sentence was finished
    fallback_loss: Nats = 100.0  # of the fallback sentence, if only out-of-scope sentences were found


@dataclass(frozen=True)
class FusionConfig:
    """The interpolation of CTC and rescorer scores. `rescorer_weight` is fitted for each model; 0 turns it off."""

    rescorer_weight: Probability = 0.0
    max_rescorer_weight: PositiveProbability = 0.45  # for a rescorer that knows the language well
    single_word_weight_scale: Probability = 0.5  # in noise, and with no context, the rescorer prefers common words
    relaxed_arc_penalty: Nats = 2.0  # for each filler or dropped article
    token_insertion_bonus: Nats = 0.8  # for each phoneme; in noise every word has a loss, which favors deletions


@dataclass(frozen=True)
class RejectionConfig:
    """A rounded logistic fit on validation speech for four grammars. No user's data changes it."""

    alignment_loss_weight: Weight = 0.9
    insertion_loss_weight: Weight = 1.2
    word_penalty_weight: Weight = 0.65
    agreement_weight: Weight = 1.2
    ending_scale: Weight = 1.5  # speech after a command may retract it
    # A word's score is scaled by (reference_word_length / phonemes) ** word_length_exponent.
    reference_word_length: PositiveCount = 4
    min_word_length: PositiveCount = 2
    word_length_exponent: Weight = 0.3
    bias: LogOdds = -3.25
    word_count_weight: LogOdds = -0.08
    imputed_penalty_per_loss: Weight = 0.5  # the rescorer's typical word penalty for each nat of alignment loss
    max_no_speech_loss: Nats = 4.0  # the all-blank loss that noise alone can cause
    max_selection_evidence: Nats = 12.0  # the selection head's inputs are clipped to this magnitude


@dataclass(frozen=True)
class TransducerBeamConfig:
    """Each frame extends up to `beam_size` prefixes within `beam_threshold` of the best."""

    beam_size: PositiveCount
    beam_threshold: Nats
    duration_threshold: Nats  # below the likeliest duration


@dataclass(frozen=True)
class TransducerSearchConfig:
    """From a transducer's lattice to an N-best list. A loss is relative to the free transcript."""

    first_pass: TransducerBeamConfig = TransducerBeamConfig(4, 8.0, 2.5)
    second_pass: TransducerBeamConfig = TransducerBeamConfig(10, 18.0, 2.5)
    # The second pass runs if the best sentence's loss is over the first, and the best prefix's is under the second.
    poor_fit_loss: Nats = 2.0
    max_second_pass_loss: Nats = 35.0
    max_prefix_loss: Nats = 6.0  # for audio to count as the start of a sentence
    fallback_loss: Nats = 100.0  # of the fallback sentence, if no command was finished


@dataclass(frozen=True)
class RejectionWeights:
    """A weight for each of `RejectionFeatures`, as benchmarks/fit_rejection.py prints them."""

    bias: LogOdds = -6.14
    length: LogOdds = -0.57
    surprisal: LogOdds = 2.45
    gap: LogOdds = 0.51
    mismatch: LogOdds = 1.58
    substitution: LogOdds = 1.79


@dataclass(frozen=True)
class ContrastConfig:
    """A minimal pair of the best hypothesis competes with `bonus` added to its score.

    Those are the sentences with a number that shares `min_similarity` of its letters, and the commands with one of
    `stop_words`, since starting what was to be stopped is the worse error. Other languages' verbs differ more.
    """

    beam: TransducerBeamConfig = TransducerBeamConfig(4, 12.0, 2.5)
    bonus: Nats = 4.0
    min_similarity: Probability = 0.5
    stop_words: list[str] = field(default_factory=lambda: ["stop", "stopp", "stoppa", "stoppe", "стоп"])


@dataclass(frozen=True)
class TrailingSpeechConfig:
    """The audio from `gap_frames` of the encoder after the last word is transcribed alone if it has speech."""

    gap_frames: PositiveCount = 2
    min_frames: PositiveCount = 9  # of voice activity detection, as is the next
    min_speech_frames: PositiveCount = 5
    min_speech_probability: Probability = 0.5


@dataclass(frozen=True)
class WildcardConfig:
    search: TransducerSearchConfig = TransducerSearchConfig(first_pass=TransducerBeamConfig(8, 8.0, 2.5))
    max_transcript_words: PositiveCount = 60
    # What the carrier needs: these letters outside function words if it follows a wildcard at the start, and otherwise
    # any such letter or these function words.
    min_letters_after_wildcard: PositiveCount = 8
    min_function_words: PositiveCount = 3
    max_carrier_mismatch: Probability = 0.15  # as a fraction of its letters, since nothing else constrains the sentence
    closed_penalty: Nats = 2.0  # on the odds of a sentence without a wildcard, if a wildcard fits the transcript better


@dataclass(frozen=True)
class TranscriptRejectionConfig:
    weights: RejectionWeights = RejectionWeights()
    # The margin between two commands moves by several nats with the silence around them, so it is discounted.
    margin_temperature: Temperature = 2.0
    min_extra_letters: PositiveCount = 2  # for more words in the transcript to be an extra word, and not a split one
    contradiction_log_odds: LogOdds = 5.0  # the lowest odds of rejection if the transcript contradicts the hypothesis
