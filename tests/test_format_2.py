"""Models, a checkpoint and run names that the release with format 2 stored. See format-2/README.md."""

import importlib
import json
import shutil
from dataclasses import asdict

import mlflow
import numpy as np
import pandas as pd
import pytest

from slu.cli import main
from slu.models.film import FilmNetwork
from slu.models.layers import HeadSpec
from slu.models.selective import SelectiveNetwork
from slu.runtime.audio.io import decode_audio
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor, StoredModel
from slu.tracking import registry
from tests.helpers import FORMAT_2, write_file
from tests.live import build_stream
from tests.sentence_model import GRAMMAR_YAML

MODEL_NAMES = ["sentences", "selective", "classifier"]
CLIPS = [file.read_bytes() for file in sorted((FORMAT_2 / "clips").iterdir())]


def collect_answers(predictor, listener_class):
    """Return the predictions for the clips as they are, in white noise, and joined into one stream."""
    waveforms = list(map(decode_audio, CLIPS))
    noisy = [waveform + np.random.default_rng(0).normal(0, 0.03, len(waveform)) for waveform in waveforms]
    parts = [part for index, speech in enumerate(waveforms) for part in (speech, [3, 0.5, 2][index % 3])]
    samples = build_stream(*parts)
    segments = listener_class(predictor, threshold=0.3).listen([samples])
    return {
        "clean": [asdict(predictor.predict(clip)) for clip in CLIPS],
        "noisy": [asdict(predictor.predict(waveform, 0.1, sample_rate=16_000)) for waveform in noisy],
        "stream": [{"start": segment.start, "end": segment.end, **asdict(segment.prediction)} for segment in segments],
    }


def assert_same_answers(answers, expected_answers, tolerance):
    """Compare the columns that format 2 has."""
    for condition, expected_rows in expected_answers.items():
        for row, expected_row in zip(answers[condition], expected_rows, strict=True):
            for column, expected in expected_row.items():
                assert row[column] == (pytest.approx(expected, abs=tolerance) if type(expected) is float else expected)


def assert_matches_bundled_code(directory, monkeypatch):
    """Compare exactly with the code that the release bundled with its models, run on this processor."""
    monkeypatch.syspath_prepend(FORMAT_2 / "selective" / "code")
    package = next((FORMAT_2 / "selective" / "code").iterdir()).name
    old = importlib.import_module(f"{package}.serving.predictor")
    old_listener = importlib.import_module(f"{package}.serving.listener").Listener
    expected_answers = collect_answers(old.Predictor(old.StoredModel.read(directory)), old_listener)
    assert_same_answers(collect_answers(Predictor(StoredModel.read(directory)), Listener), expected_answers, 0)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_model_gives_recorded_answers(name):
    expected_answers = json.loads((FORMAT_2 / "answers.json").read_bytes())[name]
    assert_same_answers(collect_answers(Predictor(StoredModel.read(FORMAT_2 / name)), Listener), expected_answers, 2e-3)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_model_gives_same_answers_as_bundled_code(name, monkeypatch):
    assert_matches_bundled_code(FORMAT_2 / name, monkeypatch)


def test_model_with_rescorer_gives_same_answers_as_bundled_code(ctc_model_directory, tmp_path, monkeypatch):
    """Such a model is too large to commit, so this writes a newly trained one in format 2."""
    model = StoredModel.read(ctc_model_directory)
    card = json.loads((FORMAT_2 / "sentences/artifacts/card.json").read_bytes())
    lexicon = model.sentences["lexicon"]
    vocabulary = lexicon["rescorer_vocabulary"]
    spelling = {"tokens": vocabulary["tokens"], "cases": vocabulary["cases"]}
    automaton = model.sentences["automaton"]
    arcs = [[arc[:6] for arc in state_arcs] for state_arcs in automaton["arcs"]]  # Format 2 has no later fields.
    sentences = {
        "automaton": {"arcs": arcs, "ends": automaton["ends"], "values": automaton["values"]},
        "phonemes": lexicon["phonemes"],
        "pronunciations": lexicon["pronunciations"],
        "example": lexicon["fallback_sentence"],
        "decoder_weight": 0.45,
        "spelling": spelling | {"allowances": vocabulary["word_score_offsets"]},
    }
    files = {name: model.files[name] for name in ("model.onnx", "decoder.onnx")}
    card["serving"]["files"] = [*files, "sentences.json"]
    for name, content in (files | {"card.json": json.dumps(card), "sentences.json": json.dumps(sentences)}).items():
        write_file(tmp_path / "artifacts" / name, content)
    assert_matches_bundled_code(tmp_path, monkeypatch)


def test_pyfunc_and_installed_code_agree():
    rows = mlflow.pyfunc.load_model(FORMAT_2 / "selective").predict(pd.DataFrame({"audio": CLIPS}))
    predictions = list(map(Predictor(StoredModel.read(FORMAT_2 / "selective")).predict, CLIPS))
    assert rows["confidence"].tolist() == [prediction.confidence for prediction in predictions]
    assert rows["intent"].tolist() == [prediction.intent for prediction in predictions]


def test_networks_keep_checkpoint_keys():
    for description, keys_by_variant in json.loads((FORMAT_2 / "checkpoint-keys.json").read_bytes()).items():
        features, task = description.split(", ")
        head = HeadSpec(5, per_frame=task == "sentences")
        for variant, expected_keys in keys_by_variant.items():
            is_selective = variant == "selective"
            network = SelectiveNetwork(features, head) if is_selective else FilmNetwork(variant, features, head, 5)
            assert sorted(network.state_dict()) == expected_keys.split()


def test_model_can_be_calibrated_and_warm_started(cache_directory, tmp_path, monkeypatch):
    directory = shutil.copytree(FORMAT_2 / "selective", tmp_path / "model")
    card = json.loads((directory / "artifacts" / "card.json").read_bytes())
    card["history"]["provenance"] |= {"weights": (FORMAT_2 / "selective.safetensors").as_uri(), "max_clips": 40}
    write_file(directory / "artifacts" / "card.json", json.dumps(card))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLU_CACHE_DIR", str(cache_directory))
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    options = ["--data", str(write_file(tmp_path / "sentences.yaml", GRAMMAR_YAML))]

    assert main(["calibrate", "--model", str(directory), *options]) == 0
    old, calibrated = StoredModel.read(directory), registry.read_model("models:/selective/1")[0]
    assert (calibrated.files, calibrated.card.recognizer) == (old.files, old.card.recognizer)

    options += ["--voices", "espeak", "--epochs", "1", "--lr", "1e-9"]
    assert main(["train-selective", "--base", str(directory), *options]) == 0
    commands = [file.read_bytes() for file in (FORMAT_2 / "clips").glob("*-[lm]i*s.flac")]
    old_texts, new_texts = (
        [Predictor(model).predict(clip, threshold=0).text for clip in commands]
        for model in (old, registry.read_model("models:/selective/2")[0])
    )
    assert new_texts == old_texts
