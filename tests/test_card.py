"""Format 3: the card's constants decide the answers, and the card and the files are validated at load."""

import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.cli import main
from slu.runtime.artifact.card import FORMAT_VERSION
from slu.runtime.audio.io import decode_audio
from slu.runtime.errors import UserError
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor, StoredModel
from tests.helpers import FORMAT_1, FORMAT_2, write_file
from tests.live import build_stream

CLIP = FORMAT_2 / "clips" / "turn-on-the-kitchen-lights.flac"
DELETE = object()


def save_model(model, directory):
    for name, content in model.to_files().items():
        write_file(directory / "artifacts" / name, content)
    return directory


@pytest.fixture
def model_directory(tmp_path):
    return save_model(StoredModel.read(FORMAT_2 / "sentences"), tmp_path / "model")


def edit_card(directory, dotted_path, value):
    file = directory / "artifacts" / "card.json"
    parent = document = json.loads(file.read_bytes())
    *keys, last_key = dotted_path.split(".")
    for key in keys:
        parent = parent[key]
    if value is DELETE:
        del parent[last_key]
    else:
        parent[last_key] = value
    file.write_text(json.dumps(document))


def list_leaf_paths(document, prefix=""):
    if not isinstance(document, dict):
        return [prefix[1:]]
    return [path for key, value in document.items() for path in list_leaf_paths(value, f"{prefix}.{key}")]


@pytest.mark.parametrize("name", ["sentences", "selective", "classifier"])
def test_saved_model_reads_back_equal(tmp_path, name):
    model = StoredModel.read(FORMAT_2 / name)
    assert StoredModel.read(save_model(model, tmp_path)) == model
    assert json.loads((tmp_path / "artifacts" / "card.json").read_bytes())["format_version"] == FORMAT_VERSION


def test_decoding_uses_card_constants(model_directory):
    assert Predictor(StoredModel.read(model_directory)).predict(CLIP.read_bytes()).confidence > 0.1
    edit_card(model_directory, "serving.recognizer.rejection.bias", 20)
    assert Predictor(StoredModel.read(model_directory)).predict(CLIP.read_bytes()).confidence < 1e-6


def test_endpointing_uses_card_constants(model_directory):
    def count_segments():
        return len(list(Listener(Predictor(StoredModel.read(model_directory)), threshold=0).listen([samples])))

    speech = decode_audio(CLIP.read_bytes())
    samples = build_stream(1, speech, 4, speech, 1)
    assert count_segments() == 2
    for key in ("pause_frames", "pause_in_background_frames", "max_trailing_speech_frames"):
        edit_card(model_directory, f"serving.endpointing.{key}", 200)
    assert count_segments() == 1


@pytest.mark.parametrize(
    ("dotted_path", "value", "expected_message"),
    [
        ("serving.calibration.threshold", "0.9", 'calibration.threshold is "0.9", not a number'),
        ("serving.calibration.threshold", None, "calibration.threshold is null, not a number"),
        ("serving.calibration.threshold", True, "calibration.threshold is true, not a number"),
        ("serving.calibration.threshold", float("nan"), "calibration.threshold is NaN, not a number"),
        ("serving.calibration.threshold", -1, "calibration.threshold is -1, not between 0 and 1"),
        ("serving.calibration.threshold", DELETE, "calibration.threshold is missing"),
        ("serving.calibration.slope", -1, "calibration.slope is -1"),
        ("serving.calibration.temperature", 0, "calibration.temperature is 0"),
        ("serving.calibration.treshold", 0.9, "calibration.treshold is not a known key"),
        ("serving.calibration.method", "best", "not one of softmax, temperature, selection"),
        ("serving.calibration.method", "selection", "has no selection head"),
        ("serving.recognizer.type", "hmm", "whose type is classifier or ctc or transducer or ensemble"),
        ("serving.recognizer.search.first_pass.beam_size", 2.5, "beam_size is 2.5, not an integer"),
        ("serving.endpointing.pause_frames", 0, "pause_frames is 0, not between 1 and"),
        ("serving.environments", ["quiet"], "it implies 1 environments, and model.onnx has 5"),
        ("serving.intents", [], "intents is empty"),
        ("serving.files", {}, "which is not among its files"),
        ("serving.files", {"../MLmodel": ""}, "not a file name"),
        ("serving.files", {"model.onnx": None}, "files.model.onnx is null, not text"),
        ("history.certificate.certified", "yes", "not true or false"),
        ("history", DELETE, "'history' is missing"),
        ("notes", "", "notes is not a known key"),
        ("format_version", "3", 'format_version is "3", not an integer'),
        ("format_version", 0, "format_version is 0"),
    ],
)
def test_invalid_card_is_rejected_with_key_and_value(model_directory, capsys, dotted_path, value, expected_message):
    edit_card(model_directory, dotted_path, value)
    assert main(["predict", str(model_directory), str(CLIP)]) == 2
    message = capsys.readouterr().err
    assert "card.json is damaged" in message
    assert expected_message in message


@pytest.mark.parametrize(
    ("source", "dotted_path", "value"),
    [
        (FORMAT_1 / "model", "calibration.threshold", -1),
        (FORMAT_1 / "model", "intents", ["no", "yes"]),
        (FORMAT_2 / "classifier", "serving.calibration.threshold", "0.9"),
    ],
)
def test_invalid_card_of_older_format_is_rejected(tmp_path, source, dotted_path, value):
    edit_card(shutil.copytree(source, tmp_path / "model"), dotted_path, value)
    with pytest.raises(UserError, match=r"card\.json is damaged"):
        Predictor(StoredModel.read(tmp_path / "model"))


@given(st.data(), st.sampled_from([None, "1", -1e9, 0, 1, 1e9, 10**400, [], {}, DELETE]))
def test_any_edited_value_is_rejected_or_usable(tmp_path_factory, data, value):
    model = StoredModel.read(FORMAT_2 / "sentences")
    directory = save_model(model, tmp_path_factory.mktemp("model"))
    constants = {key: asdict(getattr(model.card, key)) for key in ("recognizer", "calibration", "silence")}
    edit_card(directory, data.draw(st.sampled_from(list_leaf_paths({"serving": constants}))), value)
    try:
        predictor = Predictor(StoredModel.read(directory))
    except UserError as error:
        assert "is damaged" in str(error)
    else:
        prediction = predictor.predict(CLIP.read_bytes())
        assert prediction.reason == "no_speech" or 0 <= prediction.confidence <= 1


@pytest.mark.parametrize("name", ["model.onnx", "sentences.json", "selector.onnx"])
def test_corrupt_file_is_rejected(tmp_path, name):
    file = save_model(StoredModel.read(FORMAT_2 / "selective"), tmp_path) / "artifacts" / name
    content = np.frombuffer(file.read_bytes(), np.uint8).copy()
    content[len(content) // 2 :][:64] = 0
    file.write_bytes(content.tobytes())
    with pytest.raises(UserError, match=f"{name} is damaged: its SHA-256 differs"):
        StoredModel.read(tmp_path)


def test_newer_format_is_rejected(model_directory):
    edit_card(model_directory, "format_version", FORMAT_VERSION + 1)
    with pytest.raises(UserError, match=f"format version {FORMAT_VERSION + 1}"):
        StoredModel.read(model_directory)
