"""Corruption of commands into negative examples that have the same speakers and microphones."""

from collections.abc import Sequence

import numpy as np

from slu.augmentation.mixing import scale_to_snr
from slu.runtime.audio.silence import trim_silence
from slu.runtime.types import SAMPLE_RATE, Decibels, Seconds, Waveform

CROSSFADE_SAMPLES = SAMPLE_RATE // 100
MAX_WORD_SAMPLES = int(0.9 * SAMPLE_RATE)
MAX_CONTEXT_SAMPLES = int(1.5 * SAMPLE_RATE)
SHUFFLE_SEGMENT_SECONDS: Seconds = 0.14  # shorter than a syllable
TRIM_BELOW_PEAK: Decibels = 25.0
TRIM_MARGIN_FRAMES = 3

# Cumulative probabilities of the scrambling methods. Babble has the remainder.
SPLICE_THRESHOLD, REVERSE_THRESHOLD, SHUFFLE_THRESHOLD = 0.4, 0.65, 0.88


def scramble_speech(waveform: Waveform, partner: Waveform | None, rng: np.random.Generator) -> Waveform:
    """Corrupt `waveform` by one random method: splicing with `partner`, reversal, shuffling or babble.

    `partner`, if given, is an utterance of another intent. Where splicing is not possible, reversal replaces it.
    """
    speech = _trim_tightly(waveform)
    method_draw = rng.random()
    if method_draw < SPLICE_THRESHOLD and partner is not None:
        partner_speech = _trim_tightly(partner)
        # Splice single words only: the halves of two sentences can form a third valid command.
        if max(len(speech), len(partner_speech)) < MAX_WORD_SAMPLES:
            cut_fraction = rng.uniform(0.35, 0.6)
            head = speech[: int(cut_fraction * len(speech))]
            tail = partner_speech[int(cut_fraction * len(partner_speech)) :]
            return _concatenate_with_crossfade([head, tail])
    if method_draw < REVERSE_THRESHOLD:
        return waveform[::-1].copy()
    if method_draw < SHUFFLE_THRESHOLD:
        return _shuffle_segments(speech, rng)
    return _generate_babble(speech, rng)


def embed_in_speech(command: Waveform, prefix: Waveform, suffix: Waveform, rng: np.random.Generator) -> Waveform:
    """Return all of `command`, directly preceded by `prefix`, followed by `suffix`, or both, at a similar level."""
    speech = _trim_tightly(command)
    head = scale_to_snr(_trim_tightly(prefix), speech, rng.uniform(-3, 3))[-MAX_CONTEXT_SAMPLES:]
    tail = scale_to_snr(_trim_tightly(suffix), speech, rng.uniform(-3, 3))[:MAX_CONTEXT_SAMPLES]
    # A prefix alone has double weight, since a negation such as "don't" precedes the command.
    layouts = ([head, speech], [head, speech], [speech, tail], [head, speech, tail])
    return _concatenate_with_crossfade(layouts[rng.integers(len(layouts))])


def _trim_tightly(waveform: Waveform) -> Waveform:
    return trim_silence(waveform, TRIM_BELOW_PEAK, TRIM_MARGIN_FRAMES)


def _shuffle_segments(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Cut `waveform` into at least 3 short segments and permute them, such that the first one does not stay first."""
    segments = np.array_split(waveform, max(3, round(len(waveform) / SAMPLE_RATE / SHUFFLE_SEGMENT_SECONDS)))
    order = rng.permutation(len(segments))
    if order[0] == 0:
        order = order[::-1]
    return _concatenate_with_crossfade([segments[index] for index in order])


def _generate_babble(speech: Waveform, rng: np.random.Generator) -> Waveform:
    """Concatenate 3 to 8 shuffled copies of `speech`, each reversed at random and cut to at most 1 s."""
    segments = []
    for _ in range(rng.integers(3, 9)):
        shuffled = _shuffle_segments(speech, rng)
        direction = rng.choice([-1, 1])
        segments.append(shuffled[::direction][:SAMPLE_RATE])
    return _concatenate_with_crossfade(segments)


def _concatenate_with_crossfade(segments: Sequence[Waveform]) -> Waveform:
    """Join `segments` with linear crossfades, so that a model cannot detect the cuts by their clicks."""
    result = segments[0]
    for segment in segments[1:]:
        overlap_samples = min(CROSSFADE_SAMPLES, len(result), len(segment))
        overlap_start = len(result) - overlap_samples
        fade_in = np.linspace(0, 1, overlap_samples, dtype=np.float32)
        crossfade = result[overlap_start:] * fade_in[::-1] + segment[:overlap_samples] * fade_in
        result = np.concatenate([result[:overlap_start], crossfade, segment[overlap_samples:]])
    return result
