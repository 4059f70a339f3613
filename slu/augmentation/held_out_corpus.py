"""Assembly of a small corpus without a train split, for a model that needs no training."""

import math
from collections.abc import Sequence
from pathlib import Path

from slu.augmentation.corpus import Corpus
from slu.augmentation.non_commands import build_unrelated_prompts, derive_non_commands, remove_command_matches
from slu.data.clips import Clip, ClipKind, Split, filter_commands, group_clips
from slu.data.sources import DataSources
from slu.tts.prompts import build_held_out_prompts
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_test_voice

# For each split. With their hard negatives and five other kinds of non-command, that is at most 80 clips.
MAX_COMMANDS, COMMANDS_PER_NON_COMMAND = 48, 12
PIPER_BATCH_CHARACTERS = 1300  # about half of one split, so that two cores share it


def build_held_out_corpus(
    sources: DataSources,
    recordings: Sequence[Clip],
    splits: Sequence[Split],
    voice_names: Sequence[str],
    language: str,
    cache_directory: Path,
    max_clips: int | None,
) -> Corpus:
    """Combine `recordings`, which already have splits, with generated non-commands for each of `splits`.

    A split without recorded commands gets synthesized ones, at most `max_clips`.
    """
    command_count = min(max_clips or MAX_COMMANDS, MAX_COMMANDS)
    count_per_kind = math.ceil(command_count / COMMANDS_PER_NON_COMMAND)
    voice, unavailable_voice = load_test_voice(voice_names, language)
    recorded_splits = {clip.split for clip in filter_commands(recordings)}
    prompts: list[TtsPrompt] = []
    for split in splits:
        if sources.grammar:
            prompts += [
                prompt
                for prompt in build_held_out_prompts(sources.grammar, voice, split, command_count)
                if prompt.kind is not ClipKind.COMMAND or split not in recorded_splits
            ]
        if split is not Split.VALID:
            prompts += build_unrelated_prompts(voice, split, count_per_kind)

    clips = list(recordings)
    unrelated_clips: list[Clip] = []
    for clip in synthesize_prompts(prompts, cache_directory, "Speaking test sentences", PIPER_BATCH_CHARACTERS):
        (unrelated_clips if clip.kind in (ClipKind.WORD, ClipKind.SENTENCE) else clips).append(clip)
    unrelated_clips = remove_command_matches(unrelated_clips, {clip.text for clip in filter_commands(clips)})
    derived_groups = group_clips(derive_non_commands(clips), lambda clip: (clip.split, clip.kind))
    derived_clips = [clip for group in derived_groups.values() for clip in group[:count_per_kind]]
    return Corpus(sources, [*clips, *unrelated_clips, *derived_clips], unavailable_voice)
