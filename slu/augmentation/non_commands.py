"""Generated negative examples: unrelated speech, scrambled commands, noise and silence."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from hassil import sample_expression

from slu.augmentation.scramble import scramble_speech
from slu.data.clips import Clip, ClipKind, Split, filter_commands, filter_split
from slu.grammar.hard_negatives import load_common_words
from slu.grammar.loading import RESOURCE_DIRECTORY
from slu.grammar.optional_words import OPTIONAL_WORDS
from slu.grammar.pronunciation import phonemize_word
from slu.grammar.templates import parse_template
from slu.grammar.text import normalize_name, split_words
from slu.runtime.audio.io import MAX_SECONDS
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.types import SAMPLE_RATE, Seconds, Waveform
from slu.tts.prompts import insert_filler
from slu.tts.synthesis import TtsPrompt, create_prompt, synthesize_prompts
from slu.tts.voices import Voice, VoiceSet

PIPER_SENTENCE_COUNT = 150
ESPEAK_SENTENCE_COUNT = 600
ESPEAK_WORD_REPETITIONS = 3
SMALL_RUN_PROMPT_STRIDE = 16
# Texts are hashed into buckets. Two buckets are held out, and the others are for training.
TEXT_BUCKET_COUNT = 14
HELD_OUT_BUCKETS = {0: Split.TUNE, 1: Split.TEST}
MAX_SHORT_SENTENCE_WORDS = 4

SCRAMBLED_CLIP_COUNTS = {Split.TRAIN: 8000, Split.TUNE: 200, Split.TEST: 100}
NOISE_CLIPS_PER_SPLIT = 100
SILENT_TEST_CLIP_COUNT = 10
SILENCE_AMPLITUDE_STEP = 1e-4  # between the noise floors of successive silent clips


def synthesize_unrelated_speech(voice_set: VoiceSet, cache_directory: Path, is_small_run: bool) -> list[Clip]:
    """Synthesize common words and sentences. The prompts do not depend on the commands, so they are cached once."""
    rng = create_rng("unrelated speech")
    expansions = _expand_unrelated_sentences()

    def sample_sentences(sentence_count: int) -> list[str]:
        return [str(rng.choice(texts)) for texts in islice(cycle(expansions), sentence_count)]

    stride = SMALL_RUN_PROMPT_STRIDE if is_small_run else 1
    prompts: list[TtsPrompt] = []
    for voices, kind, texts in (
        (voice_set.piper, ClipKind.WORD, load_common_words()),
        (voice_set.piper, ClipKind.SENTENCE, sample_sentences(PIPER_SENTENCE_COUNT)),
        ((voice_set.espeak,), ClipKind.WORD, load_common_words() * ESPEAK_WORD_REPETITIONS),
        ((voice_set.espeak,), ClipKind.SENTENCE, sample_sentences(ESPEAK_SENTENCE_COUNT)),
    ):
        for text, voice in zip(texts[::stride], cycle(voices)):
            # The split depends on the text alone, so a held-out text is held out in every voice.
            split = HELD_OUT_BUCKETS.get(int(compute_digest(text), 16) % TEXT_BUCKET_COUNT, Split.TRAIN)
            transcript = " ".join(insert_filler(text.split(), OPTIONAL_WORDS["en"], rng))
            prompts.append(create_prompt(text, transcript, voice, kind, split, rng))
    return synthesize_prompts(prompts, cache_directory, "Speaking non-commands")


def build_unrelated_prompts(voice: Voice, split: Split, count_per_kind: int) -> list[TtsPrompt]:
    """Return a few common words and sentences, for a model that was trained on none of them."""
    sentences = [texts[0] for texts in _expand_unrelated_sentences()]
    prompts = []
    for kind, texts in ((ClipKind.WORD, load_common_words()), (ClipKind.SENTENCE, sentences)):
        for text in sorted(texts, key=lambda text: compute_digest(split, text))[:count_per_kind]:
            prompts.append(create_prompt(text, text, voice, kind, split, create_rng(split, text)))
    return prompts


def remove_command_matches(clips: Sequence[Clip], command_texts: Iterable[str]) -> list[Clip]:
    """Drop the clips that contain one of `command_texts` or consist of one of their words, compared as phonemes."""
    command_pronunciations = {_phonemize_text(text) for text in command_texts}
    command_words = {word for pronunciation in command_pronunciations for word in pronunciation}

    def matches_command(clip: Clip) -> bool:
        text_words, transcript_words = _phonemize_text(clip.text), _phonemize_text(clip.transcript or "")
        if len(text_words) == 1 and text_words[0] in command_words:
            return True
        # A one-word command inside a long sentence is not a command, and the model must learn that.
        min_ngram_length = 2 if len(text_words) > MAX_SHORT_SENTENCE_WORDS else 1
        return any(
            transcript_words[start:end] in command_pronunciations
            for start in range(len(transcript_words))
            for end in range(start + min_ngram_length, len(transcript_words) + 1)
        )

    return [clip for clip in clips if not matches_command(clip)]


def derive_non_commands(clips: Sequence[Clip]) -> Iterator[Clip]:
    """Yield scrambled commands and non-speech clips for each split in `SCRAMBLED_CLIP_COUNTS` that has commands."""
    for split, clip_count in SCRAMBLED_CLIP_COUNTS.items():
        if commands := sorted(filter_commands(filter_split(clips, split)), key=lambda clip: clip.digest):
            yield from _generate_scrambled_clips(commands, clip_count)
            yield from _generate_non_speech_clips(split, float(np.median([clip.seconds for clip in commands])))


def _expand_unrelated_sentences() -> list[list[str]]:
    """Return the sentences of each built-in template."""
    templates = (RESOURCE_DIRECTORY / "sentences.txt").read_text().splitlines()
    return [[normalize_name(text) for text in sample_expression(parse_template(template))] for template in templates]


def _phonemize_text(text: str) -> tuple[tuple[str, ...], ...]:
    """Return the English phonemes of each word of `text`."""
    return tuple(phonemize_word(word, "en-us") for word in split_words(text))


def _generate_scrambled_clips(commands: Sequence[Clip], clip_count: int) -> Iterator[Clip]:
    """Pair each command with its successors in digest order, so that adding a command changes few pairs."""
    for index in range(clip_count):
        repetition, command_index = divmod(index, len(commands))
        source = commands[command_index]
        successor = commands[(command_index + repetition + 1) % len(commands)]
        partner = successor if successor.intent != source.intent else None
        digest = compute_digest(source.digest, partner and partner.digest, repetition)
        yield Clip(
            name=f"{source.name}, scrambled",
            digest=digest,
            seconds=source.seconds,
            read=partial(_render_scrambled_clip, source, partner, digest),
            kind=ClipKind.SCRAMBLED,
            split=source.split,
            is_synthetic=source.is_synthetic,
        )


def _generate_non_speech_clips(split: Split, median_command_seconds: Seconds) -> Iterator[Clip]:
    """Yield noise clips, and for the test split silent ones. Every second clip is about as long as a command.

    A noise clip's own samples are zeros: the noise is added when it is mixed.
    """
    rng = create_rng("derived", split)
    silent_clip_count = SILENT_TEST_CLIP_COUNT if split is Split.TEST else 0
    for kind, clip_count in ((ClipKind.NOISE, NOISE_CLIPS_PER_SPLIT), (ClipKind.SILENCE, silent_clip_count)):
        for index in range(clip_count):
            if index % 2:
                seconds = min(rng.uniform(0.7, 1.3) * math.ceil(median_command_seconds), MAX_SECONDS)
            else:
                seconds = rng.uniform(0.3, 4)
            amplitude = index * SILENCE_AMPLITUDE_STEP if kind is ClipKind.SILENCE else 0.0
            yield Clip(
                name=f"{kind} {index}",
                digest=compute_digest(kind, split, seconds),
                seconds=seconds,
                read=partial(_generate_noise_floor, seconds, amplitude),
                kind=kind,
                split=split,
                transcript="",
            )


def _render_scrambled_clip(source: Clip, partner: Clip | None, digest: str) -> Waveform:
    waveform = scramble_speech(source.read(), partner.read() if partner else None, create_rng(digest))
    return waveform[: int(MAX_SECONDS * SAMPLE_RATE)]


def _generate_noise_floor(seconds: Seconds, amplitude: float) -> Waveform:
    """Return white noise with the standard deviation `amplitude`."""
    return create_rng(seconds).standard_normal(int(seconds * SAMPLE_RATE), np.float32) * np.float32(amplitude)
