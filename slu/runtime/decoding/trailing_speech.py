"""Speech after the transcript's last word. A transducer may end at a complete sentence, and omit a soft correction."""

from ..audio.vad import FRAME_SAMPLES, VoiceActivityDetector
from ..types import SAMPLE_RATE, Waveform
from .config import TrailingSpeechConfig
from .spelling import split_terms
from .transducer_search import FreeTranscript

ENCODER_FRAME_SAMPLES = SAMPLE_RATE * 80 // 1000


def find_trailing_speech(
    waveform: Waveform, transcript: FreeTranscript, config: TrailingSpeechConfig
) -> Waveform | None:
    """Return the part of `waveform` after the last word of `transcript`, if it has speech."""
    if not (terms := list(split_terms(transcript.text))):
        return None
    end_frame = transcript.get_position(terms[-1].end).frame + config.gap_frames
    tail = waveform[end_frame * ENCODER_FRAME_SAMPLES :]
    frames = tail[: len(tail) - len(tail) % FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    if len(frames) < config.min_frames:
        return None
    probabilities = map(VoiceActivityDetector().compute_speech_probability, frames)
    speech_frame_count = sum(probability >= config.min_speech_probability for probability in probabilities)
    return tail if speech_frame_count >= config.min_speech_frames else None
