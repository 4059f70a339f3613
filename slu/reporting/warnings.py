"""Warnings about a model, and notes on the data that it was tested on."""

from collections.abc import Mapping, Sequence

import pandas as pd

from slu.augmentation.corpus import Corpus, hash_speaker
from slu.augmentation.noise import QUIET, NoiseBank
from slu.data.clips import Split
from slu.evaluation.error_analysis import is_near_chance
from slu.evaluation.gate import MIN_COVERAGE
from slu.runtime.artifact.card import ModelCard
from slu.runtime.artifact.summary import MIXED_SNR_DESCRIPTION
from slu.runtime.formatting import format_list

NEAR_CHANCE_WARNING = "THE MODEL IS NEAR CHANCE: check the labels and, if it was trained, epochs, lr and max_clips."
SAMPLED_TRIALS_NOTE = "The transducer is slow, so a model with it is tested on a sample of the trials."
SYNTHETIC_WARNING = "Tested on SYNTHETIC speech, which proves nothing about real people."
LOW_COVERAGE_WARNING = "It abstains on most clean commands: see predictions.csv. Training may need more data or epochs."


def list_test_warnings(card: ModelCard, test: pd.DataFrame) -> list[str]:
    """Return the warnings that follow from a model's predictions on the `test` commands."""
    conditions = {
        NEAR_CHANCE_WARNING: is_near_chance(test, len(card.intents)),
        SYNTHETIC_WARNING: test["synthetic"].any(),
        LOW_COVERAGE_WARNING: test["answered"][test["environment"] == QUIET].mean() < MIN_COVERAGE,
    }
    return [warning for warning, applies in conditions.items() if applies]


def list_model_warnings(card: ModelCard, test: pd.DataFrame) -> list[str]:
    """Return the test warnings, then whether the model is certified."""
    is_certified = card.certificate.certified
    status = f"Certified for a mix of clips, {MIXED_SNR_DESCRIPTION}." if is_certified else "Not certified."
    return [*list_test_warnings(card, test), status]


def merge_warnings(warnings_by_model: Mapping[str, Sequence[str]]) -> list[str]:
    """Return each model's warnings after its name. The warning about the test data, which they share, appears once."""
    merged = (
        [SYNTHETIC_WARNING] if any(SYNTHETIC_WARNING in warnings for warnings in warnings_by_model.values()) else []
    )
    for name, warnings in warnings_by_model.items():
        if own_warnings := [warning for warning in warnings if warning != SYNTHETIC_WARNING]:
            merged.append(f"{name}: {' '.join(own_warnings)}")
    return merged


def describe_test_data(corpus: Corpus, noise: NoiseBank) -> str:
    clips = corpus.get_commands(Split.TEST)
    speech = "SYNTHETIC speech" if clips[0].is_synthetic else "your recordings"
    return (
        f"Test split: {len(clips)} clips of {speech}, with {'GENERATED' if noise.is_generated else 'recorded'} noise."
    )


def list_data_notes(corpus: Corpus, noise: NoiseBank, card: ModelCard) -> list[str]:
    """Return the description of the test data, then anything about the data that biases the metrics."""
    test_clips, notes = corpus.get_commands(Split.TEST), [describe_test_data(corpus, noise), *corpus.sources.notes]
    if corpus.unavailable_voice:
        notes.append(
            f"The voice {corpus.unavailable_voice} could not be downloaded, so eSpeak NG spoke the synthetic clips. "
            "It is harder to understand, which lowers these figures."
        )
    if unused_columns := corpus.sources.unused_columns:
        notes.append(
            f"These columns were not used: {format_list(unused_columns)}. "
            "Those that are: speaker, split, text and slot.NAME."
        )
    if noise.single_recording_categories:
        categories = format_list(noise.single_recording_categories)
        notes.append(f"There is one recording of the {categories} noise, so it is split in time.")
    if out_of_grammar_names := [clip.name for clip in corpus.clips if clip.is_out_of_grammar]:
        notes.append(
            f"No sentence means the label of {len(out_of_grammar_names)} recording(s), so they count as errors, and "
            f"are trained on only if they have a text: {format_list(out_of_grammar_names)}."
        )
    fitted_speakers = {hash_speaker(clip) for split in (Split.TRAIN, Split.TUNE) for clip in corpus.get_commands(split)}
    fitted_speakers.update(card.provenance.trained_speakers or ())
    if not fitted_speakers and card.provenance.trained_speakers is not None:
        return notes
    if not all(clip.speaker for clip in test_clips):
        notes.append("Speakers are not named, so those in the test split may have been heard in training.")
    elif not fitted_speakers.isdisjoint(map(hash_speaker, test_clips)):
        notes.append("Speakers in the test split were heard before, so the figures flatter the model.")
    return notes
