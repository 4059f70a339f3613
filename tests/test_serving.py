"""A classifier's predictions through pyfunc, HTTP, `Predictor` and `slu predict`."""

import base64
import csv
import io
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from scipy.signal import resample_poly

from slu.cli import main
from slu.runtime.audio.io import decode_audio
from slu.serving.predictor import Predictor, StoredModel
from tests.helpers import FORMAT_1, PHRASES_BY_INTENT, encode_audio, generate_tone, run_process, write_file

EXPECTED_COLUMNS = [
    "intent",
    "best_guess",
    "confidence",
    "abstained",
    "reason",
    "detail",
    "environment",
    "snr_db",
    "slots",
    "text",
    "transcript",
]


@pytest.fixture(scope="module")
def pyfunc_model(classifier_directory):
    return mlflow.pyfunc.load_model(classifier_directory)


@pytest.fixture(scope="module")
def clips(classifier_workspace):
    """The bytes of one recording of each intent, by a speaker who is not in the training data."""
    return [(classifier_workspace / "new" / f"{index:03}.wav").read_bytes() for index in (0, 5, 10)]


def predict_rows(pyfunc_model, audio, **params):
    return pyfunc_model.predict(pd.DataFrame({"audio": audio}), params=params or None)


def to_json_records(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def test_pyfunc_returns_one_row_per_clip_in_order(pyfunc_model, clips, classifier_workspace):
    silence, long_clip = encode_audio(np.zeros(9000)), encode_audio(generate_tone(seconds=40))
    path_bytes = str(classifier_workspace / "new" / "000.wav").encode()
    noise = encode_audio(np.random.default_rng(0).normal(0, 0.1, 16_000))
    rows = predict_rows(pyfunc_model, [*clips, b"", silence, long_clip, path_bytes, noise])
    assert rows.columns.tolist() == EXPECTED_COLUMNS
    assert rows["intent"].tolist() == [*PHRASES_BY_INTENT, *[None] * 5]
    assert rows["reason"].tolist()[:7] == [*[None] * 3, "unreadable", "no_speech", "too_long", "unreadable"]
    assert rows["abstained"].tolist() == [False] * 3 + [True] * 5
    assert rows["best_guess"].isna().tolist() == [False] * 3 + [True] * 4 + [False]
    assert rows["detail"].notna().tolist() == rows["abstained"].tolist()
    assert (rows["slots"].tolist(), set(rows["text"])) == (["{}"] * 3 + [None] * 5, {None})
    assert to_json_records(rows[1:2]) == to_json_records(predict_rows(pyfunc_model, clips[1:2]))


def test_pyfunc_does_not_open_string_as_path(pyfunc_model, classifier_workspace):
    rows = predict_rows(pyfunc_model, [str(classifier_workspace / "new" / "000.wav")])
    assert rows["reason"].tolist() == ["unreadable"]


def test_threshold_parameter_overrides_model_threshold(pyfunc_model, clips):
    rows = predict_rows(pyfunc_model, clips, threshold=1.0)
    assert (rows["intent"].tolist(), rows["best_guess"].tolist()) == ([None] * 3, list(PHRASES_BY_INTENT))
    assert set(rows["reason"]) == {"low_confidence"}
    with pytest.raises(ValueError, match="between 0 and 1"):
        predict_rows(pyfunc_model, clips, threshold=70.0)


def test_best_guess_is_invariant_to_encoding_gain_and_padding(pyfunc_model, clips):
    for intent, speech in zip(PHRASES_BY_INTENT, map(decode_audio, clips), strict=True):
        upsampled, noise_floor = resample_poly(speech, 3, 1), np.random.default_rng(0).normal(0, 1e-4, 48_000)
        files = [
            encode_audio(resample_poly(speech, 1, 2), 8000),
            encode_audio([upsampled, 0 * upsampled], 48_000, "wav", "pcm_s24le"),
            encode_audio(upsampled, 48_000, "mp3", "libmp3lame"),
            encode_audio(upsampled, 48_000, "ipod", "aac"),
            encode_audio(upsampled, 48_000, "webm", "libopus"),
            encode_audio(speech, codec="pcm_u8"),
            encode_audio(speech / 100),
            encode_audio(np.clip(speech * 5, -1, 1)),
            encode_audio(np.pad(speech, 80_000)),
            encode_audio(np.concatenate([noise_floor, speech, noise_floor])),
        ]
        assert predict_rows(pyfunc_model, files)["best_guess"].tolist() == [intent] * len(files)


def test_pyfunc_model_runs_without_torch_or_slu(classifier_directory, clips, tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'slu', 'onnx', 'piper_tts'])); import mlflow, pandas; "
        "model = mlflow.pyfunc.load_model(sys.argv[1]); "
        "print(model.predict(pandas.DataFrame({'audio': [sys.stdin.buffer.read()]}))['intent'][0])"
    )
    process = run_process(sys.executable, "-c", script, classifier_directory, cwd=tmp_path, stdin=clips[0])
    assert process.stdout == "no\n"
    requirements = Path(classifier_directory, "requirements.txt").read_text().split()
    package_names = {requirement.partition("==")[0] for requirement in requirements}
    assert package_names == {"mlflow", "av", "hassil", "numpy", "onnxruntime", "pandas", "soxr", "unicode-rbnf"}
    assert not list(Path(classifier_directory).rglob("*.pkl"))


