"""Commands embedded in other speech, as negative examples for a classifier.

Without them, a classifier would accept any sentence that contains a command.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from slu.augmentation.scramble import embed_in_speech
from slu.data.clips import Clip, ClipKind, Split, filter_commands, filter_split, group_clips
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.types import Seconds, Waveform

EMBEDDED_CLIP_COUNT = 6000
MAX_COMMAND_SECONDS: Seconds = 2.0  # A longer command does not occur in conversation by chance.
SAME_SPEAKER_PROBABILITY = 0.5
UNREVERSED_PROBABILITY = 0.5  # for a context clip of the same speaker and another intent


def generate_embedded_keywords(clips: Sequence[Clip]) -> Iterator[Clip]:
    """Yield training clips that embed a short command in other speech, both from the train split of `clips`."""
    training_clips = sorted(filter_split(clips, Split.TRAIN), key=lambda clip: clip.digest)
    short_commands = [clip for clip in filter_commands(training_clips) if clip.seconds <= MAX_COMMAND_SECONDS]
    unrelated_clips = [clip for clip in training_clips if clip.kind in (ClipKind.WORD, ClipKind.SENTENCE)]
    if not short_commands or not unrelated_clips:
        return
    commands_by_speaker = group_clips(short_commands, lambda clip: clip.speaker)
    for index in range(EMBEDDED_CLIP_COUNT):
        repetition, command_index = divmod(index, len(short_commands))
        command = short_commands[command_index]
        rng = create_rng("buried", command.digest, repetition)
        prefix = _sample_context(command, commands_by_speaker[command.speaker], unrelated_clips, rng)
        suffix = _sample_context(command, commands_by_speaker[command.speaker], unrelated_clips, rng)
        digest = compute_digest(command.digest, prefix.digest, suffix.digest, repetition)
        yield Clip(
            name=f"{command.name}, buried",
            digest=digest,
            seconds=2 * command.seconds,  # an estimate
            read=partial(_render_embedded_keyword, command, prefix, suffix, digest),
            kind=ClipKind.EMBEDDED_KEYWORD,
            split=Split.TRAIN,
            is_synthetic=command.is_synthetic,
        )


def _sample_context(
    command: Clip, speaker_commands: Sequence[Clip], unrelated_clips: Sequence[Clip], rng: np.random.Generator
) -> Clip:
    """Return one of `unrelated_clips` or of `speaker_commands`. Time-reversed, the latter simulates arbitrary words."""
    candidate = speaker_commands[int(rng.integers(len(speaker_commands)))]
    if rng.random() >= SAME_SPEAKER_PROBABILITY:
        return unrelated_clips[int(rng.integers(len(unrelated_clips)))]
    if candidate.intent != command.intent and rng.random() < UNREVERSED_PROBABILITY:
        return candidate
    return replace(candidate, digest=compute_digest(candidate.digest, "backwards"), read=lambda: candidate.read()[::-1])


def _render_embedded_keyword(command: Clip, prefix: Clip, suffix: Clip, digest: str) -> Waveform:
    return embed_in_speech(command.read(), prefix.read(), suffix.read(), create_rng(digest))
