"""Detecting swapped labels in calibration data. They would raise the threshold until the model answered nothing."""

from pathlib import Path

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import Trial
from slu.data.clips import filter_commands, group_clips
from slu.evaluation.error_analysis import find_disputed_labels
from slu.evaluation.scoring import Scorer
from slu.runtime.artifact.files import StoredModel
from slu.runtime.errors import raise_problems

MAX_CLIPS_PER_COMMAND = 30


def validate_labels(model: StoredModel, corpus: Corpus, noise: NoiseBank, cache_directory: Path) -> None:
    """Raise `UserError` if `model` consistently contradicts a label of the recordings that it was not trained on."""
    trained_digests = model.card.provenance.trained_digests
    clips = [clip for clip in filter_commands(corpus.get_recordings()) if clip.digest not in trained_digests]
    trials = [
        Trial(clip)
        for command_clips in group_clips(clips, lambda clip: clip.command).values()
        for clip in command_clips[:: len(command_clips) // MAX_CLIPS_PER_COMMAND + 1]
    ]
    if not trials:
        return
    scored = Scorer({"model": model}, noise, cache_directory).score_trials(trials, "Checking labels")["model"]
    if problems := find_disputed_labels(scored.build_predictions(model.card.calibration)):
        advice = "correct those labels or, if they are right, train with these recordings; nothing was registered"
        raise_problems(corpus.sources.name, [*problems, advice])
