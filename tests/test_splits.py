from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.augmentation.noise import load_noise
from slu.augmentation.trials import Trial, build_mixed_snr_trials
from slu.data.clips import Split, filter_split, group_clips
from slu.data.splits import (
    CALIBRATION_FRACTIONS,
    TRAINING_FRACTIONS,
    assign_splits,
    group_digests_by_split,
    limit_clips,
    map_digests_to_splits,
    pin_training_clips,
)
from slu.evaluation.certificate import describe_conditions
from slu.runtime.errors import UserError
from tests.helpers import build_clip, encode_audio, generate_tone, write_file


def build_clips(speaker_count, intent_count, repetition_count=1, has_speakers=True):
    return [
        build_clip((speaker, intent, repetition), str(intent), speaker=f"s{speaker}" if has_speakers else None)
        for speaker in range(speaker_count)
        for intent in range(intent_count)
        for repetition in range(repetition_count)
    ]


@given(st.integers(4, 30), st.integers(1, 5), st.booleans())
def test_assign_splits_covers_every_intent_and_keeps_speakers_disjoint(speaker_count, intent_count, has_speakers):
    clips = assign_splits(build_clips(speaker_count, intent_count, has_speakers=has_speakers), TRAINING_FRACTIONS, {})
    assert len({(recording.intent, recording.split) for recording in clips}) == 4 * intent_count
    assert not has_speakers or len({(recording.speaker, recording.split) for recording in clips}) == speaker_count


@pytest.mark.parametrize("speaker_count", [2, 3])
def test_assign_splits_reserves_test_speaker_when_speakers_are_few(speaker_count):
    clips = assign_splits(build_clips(speaker_count, 2, repetition_count=10), TRAINING_FRACTIONS, {})
    assert {recording.split for recording in clips} == set(Split)
    assert len(filter_split(clips, Split.TEST)) == 20
    assert len({recording.speaker for recording in filter_split(clips, Split.TEST)}) == 1


def test_assign_splits_is_invariant_to_row_order():
    clips = build_clips(12, 3)
    assert set(assign_splits(clips, TRAINING_FRACTIONS, {})) == set(assign_splits(clips[::-1], TRAINING_FRACTIONS, {}))


def test_assign_splits_keeps_given_splits_and_draws_tune_from_train():
    given_splits = [Split.TRAIN] * 16 + [Split.VALID] * 2 + [Split.TEST] * 2
    clips = [build_clip(index, speaker=f"s{index}", split=split) for index, split in enumerate(given_splits)]
    assigned_splits = [recording.split for recording in assign_splits(clips, TRAINING_FRACTIONS, {})]
    transition_counts = Counter(zip(given_splits, assigned_splits, strict=True))
    assert transition_counts.keys() == {("train", "train"), ("train", "tune"), ("valid", "valid"), ("test", "test")}
    assert 2 <= transition_counts["train", "tune"] <= 4


def test_calibration_assigns_most_clips_to_valid_split():
    split_sizes = Counter(
        recording.split for recording in assign_splits(build_clips(20, 5, 3), CALIBRATION_FRACTIONS, {})
    )
    assert split_sizes[Split.VALID] >= 12 * 15
    assert min(split_sizes.values()) >= 2 * 15


@given(st.integers(1, 25), st.integers(1, 4), st.integers(0, 3), st.booleans())
def test_previous_assignments_persist_when_speakers_and_clips_are_added(
    speaker_count, added_speakers, added_repetitions, has_speakers
):
    before = assign_splits(build_clips(speaker_count, 3, 4, has_speakers), TRAINING_FRACTIONS, {})
    extended_clips = build_clips(speaker_count + added_speakers, 3, 4 + added_repetitions, has_speakers)
    after = assign_splits(extended_clips, TRAINING_FRACTIONS, map_digests_to_splits(group_digests_by_split(before)))
    assert set(before) <= set(after)
    if has_speakers and speaker_count >= 4:
        assert len({(recording.speaker, recording.split) for recording in after}) == speaker_count + added_speakers


def test_adding_speaker_rarely_reassigns_others_without_previous_assignments():
    assignments = [
        {
            (recording.speaker, recording.split)
            for recording in assign_splits(build_clips(speaker_count, 2), TRAINING_FRACTIONS, {})
        }
        for speaker_count in range(8, 80)
    ]
    reassigned_counts = [len(before - after) for before, after in pairwise(assignments)]
    assert max(reassigned_counts) <= 2
    assert np.mean(reassigned_counts) < 0.3


