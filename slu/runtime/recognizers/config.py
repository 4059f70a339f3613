"""The part of a model's card that names its recognizer, in `type`, and holds that recognizer's constants.

`min_threshold` is the lowest threshold that calibration on real speech may choose.
"""

from dataclasses import dataclass
from typing import Literal

from ..confidence import Calibration
from ..decoding.config import (
    ContrastConfig,
    FusionConfig,
    RejectionConfig,
    SearchConfig,
    TrailingSpeechConfig,
    TranscriptRejectionConfig,
    TransducerSearchConfig,
    WildcardConfig,
)
from ..schema import Nats, Probability


@dataclass(frozen=True)
class SecondOpinionConfig:
    """The second network runs if the best intent's probability is strictly between these.

    Running it outside this range changed few answers on validation speech.
    """

    min_probability: Probability = 0.2
    max_probability: Probability = 0.92


@dataclass(frozen=True)
class ClassifierConfig:
    type: Literal["classifier"] = "classifier"
    min_threshold: Probability = 0.85  # It has no rejection model to guard it.
    second_opinion: SecondOpinionConfig | None = None

    def describe(self, intent_count: int) -> str:
        second_opinion = ", and asks the other size of whisper for a second opinion when unsure"
        return f"classifies clips in {intent_count} intent(s){second_opinion if self.second_opinion else ''}"


@dataclass(frozen=True)
class CtcConfig:
    type: Literal["ctc"] = "ctc"
    min_threshold: Probability = 0.75
    search: SearchConfig = SearchConfig()
    fusion: FusionConfig = FusionConfig()
    rejection: RejectionConfig = RejectionConfig()

    def describe(self, intent_count: int) -> str:
        return f"hears whole sentences in {intent_count} intent(s)"


@dataclass(frozen=True)
class TransducerConfig:
    type: Literal["transducer"] = "transducer"
    min_threshold: Probability = 0.75
    search: TransducerSearchConfig = TransducerSearchConfig()
    rejection: TranscriptRejectionConfig = TranscriptRejectionConfig()
    contrast: ContrastConfig = ContrastConfig()
    trailing_speech: TrailingSpeechConfig = TrailingSpeechConfig()
    wildcards: WildcardConfig = WildcardConfig()
    min_wake_word_similarity: Probability = 0.8  # the fraction of letters that its spelling in a transcript shares

    def describe(self, intent_count: int) -> str:
        return f"hears whole sentences in {intent_count} intent(s)"


@dataclass(frozen=True)
class EnsembleConfig:
    """`network_calibration` was fitted on the network alone. A confirmation adds up to `max_score_gain` log-odds."""

    network: CtcConfig
    network_calibration: Calibration
    type: Literal["ensemble"] = "ensemble"
    min_threshold: Probability = 0.75
    transducer: TransducerConfig = TransducerConfig()
    max_score_gain: Nats = 3.0

    def describe(self, intent_count: int) -> str:
        return f"confirms the sentences that the Parakeet transducer hears in {intent_count} intent(s)"


RecognizerConfig = ClassifierConfig | CtcConfig | TransducerConfig | EnsembleConfig
