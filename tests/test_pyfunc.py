"""A logged model's input formats, parameters and input example, through the code of MLflow's scoring server."""

import base64
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

from slu.runtime.artifact.files import StoredModel
from slu.serving.predictor import Predictor
from slu.tracking.packaging import log_model
from tests.helpers import FORMAT_1, encode_audio, generate_tone

CLIPS = [encode_audio(generate_tone(300)), encode_audio(generate_tone(900))]
FIRST, SECOND = (base64.b64encode(clip).decode() for clip in CLIPS)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    mlflow.set_tracking_uri(f"sqlite:///{directory}/mlflow.db")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setattr(mlflow.pyfunc, "load_model", lambda *_, **__: pytest.fail("logging loaded the model"))
        with mlflow.start_run(experiment_id="0"):
            uri = log_model(StoredModel.read(FORMAT_1 / "model"))
    return Path(mlflow.artifacts.download_artifacts(uri))


@pytest.fixture(scope="module")
def model(model_directory):
    return mlflow.pyfunc.load_model(str(model_directory))


def post_json(model, body):
    response = invocations(json.dumps(body), "application/json", model, model.metadata.get_input_schema())
    return json.loads(response.response)["predictions"]


@pytest.mark.parametrize("clips", [[FIRST, SECOND], [SECOND], [FIRST, "junk", SECOND], [FIRST, None]], ids=len)
def test_every_request_format_returns_one_row_per_clip(model, clips):
    records = [{"audio": clip} for clip in clips]
    expected = [post_json(model, {"dataframe_records": [record]})[0] for record in records]
    assert [row["reason"] == "unreadable" for row in expected] == [clip not in (FIRST, SECOND) for clip in clips]
    for key in ("inputs", "instances"):
        for value in (clips, records, {"audio": clips}, {"id": ["a"] * len(clips), "audio": clips}):
            assert post_json(model, {key: value}) == expected
    assert post_json(model, {"dataframe_records": records}) == expected


def test_predict_accepts_dictionary_and_keeps_index_of_frame(model):
    expected = model.predict(pd.DataFrame({"id": [1, 2], "audio": CLIPS}, index=[7, 3]))
    assert expected.index.tolist() == [7, 3]
    for clips in (CLIPS, [FIRST, SECOND]):
        assert model.predict({"audio": clips}).equals(expected.reset_index(drop=True))
    assert model.predict({"audio": []}).empty


def test_spark_task_returns_one_row_for_list_cell(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", SimpleNamespace(TaskContext=SimpleNamespace(get=object)))
    assert model.predict(pd.DataFrame({"audio": [[FIRST, SECOND]]}))["reason"].tolist() == ["unreadable"]


@pytest.mark.parametrize("model_input", [CLIPS, CLIPS[0], pd.DataFrame({"sound": CLIPS})], ids=type)
def test_missing_column_gets_short_message(model, model_input):
    with pytest.raises(MlflowException, match="no column named 'audio'") as exception_info:
        model.predict(model_input)
    assert len(str(exception_info.value)) < 200


def test_context_applies_to_one_request(model, model_directory):
    speech = FORMAT_1 / "absolutely-not.flac"
    predictor, rows = Predictor(StoredModel.read(model_directory)), {"audio": [speech.read_bytes()]}
    intent = predictor.predict(speech.read_bytes(), 0).intent
    other_intents = [name for name in predictor.card.intents if name != intent]
    answer = model.predict(rows, params={"threshold": 0.0, "context": json.dumps({"intents": other_intents})})
    assert (answer["intent"][0], answer["reason"][0]) == (None, "inactive_intent")
    assert model.predict(rows, params={"threshold": 0.0})["intent"][0] == intent


@pytest.mark.parametrize(
    ("context", "expected_start"),
    [
        ('{"intents": ["Absent"]}', "context.intents: 'Absent'"),
        ('{"intent": []}', "context: 'intent'"),
        ('{"lists": {"name": ["Lamp"]}}', "context.lists"),
        ("{", "context is not valid JSON"),
    ],
)
def test_invalid_context_is_status_400_that_names_key(model, context, expected_start):
    with pytest.raises(MlflowException) as exception_info:
        post_json(model, {"inputs": [FIRST], "params": {"context": context}})
    assert exception_info.value.get_http_status_code() == 400
    assert json.loads(exception_info.value.serialize_as_json())["message"].startswith(expected_start)


def test_input_example_is_small_and_scored(model, model_directory):
    text = (model_directory / "serving_input_example.json").read_text()
    assert len(text) < 5000
    (row,) = post_json(model, json.loads(text))
    assert row["confidence"] == model.predict(model.input_example)["confidence"][0]
