"""CTC models, through every entry point and interface."""

import base64
import csv
import io
import json
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from hassil import Intents, recognize

from slu.cli import main
from slu.data.clips import ClipKind, Split
from slu.evaluation.capabilities import find_lost_capabilities
from slu.runtime.artifact.files import RESCORER_FILE, SELECTOR_FILE
from slu.serving.predictor import Predictor, StoredModel
from slu.tracking import registry
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices
from tests.helpers import (
    encode_audio,
    generate_tone,
    get_child_runs,
    get_description,
    get_latest_run,
    list_artifacts,
    predict_with_spark,
    read_table,
    write_file,
)
from tests.sentence_model import COMMANDS_BY_TEXT, GRAMMAR_YAML, HARD_NEGATIVES


@pytest.fixture
def mlflow_client(ctc_workspace, cache_directory, monkeypatch):
    monkeypatch.chdir(ctc_workspace)
    monkeypatch.setenv("SLU_CACHE_DIR", str(cache_directory))
    mlflow.set_tracking_uri(f"sqlite:///{ctc_workspace}/mlflow.db")
    return mlflow.MlflowClient()


@pytest.fixture(scope="module")
def predictions(ctc_workspace, ctc_model_directory):
    recordings = pd.read_csv(ctc_workspace / "recordings.csv")[["path", "spoken_text"]]
    recordings["audio"] = [(ctc_workspace / path).read_bytes() for path in recordings["path"]]
    return recordings.join(mlflow.pyfunc.load_model(ctc_model_directory).predict(recordings[["audio"]]))


def test_accepted_commands_have_text_that_hassil_matches(predictions, ctc_workspace):
    commands = predictions[predictions["spoken_text"].isin(list(COMMANDS_BY_TEXT))]
    intents = Intents.from_files([ctc_workspace / "sentences.yaml"])
    assert commands["abstained"].mean() < 0.3
    for row in commands[~commands["abstained"]].itertuples():
        intent, slots = COMMANDS_BY_TEXT[row.spoken_text]
        assert (row.intent, row.slots) == (intent, json.dumps(slots, ensure_ascii=False))
        matched = recognize(row.text, intents)
        assert (matched.intent.name, {name: entity.value for name, entity in matched.entities.items()}) == (
            intent,
            slots,
        )


def test_hard_negatives_are_rejected(predictions):
    hard_negatives = predictions[predictions["spoken_text"].isin(HARD_NEGATIVES)]
    rejected = hard_negatives[hard_negatives["abstained"]]
    assert len(rejected) > 0.95 * len(hard_negatives)
    assert rejected[["intent", "slots", "text"]].isna().all(axis=None)
    assert set(rejected["detail"].str.partition(":")[0]) <= {"other words were heard", "two close readings"}


def test_zero_threshold_returns_command_for_any_scored_clip(ctc_model_directory, predictions):
    predictor = Predictor(StoredModel.read(ctc_model_directory))
    white_noise = encode_audio(np.random.default_rng(0).normal(0, 0.1, 16_000))
    tones = [encode_audio(generate_tone(seconds=seconds)) for seconds in (0.06, 30)]
    for audio in (white_noise, *tones, *predictions["audio"][3:9]):
        assert predictor.predict(audio).abstained
        forced = predictor.predict(audio, threshold=0)
        assert (forced.intent in ("Switch", "Timer"), bool(forced.slots), bool(forced.text)) == (True,) * 3


