"""Input files that are easy to misparse. Each must parse correctly or raise an error that states the cause."""

import io
import unicodedata
import wave

import av
import numpy as np
import pytest
import yaml

from slu.data.clips import ClipKind
from slu.data.sources import read_sources
from slu.runtime.audio.io import decode_audio
from slu.runtime.errors import AudioError, UserError
from tests.helpers import HOUSEHOLD_YAML, encode_audio, generate_tone, write_file


def read_path(path):
    return read_sources([path], path.parent / ".cache", for_training=path.suffix == ".yaml")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("on:\n  turn it on\n  lights on", "line 2: a phrase runs over several lines"),
        ("on:\n  -turn it on\n  -lights on", "line 2: a phrase runs over"),
        ("on:\n  - turn it on\n   - lights on", "line 2: a phrase runs over"),
        ("on:\n  - turn it on\n    lights on", "line 2: a phrase runs over"),
        ("on: >\n  turn it on\n  lights on", "line 1: a phrase runs over"),
        ("intents:\n On:\n  data:\n   - sentences:\n     - turn it on\n      - lights on", "line 5: .* runs over"),
        ("on:\n  - play channel #1", "line 2: YAML takes the # in a phrase for a comment"),
        ("on:\n  - play channel # 1", "line 2: YAML takes the # in a phrase for a comment"),
        ("on:\n  - play in C# major", "line 2: the # of 'C#' in a phrase would not be spoken"),
        ("on: turn on the lights, lights on", "line 1: YAML reads 'turn on the lights, lights on' as one item"),
        ("lists:\n x:\n  values: kitchen, hall", "line 3: YAML reads 'kitchen, hall' as one item"),
        ("Lights on: [turn on]\nlights_on: [lamp on]", "differ only in case or punctuation"),
        ("on:\n\t- turn on", "not tabs"),
    ],
)
def test_malformed_sentence_file_raises_error_with_cause(tmp_path, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_path(write_file(tmp_path / "s.yaml", text))


def test_block_scalar_gives_one_phrase_per_line_and_comments_are_ignored(tmp_path):
    text = "on: |\n  turn it on\n\n  lights on\nOut of scope:\n  - turn on the charm # 2 people said so"
    grammar = read_path(write_file(tmp_path / "s.yaml", text)).grammar
    assert grammar.intents == ["on"]
    sentences = ("turn it on", "lights on", "turn it on lights on")
    assert [len(grammar.parse(sentence)) for sentence in sentences] == [1, 1, 0]


@pytest.mark.parametrize(
    "reformat_yaml",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.replace("\n", "  \n"),
        lambda text: yaml.safe_dump(yaml.safe_load(text), sort_keys=False),
        lambda text: yaml.safe_dump(yaml.safe_load(text), sort_keys=False, default_flow_style=True),
    ],
)
def test_home_assistant_fingerprint_is_invariant_to_yaml_formatting(tmp_path, reformat_yaml):
    text = HOUSEHOLD_YAML.read_text().replace("<turn> on <lights>", "<turn> on <lights>" + " [right away]" * 7)
    original = read_path(write_file(tmp_path / "a.yaml", text))
    reformatted = read_path(write_file(tmp_path / "b.yaml", reformat_yaml(text)))
    assert reformatted.fingerprint == original.fingerprint


@pytest.fixture
def read_manifest(tmp_path):
    for index, name in enumerate(["a.wav", "b.wav", "c.wav", unicodedata.normalize("NFD", "é.wav")]):
        write_file(tmp_path / name, encode_audio(generate_tone(300 + 50 * index)))
    return lambda text: read_path(write_file(tmp_path / "list.csv", text))


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ('a.wav,on,\nb.wav,on,"muffled\nc.wav,off,', "row 3: a quote opens there"),
        ('a.wav,on,"muffled\nb.wav,on,\nc.wav,off,2 ft 3"', "row 2: a quote opens there"),
        ('a.wav,on,"muffled\n' + "b.wav,on,\n" * 20_000, "row 2: .* a quote opens there"),
        ("a.wav,on,\nb\0.wav,on,", "row 3: .* a character that no file's name can have"),
    ],
    ids=["to the end", "closed by another", "long", "NUL"],
)
def test_malformed_manifest_raises_error_with_cause(read_manifest, rows, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_manifest(f"path,intent,notes\n{rows}")


def test_manifest_accepts_multiline_cells_accented_paths_and_extra_columns(read_manifest):
    sources = read_manifest('path,intent,set,slot.x\na.wav,on,"one,\ntwo",1\né.wav,on,,2\nb.wav,Out-of-scope,,')
    assert [clip.kind for clip in sources.recordings] == [ClipKind.COMMAND, ClipKind.COMMAND, ClipKind.OUT_OF_SCOPE]
    assert sources.unused_columns == ["set"]


@pytest.mark.parametrize("layout", ["{split}/{intent}", "zipped/{split}/{intent}", "{intent}/{split}"])
def test_split_directories_are_not_read_as_intents(tmp_path, layout):
    expected = [(intent, split) for intent in ("no", "yes") for split in ("test", "train", "valid")]
    for index, (intent, split) in enumerate(expected):
        directory = tmp_path / "data" / layout.format(intent=intent, split=split)
        write_file(directory / "1.wav", encode_audio(generate_tone(300 + 50 * index)))
    assert sorted((clip.intent, clip.split) for clip in read_path(tmp_path / "data").recordings) == expected


def test_wrapper_directory_is_skipped_and_train_is_valid_intent_name(tmp_path):
    for index, intent in enumerate(("train", "bus")):
        write_file(tmp_path / "data" / "zipped" / intent / "1.wav", encode_audio(generate_tone(300 + 50 * index)))
    assert [(clip.intent, clip.split) for clip in read_path(tmp_path / "data").recordings] == [
        ("bus", None),
        ("train", None),
    ]


def encode_multichannel_wav(channels, rate=16_000):
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes((np.transpose(channels) * 32767).astype("<i2").tobytes())
    return stream.getvalue()


@pytest.mark.parametrize("gains", [[1, -1], [1, -0.9], [1] * 9, [0, 0, 0, 1, 0, 0], [0] * 15 + [1]])
def test_decode_preserves_signal_in_any_channel_layout(gains):
    waveform = decode_audio(encode_multichannel_wav(np.outer(gains, generate_tone())))
    assert np.corrcoef(waveform, generate_tone())[0, 1] > 0.999
    assert waveform.max() > 0.9 * 0.3 / len(gains)


@pytest.mark.parametrize(
    ("channel_count", "rate", "expected_message"),
    [(1, 1, "sample rate"), (1, 10**8, "sample rate"), (17, 8000, "channels")],
)
def test_decode_rejects_unsupported_sample_rate_or_channel_count(channel_count, rate, expected_message):
    with pytest.raises(AudioError, match=expected_message):
        decode_audio(encode_multichannel_wav([generate_tone()] * channel_count, rate))


@pytest.mark.parametrize("container", ["ogg", "webm"])
def test_decode_accepts_stream_with_nonzero_start_time(container):
    input_stream = io.BytesIO(encode_audio(generate_tone(500, 2, 48_000), 48_000, container, "libopus"))
    output_stream = io.BytesIO()
    with (
        av.open(input_stream) as source,
        av.open(output_stream, "w", container, options={"output_ts_offset": "60"}) as output,
    ):
        output.add_stream_from_template(source.streams.audio[0])
        output.mux([packet for packet in source.demux() if packet.size])
    assert len(decode_audio(output_stream.getvalue())) == pytest.approx(32_000, abs=800)
