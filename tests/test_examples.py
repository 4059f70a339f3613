"""The composition and augmentation of the training set, and the recipe's logged parameters."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from slu.augmentation.embedded_keywords import generate_embedded_keywords
from slu.augmentation.noise import generate_noise_bank
from slu.data.clips import ClipKind, Split
from slu.training.augmenter import Augmenter
from slu.training.examples import TrainingSet
from slu.training.recipe import AugmentationConfig, Recipe
from tests.helpers import build_clip, generate_tone

COMMANDS = [build_clip(index) for index in range(900)]
NON_COMMANDS = [
    build_clip((kind, index), None, kind=kind, is_synthetic=True)
    for kind in (ClipKind.SENTENCE, ClipKind.NOISE)
    for index in range(200)
]


def sample_first_pass(clips):
    return TrainingSet(clips, Recipe()).sample_examples(0)


def assign_split(clips, split):
    return [replace(source_clip, split=split) for source_clip in clips]


def test_adding_clip_leaves_other_examples_unchanged():
    original_keys = {spec.key for spec in sample_first_pass(COMMANDS[1:] + NON_COMMANDS)}
    updated_keys = {spec.key for spec in sample_first_pass(COMMANDS + NON_COMMANDS)}
    assert 1 <= len(updated_keys - original_keys) < 10


def test_embedded_keyword_is_non_command_with_surrounding_speech():
    embedded_clips = list(generate_embedded_keywords(assign_split(COMMANDS + NON_COMMANDS, Split.TRAIN)))
    labels = {(embedded.kind, embedded.intent, embedded.split) for embedded in embedded_clips}
    assert labels == {(ClipKind.EMBEDDED_KEYWORD, None, Split.TRAIN)}
    assert len({embedded.digest for embedded in embedded_clips}) == len(embedded_clips)
    for embedded in embedded_clips[:20]:
        assert 1.9 < len(embedded.read()) / len(generate_tone()) <= 3


def test_embedded_keywords_skip_held_out_and_long_commands():
    held_out_commands = assign_split(COMMANDS[:10], Split.TEST)
    long_commands = [replace(command, seconds=5) for command in COMMANDS[10:20]]
    clips = held_out_commands + assign_split(long_commands + NON_COMMANDS, Split.TRAIN)
    assert list(generate_embedded_keywords(clips)) == []


def test_each_pass_has_every_command_with_new_seeds():
    training_set = TrainingSet(COMMANDS + NON_COMMANDS, Recipe())
    first_pass, second_pass = training_set.sample_examples(0), training_set.sample_examples(1)
    assert len(first_pass) == len(second_pass) == len(training_set)
    assert {spec.clip for spec in first_pass} >= set(COMMANDS)
    assert {spec.key for spec in first_pass}.isdisjoint(spec.key for spec in second_pass)


def test_background_speech_uses_synthetic_sentences_and_recordings():
    specs = sample_first_pass(COMMANDS + NON_COMMANDS)
    talker_fraction = np.mean([bool(spec.background_clips) for spec in specs])
    assert talker_fraction == pytest.approx(Recipe().talker_probability, abs=0.05)
    background_kinds = {background.kind for spec in specs for background in spec.background_clips}
    assert background_kinds == {ClipKind.COMMAND, ClipKind.SENTENCE}
    assert not any(spec.background_clips for spec in specs if spec.clip.kind is ClipKind.NOISE)


def test_background_speech_is_mixed_at_configured_snr():
    config = AugmentationConfig(
        clean_probability=1,
        clean_probability_with_talker=1,
        reverb_probability=0,
        pause_probability_with_talker=0,
        talker_snr_range=(20, 20),
    )
    augmenter = Augmenter(generate_noise_bank(), config)
    background_clip = replace(NON_COMMANDS[0], read=partial(generate_tone, 2000))
    snrs = []
    for spec in sample_first_pass(COMMANDS)[:60]:
        mixture, _ = augmenter(spec._replace(background_clips=[background_clip]))
        power = np.abs(np.fft.rfft(mixture, 32_000)) ** 2
        snrs.append(10 * np.log10(power[:1500].sum() / power[2500:6000].sum()))
    assert np.median(snrs) == pytest.approx(20, abs=4)


def test_recipe_keeps_logged_parameter_names():
    """Runs of different releases are compared by these names."""
    expected_keys = """
        least_commands most_repeats commands_for_words refusals refusal_odds talker_share acoustics cached_seconds
        second_opinion_seconds least_copies most_copies lr batch_size standardised channel_dropout widest_bands
        longest_frames heard_seconds least_epochs most_epochs least_examples examples_per_intent epoch_share
        checkpoint_from refit_seconds refit_share refit_snrs refit_steps
    """.split()
    expected_augmentation_keys = """
        clean_share clean_share_with_talk loud_share loud_share_in_a_wait loud_snrs mild_snrs talker_snrs room_share
        simulated_share tails wait_share wait_share_with_talk longest_wait
    """.split()
    parameters = Recipe().to_parameters()
    assert list(parameters) == expected_keys
    assert list(parameters["acoustics"]) == expected_augmentation_keys
