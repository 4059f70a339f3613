"""The tuned constants of segmentation and endpointing, which a model's card stores."""

from dataclasses import dataclass
from typing import Annotated

from ..audio.io import MAX_SECONDS
from ..audio.vad import to_frames
from ..schema import LevelRange, Probability, Range

MAX_UTTERANCE_FRAMES = to_frames(MAX_SECONDS)

Frames = Annotated[int, Range(1, MAX_UTTERANCE_FRAMES)]  # of 32 ms


@dataclass(frozen=True)
class EndpointingConfig:
    # Voice activity, with hysteresis.
    speech_onset_probability: Probability = 0.5
    speech_offset_probability: Probability = 0.3

    # Segmentation. The voice's peak is the lowest of its `peak_rank` loudest recent frames, so a click cannot set it.
    foreground_range_db: LevelRange = 10.0  # speech further below the peak is background
    onset_range_db: LevelRange = 7.0  # the voice starts at its first frame this close to the peak
    peak_window_frames: Frames = to_frames(3.0)  # speakers get quieter as they continue
    peak_rank: Frames = 3
    pause_frames: Frames = to_frames(0.26)
    pause_in_background_frames: Frames = to_frames(0.6)  # longer, since faint speech may be the voice's last syllables
    # Fainter speech is background only if it is on both sides of the voice. Otherwise it may be the same speaker's
    # negation or correction, and is decoded with the voice unless it lasts longer than these.
    max_leading_speech_frames: Frames = to_frames(6.0)
    max_trailing_speech_frames: Frames = to_frames(2.5)
    min_speech_frames: Frames = to_frames(0.16)
    pre_roll_frames: Frames = to_frames(0.6)  # a soft onset passes for background

    # If this is under `pause_frames`, a slow recognizer starts after this much silence, while the pause is confirmed.
    early_decode_frames: Frames = to_frames(0.26)

    # The timeout after a pause, by parse state. A complete sentence has none.
    endpoint_timeout_frames: Frames = to_frames(2.5)  # after part of a sentence, or a possible lead-in
    extendable_timeout_frames: Frames = to_frames(1.1)
    out_of_grammar_timeout_frames: Frames = to_frames(1.5)
    max_retry_frames: Frames = to_frames(12.0)  # out-of-grammar speech up to this length is decoded again at its end

    # A lead-in is a short phrase, such as "please don't", that must be decoded together with what follows it.
    max_lead_in_frames: Frames = to_frames(1.5)
    max_lead_in_confidence_ratio: Probability = 0.8  # of the threshold; above it, the phrase is a failed command

    # For a recognizer without a grammar: the loud frames of the shortest syllable and of the longest word.
    min_syllable_frames: Frames = to_frames(0.1)
    max_word_frames: Frames = to_frames(0.45)

    @property
    def decodes_early(self) -> bool:
        return self.early_decode_frames < self.pause_frames
