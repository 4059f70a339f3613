"""Acoustic scenes for testing: an interfering talker, reverberation, and long padding with noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from slu.augmentation.effects import apply_reverb
from slu.augmentation.mixing import mix_at_snr, sample_excerpt
from slu.augmentation.noise import NoiseBank, read_noise_recordings
from slu.augmentation.rooms import simulate_room_response
from slu.data.clips import Clip, ClipKind, Split
from slu.data.manifests import list_non_commands
from slu.runtime.audio.files import AUDIO_SUFFIXES, read_audio_bytes
from slu.runtime.audio.io import MAX_SECONDS, decode_audio
from slu.runtime.errors import AudioError, raise_problems
from slu.runtime.types import SAMPLE_RATE, Decibels, Waveform

TALKER_SNRS = (15, 5)
PADDED_SECONDS = 8
PADDING_SNR: Decibels = 10
SIMULATED_ROOM_COUNT = 16


@dataclass(frozen=True)
class Scene:
    """A named test condition. `apply` transforms clean speech into that condition."""

    name: str
    apply: Callable[[Waveform, np.random.Generator], Waveform]


def build_scenes(
    background_speech: Sequence[Waveform], impulse_responses: Sequence[Waveform], noise: NoiseBank
) -> list[Scene]:
    """Return all scenes, omitting those with an interfering talker if `background_speech` is empty."""
    talker_scenes = [
        Scene(f"talker {snr} dB down", partial(_add_talker, background_speech, snr))
        for snr in TALKER_SNRS
        if background_speech
    ]
    return [
        *talker_scenes,
        Scene("room", partial(_add_reverb, impulse_responses)),
        Scene(f"{PADDED_SECONDS} s of noise", partial(_pad_with_noise, noise)),
    ]


def load_background_speech(source: Path | None, non_commands: Sequence[Clip]) -> list[Waveform]:
    """Return background speech: the recordings at `source`, or if it is None the sentences among `non_commands`."""
    if source is None:
        return [clip.read() for clip in non_commands if clip.kind is ClipKind.SENTENCE]
    problems: list[str] = []
    waveforms = read_noise_recordings(list_audio_paths(source, problems), problems)
    raise_problems(source, problems)
    return waveforms


def load_impulse_responses(source: Path | None) -> list[Waveform]:
    """Return the impulse responses at `source`, or simulated ones if it is None."""
    if source is None:
        return [simulate_room_response("room", index) for index in range(SIMULATED_ROOM_COUNT)]
    problems: list[str] = []
    impulse_responses = []
    for path in list_audio_paths(source, problems):
        try:
            impulse_response = decode_audio(read_audio_bytes(path))
        except AudioError as error:
            problems.append(f"{path}: {error}")
            continue
        if not impulse_response.any():
            problems.append(f"{path}: the impulse response is silent")
        impulse_responses.append(impulse_response)
    raise_problems(source, problems)
    return impulse_responses


def list_audio_paths(source: Path, problems: list[str]) -> list[Path]:
    """Return the audio files of `source`, which is an audio file, a directory or a manifest."""
    if source.suffix.lower() in AUDIO_SUFFIXES:
        return [source]
    paths = [entry.path for entry in list_non_commands(source, problems)]
    if not paths:
        problems.append("there are no recordings in it")
    return paths


def _add_talker(
    background_speech: Sequence[Waveform], snr: Decibels, speech: Waveform, rng: np.random.Generator
) -> Waveform:
    interference = background_speech[int(rng.integers(len(background_speech)))]
    return mix_at_snr(speech, sample_excerpt(interference, len(speech), rng), snr)


def _add_reverb(impulse_responses: Sequence[Waveform], speech: Waveform, rng: np.random.Generator) -> Waveform:
    impulse_response = impulse_responses[int(rng.integers(len(impulse_responses)))]
    return apply_reverb(speech, impulse_response)[: int(MAX_SECONDS * SAMPLE_RATE)]


def _pad_with_noise(noise: NoiseBank, speech: Waveform, rng: np.random.Generator) -> Waveform:
    """Center `speech` in at least `PADDED_SECONDS` of test noise from a random environment."""
    sample_count = max(len(speech), PADDED_SECONDS * SAMPLE_RATE)
    environment = noise.environments[rng.integers(len(noise.environments))]
    excerpt = sample_excerpt(noise.sample_waveform(Split.TEST, environment, rng), sample_count, rng)
    return mix_at_snr(speech, excerpt, PADDING_SNR, speech_offset=(sample_count - len(speech)) // 2)
