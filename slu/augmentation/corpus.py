"""Assembly of a corpus from recordings, synthesized sentences and generated non-commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from slu.augmentation.embedded_keywords import generate_embedded_keywords
from slu.augmentation.non_commands import derive_non_commands, remove_command_matches, synthesize_unrelated_speech
from slu.data.clips import Clip, ClipKind, Split, filter_commands, filter_split
from slu.data.labels import remove_slots
from slu.data.sources import DataSources
from slu.grammar.text import split_words
from slu.runtime.artifact.card import UNNAMED_SPEAKER
from slu.runtime.errors import raise_problems
from slu.runtime.hashing import compute_digest
from slu.tts.prompts import build_command_prompts
from slu.tts.synthesis import synthesize_prompts
from slu.tts.voices import VoiceSet

SMALL_RUN_CLIP_THRESHOLD = 500  # A `max_clips` below this also reduces the non-commands.
SMALL_RUN_HELD_OUT_STRIDE = 3


@dataclass(frozen=True)
class Corpus:
    """Commands and non-commands, each assigned to a split. eSpeak NG spoke in place of any `unavailable_voice`."""

    sources: DataSources
    clips: Sequence[Clip]
    unavailable_voice: str | None = None

    def get_commands(self, split: Split) -> list[Clip]:
        return filter_commands(filter_split(self.clips, split))

    def get_non_commands(self, split: Split) -> list[Clip]:
        return [clip for clip in filter_split(self.clips, split) if clip.intent is None]

    def get_recordings(self) -> list[Clip]:
        """Return the clips that the user supplied, as opposed to the generated ones."""
        recording_digests = {clip.digest for clip in self.sources.recordings}
        return [clip for clip in self.clips if clip.digest in recording_digests]

    def get_fitted_speakers(self) -> set[str]:
        """Return the `hash_speaker` keys of the speakers whose recorded commands train or select the weights."""
        return {
            hash_speaker(clip)
            for clip in filter_commands(self.get_recordings())
            if clip.split in (Split.TRAIN, Split.TUNE)
        }

    def require_splits(self, *splits: Split) -> None:
        """Raise `UserError` if any of `splits` has no commands."""
        problems = [
            f"too few clips to assign any to the {split} split" for split in splits if not self.get_commands(split)
        ]
        raise_problems(self.sources.name, problems)

    def to_classifier_corpus(self) -> Corpus:
        """Return a copy with intent-only labels, and with embedded keywords as additional non-commands."""
        return replace(self, clips=[*remove_slots(self.clips), *generate_embedded_keywords(self.clips)])


def hash_speaker(clip: Clip) -> str:
    """Return a digest of the speaker's name, ignoring case and punctuation. Model cards are shared, so omit names."""
    return compute_digest("speaker", split_words(clip.speaker) or clip.speaker) if clip.speaker else UNNAMED_SPEAKER


def build_corpus(
    sources: DataSources,
    recordings: Sequence[Clip],
    voice_set: VoiceSet,
    cache_directory: Path,
    max_clips: int | None = None,
) -> Corpus:
    """Combine `recordings`, which already have splits, with synthesized commands and generated non-commands.

    `max_clips` approximately limits the synthesized commands. They enter the valid or test split only if that split
    has no recorded commands.
    """
    clips = list(recordings)
    recorded_splits = {clip.split for clip in filter_commands(clips)}
    if sources.grammar:
        needs_test_clips = Split.TEST not in recorded_splits
        prompts = build_command_prompts(
            sources.grammar,
            voice_set,
            max_clips,
            needs_test_clips,
            include_mispronunciations=not sources.recording_only_intents,
        )
        for clip in synthesize_prompts(prompts, cache_directory, "Speaking commands"):
            clips.append(replace(clip, split=Split.TRAIN) if clip.split in recorded_splits - {Split.TUNE} else clip)

    command_texts = {*sources.recording_only_intents, *(clip.text for clip in filter_commands(clips))}
    is_small_run = max_clips is not None and max_clips < SMALL_RUN_CLIP_THRESHOLD
    unrelated_clips = synthesize_unrelated_speech(voice_set, cache_directory, is_small_run)
    unrelated_clips = remove_command_matches(unrelated_clips, command_texts)
    derived_clips = list(derive_non_commands(clips))
    if is_small_run:
        derived_clips = _subsample_held_out_clips(derived_clips)
    return Corpus(sources, [*clips, *unrelated_clips, *derived_clips])


def _subsample_held_out_clips(clips: Sequence[Clip]) -> list[Clip]:
    """Keep a third of the held-out scrambled and noise clips. Scoring all would take half of a small run's time."""
    return [
        clip
        for index, clip in enumerate(clips)
        if clip.split is Split.TRAIN or clip.kind is ClipKind.SILENCE or index % SMALL_RUN_HELD_OUT_STRIDE == 0
    ]
