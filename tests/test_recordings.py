import os
import sys

import pytest

from slu.data.clips import ClipKind, Split
from slu.data.sources import read_non_commands, read_sources
from slu.runtime.errors import UserError
from slu.runtime.grammar.command import Command
from tests.helpers import HOUSEHOLD_YAML, encode_audio, generate_tone, write_file

ROWS = [
    ("a/0.wav", "no", "s1", "train"),
    ("a/1.wav", "None", "s1", "train"),
    ("a/2.wav", "007", "s1", "train"),
    ("a/3.wav", "افتح", "s1", "train"),
    ("a/4.wav", "no", "NA", "valid"),
    ("a/5.wav", "007", "s3", "test"),
]
VALID_MANIFEST = "path,intent,speaker,split\n" + "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture
def read_manifest(tmp_path):
    """Write a/0.wav to a/7.wav, and return a function that reads a manifest of them from its text."""
    for index in range(8):
        write_file(tmp_path / "a" / f"{index}.wav", encode_audio(generate_tone(300 + 50 * index)))
    return lambda text: read_sources([write_file(tmp_path / "list.csv", text)], tmp_path / "cache", for_training=True)


@pytest.mark.parametrize(
    "manifest",
    [
        VALID_MANIFEST,
        "\ufeff" + VALID_MANIFEST,
        VALID_MANIFEST.replace(",", ";"),
        VALID_MANIFEST.replace(",", "\t"),
        VALID_MANIFEST.replace("\n", "\r\n"),
        VALID_MANIFEST.replace("\n", "\r"),
        VALID_MANIFEST.replace("path,intent", "Path,INTENT"),
        VALID_MANIFEST.replace(",", " , "),
        VALID_MANIFEST.replace("\n", ",,\n\n,,,\n"),
        "My recordings, March\n\n" + VALID_MANIFEST,
        "sep=;\n" + VALID_MANIFEST.replace(",", ";"),
        VALID_MANIFEST.replace("a/", "a\\"),
        VALID_MANIFEST.replace("valid", "dev"),
        VALID_MANIFEST.replace("valid", "Validation"),
        VALID_MANIFEST.replace("no,", '"no",'),
        VALID_MANIFEST.replace("speaker", "Speaker ID"),
        VALID_MANIFEST.replace("split", "split,speaker_id"),
        VALID_MANIFEST.replace("افتح", "\u200fافتح\u200e").replace("a/1", "\u202aa/1"),
    ],
)
def test_manifest_dialects_parse_identically(read_manifest, tmp_path, manifest):
    clips = read_manifest(manifest).recordings
    assert [(clip.name, clip.intent, clip.speaker, clip.split) for clip in clips] == [
        (str(tmp_path / path), *labels) for path, *labels in ROWS
    ]


def test_read_sources_reports_all_problems_in_one_error(read_manifest, tmp_path):
    write_file(tmp_path / "a" / "bad.wav", b"not audio")
    rows = [
        "a/missing.wav,no,s1,train",
        "a/bad.wav,no,s1,train",
        "a/6.wav,,s1,train",
        "a/6.wav,no,s1,holdout",
        "a/0.wav,no,s4,test",
        "a/6.wav,no,s3,valid",
        "a/7.wav,unseen,s5,test",
        "a/1.wav,007,s1,train",
        "a/7.wav,one, two,s1,train",
    ]
    with pytest.raises(UserError) as exception_info:
        read_manifest(VALID_MANIFEST + "\n".join(rows))
    for expected_message in (
        "row 8: " + str(tmp_path / "a" / "missing.wav"),
        "row 9: " + str(tmp_path / "a" / "bad.wav"),
        "row 10: the intent is empty",
        "row 11: the split is 'holdout'",
        "one clip is in two splits",
        "the speaker 's3' is in test and valid",
        "'unseen' has no clip in the train split",
        "one clip has two intents",
        "row 16 has more cells",
    ):
        assert expected_message in str(exception_info.value)


