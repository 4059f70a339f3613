"""Waveform augmentation: renders an `ExampleSpec` as a microphone in a home might record it."""

import math
from typing import NamedTuple

import numpy as np

from slu.augmentation import effects
from slu.augmentation.generated_noise import generate_colored_noise
from slu.augmentation.mixing import mix_at_snr, sample_excerpt, scale_to_snr
from slu.augmentation.noise import QUIET, NoiseBank, generate_noise_bank
from slu.augmentation.rooms import generate_diffuse_response, simulate_room_response
from slu.data.clips import Clip, ClipKind, Split
from slu.runtime.audio.silence import trim_silence
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.types import SAMPLE_RATE, Decibels, Seconds, Waveform
from slu.training.examples import ExampleSpec
from slu.training.recipe import AugmentationConfig

CLEAN_SNR: Decibels = 30.0  # the lowest SNR of a clean mixture, and the highest SNR label
MAX_CLEAN_SNR: Decibels = 70
ROOM_TONE_COUNT = 24
SIMULATED_ROOM_COUNT = 60
LONG_PADDING_RATIO = 2  # of the padding's length to the speech's
LONG_SENTENCE_SECONDS: Seconds = 3
MAX_BACKGROUND_SPEECH_SAMPLES = 12 * SAMPLE_RATE
UNKNOWN_ENVIRONMENT = -1


class NoiseCondition(NamedTuple):
    """The noise labels of a mixture: an index into `Augmenter.environments` or -1, and an SNR or NaN, if unknown."""

    environment: int
    snr: Decibels


