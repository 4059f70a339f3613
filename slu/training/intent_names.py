"""Detecting whether the recordings of an intent contain its name.

Most non-commands are synthesized. If every command is a recording, a classifier learns to reject synthetic voices. So
the intents' names are synthesized too, and are added as commands if their embeddings match the recordings'. Often they
do not: an intent may be named `cmd_3`, or be spoken in another language.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from slu.augmentation.corpus import Corpus
from slu.data.clips import Clip, ClipKind, Split, filter_commands, group_clips
from slu.grammar.loading import build_grammar
from slu.grammar.text import split_words
from slu.models import whisper
from slu.models.front_end import FrontEnd
from slu.runtime.parallel import parallel_map
from slu.runtime.types import Floats
from slu.storage.cache import CacheSection, get_or_build, read_arrays, write_arrays
from slu.tts.prompts import build_command_prompts
from slu.tts.synthesis import synthesize_prompts
from slu.tts.voices import VoiceSet

RECORDINGS_PER_EMBEDDING, SYNTHETIC_CLIPS_PER_EMBEDDING = 30, 4
MIN_SIMILARITY_QUANTILE = 0.97  # the fraction of unrelated words that a matching name must be closer than
TARGET_COMMAND_COUNT, MIN_PROMPTS_PER_INTENT = 2000, 50


def add_spoken_intent_names(
    corpus: Corpus, front_end: FrontEnd, voice_set: VoiceSet, cache_directory: Path, max_clips: int | None
) -> Corpus:
    """Add synthetic clips of the names that match the recordings.

    For each other intent, remove the most similar non-command word, since the recordings may contain that one.
    """
    recordings = group_clips(corpus.get_commands(Split.TRAIN), lambda clip: str(clip.intent))
    non_commands = group_clips(corpus.get_non_commands(Split.TRAIN), lambda clip: clip.kind)
    clips_by_word = group_clips(non_commands[ClipKind.WORD], lambda clip: clip.text)
    phrases = {
        intent: texts
        for intent, clips in recordings.items()
        if (texts := sorted({" ".join(split_words(clip.text or intent)) for clip in clips} - {""}))
    }
    if not phrases:
        return corpus

    def synthesize_phrases(intent_phrases: Mapping[str, list[str]], prompt_count: int) -> list[Clip]:
        grammar = build_grammar(intent_phrases, voice_set.espeak.language)
        prompts = build_command_prompts(grammar, voice_set, prompt_count, include_test_split=False)
        return synthesize_prompts(prompts, cache_directory, "Speaking intent names")

    embed_clips = partial(_compute_embedding, front_end)
    intent_embeddings = {
        intent: embed_clips(clips[:: len(clips) // RECORDINGS_PER_EMBEDDING + 1])
        for intent, clips in recordings.items()
    }
    scrambled_embedding = embed_clips(non_commands[ClipKind.SCRAMBLED][: 2 * RECORDINGS_PER_EMBEDDING])
    recording_mean = (np.mean(list(intent_embeddings.values()), axis=0) + scrambled_embedding) / 2
    word_digests = [clip.digest for clip in non_commands[ClipKind.WORD]]
    cache_entry = get_or_build(
        CacheSection.WORD_EMBEDDINGS.get_entry_path(cache_directory, front_end.model, word_digests),
        partial(write_arrays, arrays=((embed_clips(clips), 0) for clips in clips_by_word.values())),
    )
    word_embeddings = np.array([read_array() for read_array, _ in read_arrays(cache_entry)])

    def compute_similarity(synthetic_embeddings: Floats, intent: str) -> Floats:
        """Return the cosine similarity to the recordings of `intent`, with each domain centered on its own mean."""
        scale = word_embeddings.std(0)
        synthetic = (synthetic_embeddings - word_embeddings.mean(0)) / scale
        recorded = (intent_embeddings[intent] - recording_mean) / scale
        return np.asarray(synthetic @ recorded / np.linalg.norm(synthetic, axis=-1) / np.linalg.norm(recorded))

    def matches_recordings(name_clips: Sequence[Clip], intent: str) -> bool:
        name_similarity = compute_similarity(embed_clips(name_clips[-SYNTHETIC_CLIPS_PER_EMBEDDING:]), intent)
        return bool((compute_similarity(word_embeddings, intent) < name_similarity).mean() >= MIN_SIMILARITY_QUANTILE)

    probe_clips = group_clips(filter_commands(synthesize_phrases(phrases, 0)), lambda clip: str(clip.intent))
    matched_intents = {intent for intent, clips in probe_clips.items() if matches_recordings(clips, intent)}
    if 2 * len(matched_intents) <= len(recordings):  # A minority of matches may be due to chance.
        matched_intents = set()

    words, unmatched_intents = list(clips_by_word), recordings.keys() - matched_intents
    excluded_words = {words[compute_similarity(word_embeddings, intent).argmax()] for intent in unmatched_intents}
    clips = [clip for clip in corpus.clips if not (clip.kind is ClipKind.WORD and clip.text in excluded_words)]
    if matched_intents:
        missing_count = TARGET_COMMAND_COUNT - sum(map(len, recordings.values()))
        prompt_count = max_clips or max(missing_count, MIN_PROMPTS_PER_INTENT * len(matched_intents))
        name_clips = synthesize_phrases({intent: phrases[intent] for intent in sorted(matched_intents)}, prompt_count)
        clips += [replace(clip, split=Split.TRAIN) for clip in name_clips]
    return replace(corpus, clips=clips)


def _compute_embedding(front_end: FrontEnd, clips: Sequence[Clip]) -> Floats:
    """Return the mean (channels,) of the encoder's last layer, over frames and then over `clips`."""
    clip_means = parallel_map(lambda clip: front_end(clip.read()).mean(0), clips)
    return np.mean(list(clip_means), axis=0)[whisper.get_last_layer_channels(whisper.WHISPER_SIZES[front_end.name])]