def test_concurrent_http_requests_match_in_process_predictions(pyfunc_model, classifier_directory, clips, start_server):
    address = start_server("mlflow", "models", "serve", "-m", classifier_directory, "--env-manager", "local")
    files, invalid_values = [*clips, b"junk"], ["a", None, 7]
    multiline_base64 = base64.encodebytes(clips[0]).decode()
    json_values = [*(base64.b64encode(file).decode() for file in files), multiline_base64, *invalid_values]
    bodies = [
        {"dataframe_records": [{"audio": value} for value in json_values]},
        {"dataframe_split": {"columns": ["audio"], "data": [[value] for value in json_values]}},
        {"inputs": {"audio": json_values}},
        {"instances": [{"audio": value} for value in json_values]},
    ]

    def request_predictions(body):
        response = requests.post(f"{address}/invocations", json=body, timeout=30)
        assert "NaN" not in response.text  # NaN is not valid JSON, and browsers reject it.
        return response.json()["predictions"]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(request_predictions, bodies * 10))
    in_process_rows = predict_rows(pyfunc_model, [*files, clips[0], *invalid_values])
    expected = [pytest.approx(row) for row in to_json_records(in_process_rows)]
    assert all(rows == expected for rows in results)
    assert [row["intent"] for row in results[0]] == [*PHRASES_BY_INTENT, None, "no", None, None, None]
    assert request_predictions({"inputs": json_values[:2]}) == expected[:2]
    response = requests.post(f"{address}/invocations", json=bodies[0] | {"params": {"threshold": 70}}, timeout=30)
    assert (response.status_code, response.json()["message"]) == (400, "threshold must be between 0 and 1, not 70.0")


def test_array_and_encoded_file_give_same_prediction(classifier_directory, clips):
    predictor = Predictor(StoredModel.read(classifier_directory))
    samples = np.round(resample_poly(decode_audio(clips[0]), 441, 160) * 32768).astype(np.int16)
    expected = predictor.predict(encode_audio(samples / 32768, 44_100))
    assert expected.intent == "no"
    for array in (samples, samples / 32768, samples.astype(np.int32) << 16, np.column_stack([samples, samples])):
        assert predictor.predict(array, sample_rate=44_100) == expected
    for array, sample_rate, expected_reason in (
        (samples[None], 44_100, "unreadable"),
        (samples * np.nan, 44_100, "unreadable"),
        (samples, 44, "unreadable"),
        (samples[:0], 44_100, "unreadable"),
        (np.tile(samples, 40), 8000, "too_long"),
    ):
        assert predictor.predict(array, sample_rate=sample_rate).reason == expected_reason
    with pytest.raises(ValueError, match="sample_rate"):
        predictor.predict(samples)


def test_predict_reads_directory_and_fails_for_unreadable_file(classifier_directory, clips, tmp_path, capsys):
    for name, content in {"a.wav": clips[0], "b/c.wav": clips[1], "d.wav": b"junk", "._a.wav": b"x"}.items():
        write_file(tmp_path / name, content)
    assert main(["predict", classifier_directory, str(tmp_path), "missing.wav"]) == 1
    outcomes = [(row["intent"], row["reason"]) for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]
    assert outcomes == [("no", ""), ("'=play $5$", ""), ("", "unreadable"), ("", "unreadable")]
    assert main(["predict", classifier_directory, str(tmp_path / "b"), "--format", "jsonl"]) == 0
    assert json.loads(capsys.readouterr().out)["intent"] == "=play $5$"


def test_predict_reads_stdin_and_writes_utf8_in_any_locale(classifier_directory, clips):
    command = ("slu", "predict", classifier_directory, "-", "--format", "jsonl")
    process = run_process(*command, stdin=clips[2], PYTHONIOENCODING="cp1252")
    assert (process.returncode, json.loads(process.stdout)["intent"]) == (0, "افتح")


@pytest.mark.parametrize("file_name", ["card.json", "model.onnx"])
@pytest.mark.parametrize("byte_count", [0, 500])
def test_predict_rejects_truncated_model_file(tmp_path, capsys, file_name, byte_count):
    path = shutil.copytree(FORMAT_1 / "model", tmp_path / "model") / "artifacts" / file_name
    path.write_bytes(path.read_bytes()[:byte_count])
    assert main(["predict", str(tmp_path / "model"), "any.wav"]) == 2
    assert "is damaged" in capsys.readouterr().err