def test_pin_training_clips_moves_whole_speaker_to_train():
    clips = assign_splits(build_clips(12, 3), TRAINING_FRACTIONS, {})
    pinned_clip = filter_split(clips, Split.TEST)[0]
    reassigned_clips = pin_training_clips(clips, {pinned_clip.digest})
    speaker_splits = {recording.split for recording in reassigned_clips if recording.speaker == pinned_clip.speaker}
    assert speaker_splits == {Split.TRAIN}
    assert len(set(clips) - set(reassigned_clips)) == 3


def test_limit_clips_keeps_every_intent_in_every_split():
    clips = limit_clips(assign_splits(build_clips(40, 5, 3), TRAINING_FRACTIONS, {}), 100)
    assert len(clips) == pytest.approx(100, abs=10)
    assert len(group_clips(clips, lambda recording: (recording.intent, recording.split))) == 20


def find_peak_frequencies(waveforms):
    return {int(np.abs(np.fft.rfft(waveform, 16_000)).argmax()) for waveform in waveforms}


def test_load_noise_reads_esc50_by_category_and_splits_by_source_file(tmp_path):
    rows, frequency_hz = ["filename,fold,target,category,esc10,src_file,take"], 200
    for category in ("washing_machine", "siren", "rain", "clock_tick", "dog"):
        for _ in range(6):
            frequency_hz += 50
            for excerpt in "AB":
                samples = np.pad(generate_tone(frequency_hz), (0, 40_000))
                write_file(tmp_path / "audio" / f"{frequency_hz}{excerpt}.wav", encode_audio(samples))
                rows.append(f"{frequency_hz}{excerpt}.wav,1,0,{category},False,{frequency_hz},{excerpt}")
    write_file(tmp_path / "meta" / "esc50.csv", "\n".join(rows))
    noise = load_noise(tmp_path)
    assert noise.environments == ["car", "kitchen", "living_room", "outdoor"]
    frequencies_by_split = [
        find_peak_frequencies(noise.waveforms[split]["car"]) for split in (Split.TRAIN, Split.VALID, Split.TEST)
    ]
    all_frequencies = [frequency for frequencies in frequencies_by_split for frequency in frequencies]
    assert sorted(all_frequencies) == [550, 600, 650, 700, 750, 800]
    assert {len(waveform) for waveform in noise.waveforms[Split.TEST]["car"]} == {8000}
    assert noise.single_recording_categories == ()


def test_single_noise_recording_is_split_in_time_and_reported(tmp_path):
    write_file(
        tmp_path / "boiler" / "long.flac",
        encode_audio(np.concatenate([generate_tone(300, 45), generate_tone(900, 15)]), 16_000, "flac", "flac"),
    )
    noise = load_noise(tmp_path)
    assert find_peak_frequencies(noise.waveforms[Split.TRAIN]["boiler"]) == {300}
    assert find_peak_frequencies(noise.waveforms[Split.TEST]["boiler"]) == {900}
    assert "its boiler from recordings that training may have heard" in describe_conditions(noise)


@pytest.mark.parametrize("recording_count", range(2, 8))
def test_valid_noise_is_disjoint_from_training_noise(tmp_path, recording_count):
    for index in range(recording_count):
        write_file(tmp_path / "boiler" / f"{index}.wav", encode_audio(generate_tone(300 + 100 * index, 4)))
    waveforms = load_noise(tmp_path).waveforms
    training_frequencies = find_peak_frequencies(waveforms[Split.TRAIN]["boiler"])
    assert find_peak_frequencies(waveforms[Split.VALID]["boiler"]).isdisjoint(training_frequencies)


def test_load_noise_rejects_silent_recording(tmp_path):
    write_file(tmp_path / "hall" / "a.wav", encode_audio(np.zeros(9000)))
    with pytest.raises(UserError, match=r"a\.wav: the clip is silent"):
        load_noise(tmp_path)


def test_mixed_snr_trials_are_one_third_clean_and_deterministic():
    noise, clips = load_noise(None), build_clips(300, 3)
    trials = build_mixed_snr_trials(clips, noise)
    snrs = [trial.snr for trial in trials if trial.snr is not None]
    assert [trial.clip for trial in trials] == clips
    assert len(snrs) == pytest.approx(600, abs=45)
    assert 0 <= min(snrs) < max(snrs) <= 20
    assert np.array_equal(Trial(clips[0], "car", 0).render(noise), Trial(clips[0], "car", 0.0).render(noise))