class Augmenter:
    """`fingerprint` is a digest of everything that determines a mixture, except for its `ExampleSpec`."""

    def __init__(self, noise_bank: NoiseBank, config: AugmentationConfig) -> None:
        self._noise_bank = noise_bank
        self._config = config
        self.environments = sorted([QUIET, *noise_bank.environments])
        self._room_tones = [
            generate_colored_noise(create_rng("coloured", index)).astype(np.float32) for index in range(ROOM_TONE_COUNT)
        ]
        self._unlabeled_noises = list(self._room_tones)
        if not noise_bank.is_generated:
            for recordings in generate_noise_bank().waveforms[Split.TRAIN].values():
                self._unlabeled_noises += recordings
        self.fingerprint = compute_digest(config, noise_bank.fingerprint)

    def __call__(self, spec: ExampleSpec, snr: Decibels | None = None) -> tuple[Waveform, NoiseCondition]:
        """Return the mixture for `spec` and its noise labels. If `snr` is None, the SNR is drawn at random."""
        clip, config, rng = spec.clip, self._config, create_rng(spec.seed)
        speech = self._augment_speech(clip, rng)
        leading_samples, trailing_samples = self._sample_padding(spec, rng)
        sample_count = leading_samples + len(speech) + trailing_samples

        environment: str | None
        clean_probability = config.clean_probability_with_talker if spec.background_clips else config.clean_probability
        if snr is None and clip.kind is not ClipKind.NOISE and rng.random() < clean_probability:
            snr = rng.uniform(CLEAN_SNR, MAX_CLEAN_SNR)
            environment, noise = QUIET, self._room_tones[rng.integers(ROOM_TONE_COUNT)]
        else:
            if snr is None:
                has_long_padding = leading_samples + trailing_samples > LONG_PADDING_RATIO * len(speech)
                snr = self._sample_snr(has_long_padding, rng)
            environment, noise = self._sample_noise(rng)
        mixture = mix_at_snr(speech, _sample_perturbed_excerpt(noise, sample_count, rng), snr, leading_samples)

        if spec.background_clips:
            background_speech = self._build_background_speech(spec, rng)
            background_speech = scale_to_snr(background_speech, speech, rng.uniform(*config.talker_snr_range))
            mixture += _sample_perturbed_excerpt(background_speech, sample_count, rng)

        if rng.random() < (0.7 if clip.is_synthetic else 0.4):
            mixture = effects.apply_equalizer(mixture, rng)
        if rng.random() < 0.05:
            mixture = effects.apply_clipping(mixture, rng)
        if environment == QUIET and rng.random() < 0.25:
            mixture = effects.reduce_bit_depth(mixture, rng)

        environment_index = self.environments.index(environment) if environment else UNKNOWN_ENVIRONMENT
        snr_label = math.nan if clip.kind is ClipKind.NOISE else min(snr, CLEAN_SNR)
        return mixture, NoiseCondition(environment_index, snr_label)

    def _augment_speech(self, clip: Clip, rng: np.random.Generator) -> Waveform:
        speech = clip.read()
        if not clip.is_synthetic and rng.random() < 0.3:
            # Non-commands are tightly trimmed. Unless some recordings are too, the model learns to reject tight trims.
            speech = trim_silence(speech, below_peak=rng.uniform(28, 40), margin=int(rng.integers(4)))
        if rng.random() < 0.7:
            speech = effects.change_speed(speech, rng.uniform(0.87, 1.15))
        if rng.random() < (0.5 if clip.is_synthetic else self._config.reverb_probability):
            speech = self._apply_random_reverb(speech, rng)
        return speech

    def _apply_random_reverb(self, waveform: Waveform, rng: np.random.Generator) -> Waveform:
        if rng.random() < self._config.simulated_room_probability:
            impulse_response = simulate_room_response("training", int(rng.integers(SIMULATED_ROOM_COUNT)))
        else:
            impulse_response = generate_diffuse_response(self._config.reverb_ranges, rng)
        return effects.apply_reverb(waveform, impulse_response)

    def _sample_padding(self, spec: ExampleSpec, rng: np.random.Generator) -> tuple[int, int]:
        """Return the number of samples to add before and after the speech.

        Recordings need less, since they already have some. Long sentences get more, since speakers pause around them.
        """
        clip, config = spec.clip, self._config
        is_long_sentence = (
            clip.kind in (ClipKind.COMMAND, ClipKind.HARD_NEGATIVE) and clip.seconds > LONG_SENTENCE_SECONDS
        )
        if clip.is_synthetic and is_long_sentence:
            max_seconds, pause_probability = 4.0, 0.4
        elif spec.background_clips:
            max_seconds, pause_probability = 2.5, config.pause_probability_with_talker
        else:
            max_seconds, pause_probability = config.max_pause_seconds, config.pause_probability
        if rng.random() >= pause_probability:
            max_seconds = 0.4 if clip.is_synthetic else 0.15
        leading_samples, trailing_samples = rng.integers(int(max_seconds * SAMPLE_RATE), size=2)
        return int(leading_samples), int(trailing_samples)

    def _sample_snr(self, has_long_padding: bool, rng: np.random.Generator) -> Decibels:
        config = self._config
        # A word in many seconds of loud noise is unrecognizable, and would only train the model to be unconfident.
        low_snr_probability = config.low_snr_probability_with_pause if has_long_padding else config.low_snr_probability
        snr_range = config.low_snr_range if rng.random() < low_snr_probability else config.high_snr_range
        return rng.uniform(*snr_range)

    def _sample_noise(self, rng: np.random.Generator) -> tuple[str | None, Waveform]:
        """Return an environment and a recording of it, or sometimes None and unlabeled noise, for generalization."""
        if rng.random() < (0.1 if self._noise_bank.is_generated else 0.25):
            return None, self._unlabeled_noises[rng.integers(len(self._unlabeled_noises))]
        environments = self._noise_bank.environments
        environment = environments[rng.integers(len(environments))]
        return environment, self._noise_bank.sample_waveform(Split.TRAIN, environment, rng)

    def _build_background_speech(self, spec: ExampleSpec, rng: np.random.Generator) -> Waveform:
        """Return `spec.background_clips` joined with pauses, usually reverberated. They are not part of the target."""
        segments = []
        for clip in spec.background_clips:
            utterance = trim_silence(clip.read(), below_peak=30.0, margin=2)
            max_pause_samples = min(len(utterance) // 2, SAMPLE_RATE)
            segments += [utterance, np.zeros(rng.integers(max_pause_samples + 1), np.float32)]
        speech = np.concatenate(segments)[:MAX_BACKGROUND_SPEECH_SAMPLES]
        return self._apply_random_reverb(speech, rng) if rng.random() < 0.6 else speech


def _sample_perturbed_excerpt(waveform: Waveform, sample_count: int, rng: np.random.Generator) -> Waveform:
    """Return a random excerpt of `waveform`, speed-perturbed half of the time to add variety to a few recordings."""
    if rng.random() < 0.5:
        return sample_excerpt(waveform, sample_count, rng)
    speed_factor = rng.uniform(0.7, 1.4)
    excerpt = sample_excerpt(waveform, int(sample_count * speed_factor) + 3, rng)
    return effects.change_speed(excerpt, speed_factor)[:sample_count]
