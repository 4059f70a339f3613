"""Assignment of recordings to splits, such that adding recordings leaves the existing assignments stable.

The split of a speaker, or of a clip without one, is determined by a hash and never by `seed`. If that leaves a split
below its minimum size, a few speakers or clips are reassigned. Those that a previous version assigned never are.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from slu.data.clips import Clip, ClipKind, Split, filter_commands, filter_split, group_clips
from slu.grammar.text import group_similar_names
from slu.runtime.hashing import compute_digest

TRAINING_FRACTIONS = {Split.TRAIN: 0.61, Split.TUNE: 0.09, Split.VALID: 0.15, Split.TEST: 0.15}
CALIBRATION_FRACTIONS = {Split.VALID: 0.75, Split.TUNE: 0.15, Split.TEST: 0.10}
MIN_CLIPS_PER_INTENT = len(TRAINING_FRACTIONS)
# Minimum sizes, relative to a split's target size.
MIN_LARGEST_SPLIT_RATIO = 0.8
MIN_SMALL_SPLIT_RATIO = 0.65
# Rebalancing stops adding to a small split once it has this many speakers, or clips of an intent.
SUFFICIENT_GROUP_COUNT = 3
DIGEST_RANGE = 2**64

SplitFractions = Mapping[Split, float]
SplitAssignments = Mapping[str, Split]  # keyed by clip digest


def check_overlaps(clips: Sequence[Clip], problems: list[str]) -> list[Clip]:
    """Report leakage between splits and conflicting labels in `problems`, and return `clips` without duplicates.

    A person's label for a clip overrides a model's.
    """
    unique_clips = []
    for same_clips in group_clips(clips, lambda clip: clip.digest).values():
        first, *duplicates = _filter_reviewed(same_clips) or same_clips[-1:]
        unique_clips.append(first)
        for other in duplicates:
            if other.command != first.command:
                problems.append(
                    f"one clip has two intents: {first.name} ({first.command}), {other.name} ({other.command})"
                )
            elif other.split != first.split:
                problems.append(
                    f"one clip is in two splits: {first.name} ({first.split}), {other.name} ({other.split})"
                )
    for speaker, speaker_clips in group_clips(filter_commands(clips), lambda clip: clip.speaker).items():
        splits = sorted({clip.split for clip in speaker_clips if clip.split})
        if speaker and len(splits) > 1:
            problems.append(
                f"the speaker {speaker!r} is in {' and '.join(splits)}; give them one split, or drop the split column"
            )
    for column in ("intent", "speaker"):
        for names in group_similar_names(getattr(clip, column) or "" for clip in unique_clips):
            problems.append(f"the {column}s {' and '.join(map(repr, names))} differ only in case or punctuation")
    return unique_clips


def check_intents(clips: Sequence[Clip], problems: list[str]) -> None:
    """Report in `problems` each intent that cannot be trained from `clips` alone."""
    for intent, all_clips in group_clips(filter_commands(clips), lambda clip: clip.intent).items():
        has_splits, intent_clips = all_clips[0].split is not None, _filter_reviewed(all_clips)
        if not has_splits and len(intent_clips) < MIN_CLIPS_PER_INTENT:
            problems.append(
                f"the intent {intent!r} has {len(intent_clips)} clip(s), too few to split; "
                f"it needs {MIN_CLIPS_PER_INTENT}{' that a person has reviewed' * (intent_clips != all_clips)}"
            )
        elif has_splits and not filter_split(intent_clips, Split.TRAIN):
            problems.append(f"the intent {intent!r} has no clip in the train split")


def assign_splits(clips: Sequence[Clip], fractions: SplitFractions, previous: SplitAssignments) -> list[Clip]:
    """Return `clips` with a split each, commands first.

    Splits that the user gave are kept. The other splits in `fractions` are drawn from the first given split, or from
    all clips if none is given. `previous` holds the assignments of a previous model version, which take precedence
    over the hash. A clip with only a model's label goes to the train split, whatever `fractions` and `previous` say.
    """
    model_labeled_clips = [replace(clip, split=Split.TRAIN) for clip in clips if clip.is_model_labeled]
    clips = _filter_reviewed(clips)
    commands = filter_commands(clips)
    given_splits = [split for split in Split if filter_split(commands, split)]
    source_split = given_splits[0] if given_splits else None
    target_fractions = {split: fraction for split, fraction in fractions.items() if split not in given_splits}
    if source_split:
        source_fraction = fractions.get(source_split, TRAINING_FRACTIONS[source_split])
        target_fractions = {source_split: source_fraction} | target_fractions
    previous = {digest: split for digest, split in previous.items() if split in target_fractions}
    unassigned = [clip for clip in commands if clip.split is source_split]
    commands = _apply_assignments(commands, _assign_by_speaker(unassigned, target_fractions, previous))

    # A non-command follows its speaker's commands, provided that the speakers cover every target split.
    speaker_splits = {clip.speaker: clip.split for clip in commands if clip.speaker}
    non_commands = [clip for clip in clips if clip.kind is not ClipKind.COMMAND]
    unassigned = [clip for clip in non_commands if clip.split in (None, source_split)]
    assignments = _assign_stratified(unassigned, target_fractions, previous)
    if len(set(speaker_splits.values())) >= len(target_fractions):
        assignments |= {clip.digest: split for clip in unassigned if (split := speaker_splits.get(clip.speaker or ""))}
        assignments |= previous
    return commands + model_labeled_clips + _apply_assignments(non_commands, assignments)


def group_digests_by_split(clips: Sequence[Clip]) -> dict[str, list[str]]:
    """Return the sorted clip digests of each split, in the form that a model card stores."""
    return {str(split): sorted(clip.digest for clip in filter_split(clips, split)) for split in Split}


def map_digests_to_splits(digests_by_split: Mapping[str, Sequence[str]]) -> dict[str, Split]:
    """Invert the result of `group_digests_by_split`."""
    return {digest: split for split in Split for digest in digests_by_split.get(split, ())}


def pin_training_clips(clips: Sequence[Clip], training_digests: Collection[str]) -> list[Clip]:
    """Move the clips that a base model was trained on, given by `training_digests`, to the train split.

    The other clips of their speakers move too, except for speakers who already span several splits.
    """
    single_split_speakers = {
        speaker
        for speaker, speaker_clips in group_clips(clips, lambda clip: clip.speaker).items()
        if speaker and len({clip.split for clip in speaker_clips}) == 1
    }
    pinned_speakers = single_split_speakers & {clip.speaker for clip in clips if clip.digest in training_digests}
    return [
        replace(clip, split=Split.TRAIN) if clip.digest in training_digests or clip.speaker in pinned_speakers else clip
        for clip in clips
    ]


def limit_clips(clips: Sequence[Clip], max_clips: int | None) -> list[Clip]:
    """Return a stratified sample of about `max_clips` clips, with at least one of each intent left in each split."""
    if max_clips is None or len(clips) <= max_clips:
        return list(clips)
    sample = []
    for group in group_clips(clips, lambda clip: (clip.split, clip.intent)).values():
        sample_size = max(1, round(len(group) * max_clips / len(clips)))
        sample += sorted(group, key=lambda clip: _compute_shuffle_key(clip.digest))[:sample_size]
    return sample


def _filter_reviewed(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for clip in clips if not clip.is_model_labeled]


def _apply_assignments(clips: Sequence[Clip], assignments: SplitAssignments) -> list[Clip]:
    return [replace(clip, split=assignments.get(clip.digest, clip.split)) for clip in clips]


def _assign_by_speaker(
    clips: Sequence[Clip], fractions: SplitFractions, previous: SplitAssignments
) -> dict[str, Split]:
    """Assign whole speakers if that leaves every intent in the first split of `fractions`. Otherwise, stratify."""
    clips_by_speaker = group_clips(clips, lambda clip: clip.speaker or clip.digest)
    if len(clips_by_speaker) < 2 or not any(clip.speaker for clip in clips):
        return _assign_stratified(clips, fractions, previous)

    # With fewer speakers than splits, the last splits get one speaker each and the first ones divide the remainder.
    first_split, *other_splits = fractions
    disjoint_splits = [first_split, *other_splits[1 - len(clips_by_speaker) :]]
    assignments = _assign_groups(clips_by_speaker, {split: fractions[split] for split in disjoint_splits}, previous)
    first_split_clips = [clip for clip in clips if assignments[clip.digest] is first_split]
    if {clip.intent for clip in first_split_clips} != {clip.intent for clip in clips}:
        return _assign_stratified(clips, fractions, previous)
    remaining_fractions = {
        split: fraction
        for split, fraction in fractions.items()
        if split is first_split or split not in assignments.values()
    }
    return assignments | _assign_stratified(first_split_clips, remaining_fractions, previous)


def _assign_stratified(
    clips: Sequence[Clip], fractions: SplitFractions, previous: SplitAssignments
) -> dict[str, Split]:
    """Assign individual clips, so that each intent is divided according to `fractions`."""
    assignments: dict[str, Split] = {}
    for intent_clips in group_clips(clips, lambda clip: clip.intent).values():
        assignments |= _assign_groups({clip.digest: [clip] for clip in intent_clips}, fractions, previous)
    return assignments


def _assign_groups(
    groups: Mapping[str, Sequence[Clip]], fractions: SplitFractions, previous: SplitAssignments
) -> dict[str, Split]:
    """Assign all new clips of each group to one split, and return the split of every clip by its digest.

    That split is the first one that `previous` gives any of the group's clips, or else follows from the group's name.
    """
    splits = list(fractions)
    probabilities = np.array(list(fractions.values())) / sum(fractions.values())
    split_indices, movable_names = {}, []
    for name in sorted(groups, key=_compute_shuffle_key):
        previous_splits = [previous.get(clip.digest) for clip in groups[name]]
        previous_indices = [index for index, split in enumerate(splits) if split in previous_splits]
        if previous_indices:
            split_indices[name] = previous_indices[0]
        else:
            quantile = int(compute_digest("split", name), 16) / DIGEST_RANGE
            split_indices[name] = int(np.searchsorted(probabilities.cumsum()[:-1], quantile))
            movable_names.append(name)

    min_counts = np.ceil(MIN_SMALL_SPLIT_RATIO * probabilities * len(groups)).clip(max=SUFFICIENT_GROUP_COUNT)
    min_counts[probabilities.argmax()] = max(1, int(MIN_LARGEST_SPLIT_RATIO * probabilities.max() * len(groups)))
    counts = np.bincount(list(split_indices.values()), minlength=len(splits))
    for target in range(len(splits)):
        for name in movable_names:
            source = split_indices[name]
            has_surplus = counts[source] > min_counts[source]
            # The first split must not be empty, even if it takes the only group of another.
            fills_empty_split = counts[target] == 0 and (target == 0 or counts[source] > 1)
            if counts[target] < min_counts[target] and (has_surplus or fills_empty_split):
                split_indices[name] = target
                counts[source] -= 1
                counts[target] += 1
    return {
        clip.digest: previous.get(clip.digest, splits[split_indices[name]])
        for name, group in groups.items()
        for clip in group
    }


def _compute_shuffle_key(name: str) -> str:
    """Return a sort key that gives a deterministic pseudorandom order."""
    return compute_digest("order", name)