@pytest.mark.parametrize(
    ("manifest", "expected_message"),
    [
        ("file,label\na/0.wav,no", "no header row with the columns path, intent"),
        (VALID_MANIFEST.encode("utf-16"), "not UTF-8"),
        ("path,intent\na/0.wav,no", "'no' has 1 clip"),
        ("path,intent\n", "no commands"),
        (VALID_MANIFEST + "a/6.wav,No,s1,train", "the intents 'No' and 'no' differ only in case"),
        (VALID_MANIFEST + "a/6.wav,ｎｏ.,s1,train", "the intents 'no' and 'ｎｏ.' differ only"),
        (
            VALID_MANIFEST + "a/6.wav,go on,s1,train\na/7.wav,go_on,s1,train",
            "the intents 'go on' and 'go_on' differ only",
        ),
        (VALID_MANIFEST + "a/6.wav,no,S1,test", "the speakers 'S1' and 's1' differ only"),
    ],
)
def test_invalid_manifest_raises_error_with_cause(read_manifest, manifest, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_manifest(manifest)


def test_intents_that_differ_in_sign_are_distinct(read_manifest):
    assert {"up+", "up-"} <= set(read_manifest(VALID_MANIFEST + "a/6.wav,up+,s1,train\na/7.wav,up-,s1,train").intents)


def test_out_of_scope_rows_become_non_commands(read_manifest):
    sources = read_manifest(VALID_MANIFEST + "a/6.wav,out_of_scope,,")
    assert sources.intents == ["007", "None", "no", "افتح"]
    assert (sources.recordings[-1].kind, sources.recordings[-1].intent) == (ClipKind.OUT_OF_SCOPE, None)


def read_completed_labels(tmp_path, manifest):
    paths = [HOUSEHOLD_YAML, write_file(tmp_path / "list.csv", manifest)]
    sources = read_sources(paths, tmp_path / "cache", for_training=True)
    return [
        (clip.command, clip.is_out_of_grammar)
        for clip in sources.complete_labels(sources.grammar.automaton, "en").recordings
    ]


@pytest.mark.usefixtures("read_manifest")
def test_complete_labels_uses_slot_columns_text_and_fixed_values(tmp_path):
    rows = [
        "path;intent;Text;Slot.Temperature;slot.area",
        "a/0.wav;HassClimateSetTemperature;;20,5;Living Room",
        "a/1.wav;HassTurnOn;;;kitchen",
        "a/2.wav;HassStartTimer;Set a timer for 5 minutes, please.;;",
        "a/3.wav;HassTurnOn;;;attic",
    ]
    assert read_completed_labels(tmp_path, "\n".join(rows)) == [
        (Command("HassClimateSetTemperature", (("temperature", 20.5), ("area", "living room"))), False),
        (Command("HassTurnOn", (("area", "kitchen"), ("domain", "light"))), False),
        (Command("HassStartTimer", (("minutes", 5),)), False),
        (Command("HassTurnOn", (("area", "attic"),)), True),
    ]


@pytest.mark.usefixtures("read_manifest")
def test_complete_labels_rejects_missing_slots(tmp_path):
    assert read_completed_labels(tmp_path, "path,intent\na/0.wav,HassCancelTimer") == [
        (Command("HassCancelTimer"), False)
    ]
    with pytest.raises(UserError, match="'HassStartTimer' has slots"):
        read_completed_labels(tmp_path, "path,intent\na/0.wav,HassStartTimer")


def test_read_non_commands_ignores_intent_column(read_manifest, tmp_path):
    path = write_file(tmp_path / "other.csv", "path,intent\na/0.wav,\na/1.wav,latte")
    clips = read_non_commands(path, tmp_path / "cache")
    assert [clip.intent for clip in clips] == [None, None]


def test_modified_file_invalidates_cache(read_manifest, tmp_path):
    original_sources = read_manifest(VALID_MANIFEST)
    write_file(tmp_path / "a" / "0.wav", encode_audio(generate_tone(seconds=2)))
    modified_sources = read_manifest(VALID_MANIFEST)
    assert modified_sources.fingerprint != original_sources.fingerprint
    assert len(modified_sources.recordings[0].read()) == 32_000


def test_read_sources_accepts_directory_per_intent(tmp_path):
    for index in range(8):
        intent = ("off", "lights on")[index % 2]
        write_file(tmp_path / "data" / intent / f"{index}.wav", encode_audio(generate_tone(300 + index)))
    write_file(tmp_path / "data" / ".DS_Store", b"x")
    write_file(tmp_path / "data" / "off" / "._0.wav", b"x")
    sources = read_sources([tmp_path / "data"], tmp_path / "cache", for_training=True)
    assert (sources.intents, len(sources.recordings)) == (["lights on", "off"], 8)
    (tmp_path / "data" / "dim").mkdir()
    with pytest.raises(UserError, match="the intent 'dim' has no recordings"):
        read_sources([tmp_path / "data"], tmp_path / "cache", for_training=True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow non-UTF-8 file names")
def test_non_utf8_names_are_accepted_for_files_and_rejected_for_directories(tmp_path):
    for index in range(4):
        file_name = os.fsdecode(b"caf\xe9 %d.wav" % index)
        write_file(tmp_path / "data" / "go" / file_name, encode_audio(generate_tone(300 + index)))
    clips = read_sources([tmp_path / "data"], tmp_path / "cache", for_training=True).recordings
    assert clips[0].name.endswith("go/caf? 0.wav")
    (tmp_path / "data" / "go").rename(tmp_path / "data" / os.fsdecode(b"all\xe9"))
    with pytest.raises(UserError, match=r"the directory name 'all.*' is not UTF-8"):
        read_sources([tmp_path / "data"], tmp_path / "cache", for_training=True)


def test_read_sources_accepts_fluent_speech_commands_layout(tmp_path):
    root = tmp_path / "fluent_speech_commands_dataset"
    for index, split in enumerate(("train", "valid", "test")):
        path = f"wavs/speakers/s{index}/x.wav"
        write_file(root / path, encode_audio(generate_tone(300 + index)))
        header = ",path,speakerId,transcription,action,object,location"
        row = f'0,{path},s{index},"Now, I’d switch",change language,none,none'
        write_file(root / "data" / f"{split}_data.csv", f"{header}\n{row}")
    for directory in (root, tmp_path):
        sources = read_sources([directory], tmp_path / "cache", for_training=True)
        assert sources.intents == ["change language/none/none"]
        assert [(clip.speaker, clip.split) for clip in sources.recordings] == [
            ("s0", Split.TRAIN),
            ("s1", Split.VALID),
            ("s2", Split.TEST),
        ]