def test_every_interface_gives_same_predictions(
    predictions, ctc_model_directory, mlflow_client, start_server, capsys, monkeypatch
):
    sample = predictions[:5]
    output_columns = sample.drop(columns=["path", "spoken_text", "audio"])
    expected = [pytest.approx(row) for row in json.loads(output_columns.to_json(orient="records", double_precision=15))]
    address = start_server("mlflow", "models", "serve", "-m", ctc_model_directory, "--env-manager", "local")
    body = {"dataframe_records": [{"audio": base64.b64encode(audio).decode()} for audio in sample["audio"]]}
    served = requests.post(f"{address}/invocations", json=body, timeout=30).json()["predictions"]
    assert served == expected

    assert main(["predict", ctc_model_directory, *sample["path"]]) == 0
    assert [row["slots"] or None for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == list(
        sample["slots"]
    )
    assert main(["predict", ctc_model_directory, *sample["path"], "--format", "jsonl"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["slots"] for line in lines] == [slots and json.loads(slots) for slots in sample["slots"]]
    assert predict_with_spark(ctc_model_directory, sample["audio"], monkeypatch) == expected


def test_train_film_compares_variants_on_intents_and_slots(mlflow_client):
    parent = get_latest_run(mlflow_client, "train_film")
    assert len(list_artifacts(mlflow_client, parent, "plots")) == 8
    assert parent.data.params["recipe.talker_share"] == "0.3"
    assert read_table(parent, "tables/slot_accuracy.csv")["slot"].tolist() == ["minutes", "power", "room"]
    for run in get_child_runs(mlflow_client, parent).values():
        assert run.data.metrics["accuracy/clean"] > 0.85
        assert run.data.metrics["accuracy/slot_room"] > 0.7
        assert run.data.metrics["false_accepts/noise_alone"] == 0
    assert get_description(parent).startswith("**Tested on SYNTHETIC speech")
    assert any(f"{slot}=" in get_description(parent) for slot in ("room", "minutes", "power"))
    version = mlflow_client.get_model_version("slu-film", "1")
    assert (version.tags["synthetic_speech"], version.tags["certified"]) == ("true", "false")


def test_model_is_promoted_calibrated_and_evaluated_on_recordings(mlflow_client):
    assert main(["promote", "--data", "recordings.csv", "--allow-uncertified"]) == 0
    assert registry.get_version_by_alias("slu-film", "production").number == 1

    assert main(["calibrate", "--model", "models:/slu-film/1", "--data", "recordings.csv"]) == 0
    (before, _), (after, _) = (registry.load_model(f"models:/slu-film/{number}") for number in (1, "latest"))
    assert after.files == before.files
    assert after.card.calibration != before.card.calibration

    assert main(["evaluate-noise", "--model", "models:/slu-film/1", "--data", "recordings.csv", "--snrs", "20"]) == 0
    metrics = get_latest_run(mlflow_client, "slu-film v1").data.metrics
    assert metrics["accuracy/slot_minutes"] > 0.8
    assert metrics["false_accepts/out_of_scope"] < 0.05


def test_gate_counts_wrong_slot_as_error(mlflow_client, ctc_workspace, capsys):
    manifest = (ctc_workspace / "recordings.csv").read_text()
    write_file(ctc_workspace / "swapped.csv", manifest.replace(",kitchen,", ",Salón,"))
    assert main(["promote", "--model", "models:/slu-film/1", "--data", "swapped.csv", "--allow-uncertified"]) == 1
    assert "of its answers are wrong" in capsys.readouterr().out


def test_grammar_edit_reuses_cached_speech_and_reports_lost_values(mlflow_client, ctc_workspace, cache_directory):
    def count_cached_clips():
        return sum(len(file.read_text().split()) for file in cache_directory.glob("speech/*/keys.txt"))

    before = count_cached_clips()
    edited_yaml = GRAMMAR_YAML.replace("[kitchen,", "[kitchen, pantry,").replace("2..5", "3..5")
    write_file(ctc_workspace / "edited.yaml", edited_yaml)
    options = ["--epochs", "3", "--batch-size", "16", "--copies", "2", "--name", "edited", "--second-opinion", "false"]
    assert main(["train-film", "--base", "models:/slu-film/1", "--data", "edited.yaml", *options]) == 0
    command_count = len(read_table(get_latest_run(mlflow_client, "train_film"), "splits.csv"))
    assert 0 < count_cached_clips() - before < 0.8 * command_count
    assert get_latest_run(mlflow_client, "train_film").data.metrics["accuracy/slot_room"] > 0.7
    (old, _), (new, _) = registry.load_model("models:/slu-film/1"), registry.load_model("models:/edited/1")
    assert list(find_lost_capabilities(old, new).values()) == ["Timer with minutes=2"]
    assert list(find_lost_capabilities(new, old).values()) == ["Switch with room=pantry", "Timer with room=pantry"]


def test_recordings_get_most_likely_expansion_as_transcript(mlflow_client, ctc_workspace, capsys):
    write_file(ctc_workspace / "either.yaml", GRAMMAR_YAML.replace("set a timer", "(start a countdown|set a timer)"))
    write_file(ctc_workspace / "odd.csv", (ctc_workspace / "recordings.csv").read_text().replace(",5\n", ",99\n", 1))
    options = ["--voices", "espeak", "--features", "logmel", "--max-clips", "80", "--epochs", "1", "--name", "joined"]
    assert main(["train-film", "--data", "either.yaml,odd.csv", *options]) == 0
    assert "No sentence means the label of 1 recording(s)" in capsys.readouterr().out
    splits = read_table(get_latest_run(mlflow_client, "train_film"), "splits.csv")
    timers = splits.query("split == 'train' and intent == 'Timer'")
    assert set(timers[~timers["synthetic"] & ~timers["unfit"]]["said"]) == {"set a timer for five minutes"}
    assert RESCORER_FILE not in registry.load_model("models:/joined/1")[0].files


def test_intent_without_sentences_gives_classifier(mlflow_client, ctc_workspace, capsys):
    write_file(ctc_workspace / "partial.yaml", "Switch: [turn on the kitchen lights]")
    options = ["--voices", "espeak", "--features", "logmel", "--max-clips", "40", "--epochs", "1", "--name", "pooled"]
    assert main(["train-selective", "--data", "partial.yaml,recordings.csv", *options]) == 0
    assert "have recordings and no sentences: Timer" in capsys.readouterr().out
    assert registry.load_model("models:/pooled/1")[0].automaton is None


def test_selective_model_trains_in_german_with_espeak_only(mlflow_client, ctc_workspace, cache_directory):
    write_file(ctc_workspace / "de.yaml", 'an: ["schalte das Licht ein"]\nhell: ["Helligkeit {20..22:stufe}"]')
    options = ["--language", "de", "--voices", "espeak", "--max-clips", "120", "--epochs", "14", "--batch-size", "16"]
    assert main(["train-selective", "--data", "de.yaml", *options, "--copies", "2", "--second-opinion", "false"]) == 0
    run = get_latest_run(mlflow_client, "train_selective")
    assert {"accuracy", "selective_accuracy", "coverage", "ece", "aurc"} <= run.data.metrics.keys()
    assert len(list_artifacts(mlflow_client, run, "plots")) == 4
    voice = load_voices([], "de").espeak
    prompt = TtsPrompt("", "Helligkeit 21 bitte", voice, "de+zac", ClipKind.COMMAND, Split.TEST)
    (clip,) = synthesize_prompts([prompt], cache_directory, "")
    predictor = Predictor(registry.load_model("models:/slu-selective/1")[0])
    prediction = predictor.predict(encode_audio(clip.read()), threshold=0)
    assert (prediction.intent, prediction.slots, prediction.text) == ("hell", {"stufe": 21}, "Helligkeit 21")

    assert main(["calibrate"]) == 0
    score_runs = get_child_runs(mlflow_client, get_latest_run(mlflow_client, "calibrate"))
    assert list(score_runs) == ["plain softmax", "temperature scaling", "selection head"]
    before, after = (registry.load_model(f"models:/slu-selective/{number}")[0] for number in (1, 2))
    assert before.files[SELECTOR_FILE]
    assert after.files == before.files
    assert main(["promote"]) == 1
    assert get_latest_run(mlflow_client, "promote").data.tags["verdict"].startswith("slu-selective v2 was not promoted")


def test_train_film_rejects_voice_of_other_language(mlflow_client, capsys):
    assert main(["train-film", "--data", "sentences.yaml", "--voices", "de_DE-thorsten-medium"]) == 2
    assert "the first speaks 'de', but the language is 'en'" in capsys.readouterr().err


@pytest.mark.parametrize("file_name", ["sentences.json", "decoder.onnx"])
def test_predict_rejects_truncated_or_missing_file(ctc_model_directory, tmp_path, capsys, file_name):
    path = shutil.copytree(ctc_model_directory, tmp_path / "model") / "artifacts" / file_name
    for content in (path.read_bytes()[:500], b""):
        path.write_bytes(content)
        assert main(["predict", str(tmp_path / "model"), "any.wav"]) == 2
        message = capsys.readouterr().err
        assert "is damaged" in message
        assert str(tmp_path / "model") in message
    path.unlink()
    assert main(["predict", str(tmp_path / "model"), "any.wav"]) == 2
    assert file_name in capsys.readouterr().err
