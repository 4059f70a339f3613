"""A log as the data of a run."""

from dataclasses import replace

import pytest

from slu.data.clips import Split
from slu.data.manifests import list_non_commands, list_recordings
from slu.data.recordings import load_recordings
from slu.data.sources import read_sources
from slu.data.splits import CALIBRATION_FRACTIONS, TRAINING_FRACTIONS, assign_splits, check_intents, check_overlaps
from slu.runtime.grammar.command import Command
from slu.serving.log.store import UtteranceLog
from tests.helpers import build_clip, write_file
from tests.logs import ANSWER, add_utterance, build_abstention, confirm_row, label_row
from tests.sentence_model import GRAMMAR_YAML


@pytest.fixture
def log(tmp_path):
    """Three reviewed rows, then one that only the model labeled, and two unlabeled abstentions."""
    log = UtteranceLog(tmp_path / "recordings" / "log")
    confirm_row(log, add_utterance(log, 0), speaker="=ana")
    label_row(log, add_utterance(log, 1, build_abstention()), "Switch", text="turn off the kitchen lights")
    label_row(log, add_utterance(log, 2), "out_of_scope")
    for index, prediction in enumerate([ANSWER, build_abstention(), build_abstention()], 3):
        add_utterance(log, index, prediction)
    return log


@pytest.mark.parametrize("name", ["", "manifest.csv", ".."])
def test_log_gives_only_reviewed_rows_and_counts_others(log, tmp_path, name, capsys):
    paths = [write_file(tmp_path / "sentences.yaml", GRAMMAR_YAML), (log.directory / name).resolve()]
    sources = read_sources(paths, tmp_path / "cache", for_training=False)
    clips = sources.complete_labels(sources.grammar.automaton, "en").recordings
    assert [(clip.command, clip.speaker) for clip in clips] == [
        (Command("Timer", (("minutes", 5),)), "=ana"),
        (Command("Switch", (("power", False), ("room", "kitchen"))), None),
        (None, None),
    ]
    assert not sources.unused_columns
    message = capsys.readouterr().err
    assert "3 of the 6 rows" in message
    assert "1 that only the model has labeled" in message
    assert "2 that the model abstained on" in message


@pytest.mark.parametrize("name", ["", "manifest.csv", "audio", ".."])
def test_only_marked_rows_are_non_commands(log, name):
    entries = list_non_commands((log.directory / name).resolve(), [])
    assert [entry.path for entry in entries] == [log.directory / log.read_rows()[2].path]


@pytest.mark.parametrize(
    ("old", "new"), [("label_source", "other"), (",model,Timer", ",,Timer"), (",model,Timer", ",model,Switch")]
)
def test_editing_manifest_does_not_promote_model_labels(log, old, new):
    manifest_path, row = log.directory / "manifest.csv", log.read_rows()[3]
    write_file(manifest_path, manifest_path.read_text().replace(old, new))
    problems = []
    assert log.directory / row.path not in [entry.path for entry in list_recordings(log.directory, problems)]
    assert not problems


def test_log_is_not_read_as_intent_directory(log, tmp_path):
    write_file(tmp_path / "recordings" / "stop" / "a.wav", "")
    list_recordings(tmp_path / "recordings", problems := [])
    assert problems == [f"{log.directory} is a log, and not a directory of one intent; name it on its own"]


@pytest.mark.parametrize("fractions", [TRAINING_FRACTIONS, CALIBRATION_FRACTIONS, {Split.TEST: 1.0}])
def test_model_labels_are_only_trained_on(log, tmp_path, fractions):
    problems, notes = [], []
    clips = load_recordings(list_recordings(log.directory, problems, notes, True), tmp_path / "cache", problems)
    (clip,) = [clip for clip in clips if clip.is_model_labeled]
    assert replace(clip, split=Split.TRAIN) in assign_splits(clips, fractions, {clip.digest: Split.TEST})
    assert (len(clips), problems, len(notes)) == (4, [], 2)
    for split in (Split.TUNE, Split.VALID, Split.TEST):
        with pytest.raises(ValueError, match="has only a model's label"):
            replace(clip, split=split)


def test_person_label_overrides_model_label_of_same_audio():
    model_clip, reviewed_clip = build_clip("a", "stop", is_model_labeled=True), build_clip("a", "go")
    assert (check_overlaps([model_clip, reviewed_clip], problems := []), problems) == ([reviewed_clip], [])


def test_intent_needs_reviewed_clips():
    check_intents([build_clip(index, is_model_labeled=index > 0) for index in range(9)], problems := [])
    assert problems == ["the intent 'go' has 1 clip(s), too few to split; it needs 4 that a person has reviewed"]


@pytest.mark.parametrize(("intent", "expected_count"), [("Switch", 2), ("Removed", 1)])
def test_training_reads_model_labels_of_current_intents(log, tmp_path, intent, expected_count):
    add_utterance(log, 6, replace(ANSWER, intent=intent))
    paths = [write_file(tmp_path / "sentences.yaml", GRAMMAR_YAML), log.directory]
    sources = read_sources(paths, tmp_path / "cache", for_training=True)
    assert sum(clip.is_model_labeled for clip in sources.recordings) == expected_count
    assert not sources.recording_only_intents
    assert "2 of the 7 rows" in sources.notes[0]
