"""`build` with the real transducer, the entry points that read its versions, and the storage of large files."""

import os
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository

from slu.cli import main
from slu.data.clips import ClipKind, Split
from slu.runtime.artifact.files import StoredModel
from slu.runtime.decoding.transducer import ENCODER_WEIGHTS_FILE, TOKENS_FILE, TRANSDUCER_FILES, Transducer
from slu.runtime.errors import UserError
from slu.runtime.types import SAMPLE_RATE
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor
from slu.tracking import registry
from slu.tracking.packaging import log_model
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices
from tests.helpers import (
    FORMAT_2,
    encode_audio,
    generate_tone,
    get_description,
    get_latest_run,
    read_table,
    run_entry_point,
    write_file,
)
from tests.live import LIGHTS_ON_TEXT, build_stream, synthesize_speech

pytestmark = pytest.mark.xdist_group("transducer")

SENTENCES = """
language: en
intents:
  Light: {data: [{sentences: ["turn on the {room} lights"]}]}
  Music: {data: [{sentences: ["play some music"]}]}
lists:
  room: {values: [kitchen, bedroom]}
"""
OPTIONS = ["--data", "sentences.yaml", "--voices", "espeak", "--max-clips", "2"]
FIRST_VERSION = "models:/slu-pretrained/1"


@pytest.fixture(scope="module")
def build_process(store_directory, transducer_cache):
    """A real `mlflow run`, whose Piper voice does not exist and whose standard error lists every import."""
    write_file(store_directory / "sentences.yaml", SENTENCES)
    variables = {"HF_HUB_OFFLINE": 1, "PYTHONPROFILEIMPORTTIME": 1}
    parameters = {"data": "sentences.yaml", "voices": "en_US-absent-low", "max_clips": 2}
    process = run_entry_point("build", store_directory, transducer_cache, variables, **parameters)
    assert process.returncode == 0, process.stderr[-3000:]
    return process


@pytest.fixture
def client(build_process, store_client, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return store_client


@pytest.fixture(scope="module")
def command_audio(transducer_cache):
    text = "play some music"
    prompt = TtsPrompt(text, text, load_voices([]).espeak, "en-us+m3", ClipKind.COMMAND, Split.TEST)
    return encode_audio(0.5 * synthesize_prompts([prompt], transducer_cache, "Speaking")[0].read())


def get_weights_path(uri):
    return registry.read_model(uri)[0].get_path(ENCODER_WEIGHTS_FILE)


def test_build_registers_staged_version_without_torch(client, build_process):
    imported_modules = {line.rpartition("|")[2].strip() for line in build_process.stderr.splitlines()}
    assert ("slu.evaluation.pretrained" in imported_modules, "torch" in imported_modules) == (True, False)
    version = client.get_model_version_by_alias("slu-pretrained", "staging")
    assert version.tags.items() >= {"architecture": "pretrained", "features": "parakeet", "stage": "staging"}.items()
    card = registry.read_model_card(FIRST_VERSION)[0]
    assert (card.environments, card.calibration.threshold) == ([], card.recognizer.min_threshold)
    run = client.get_run(version.run_id)
    assert "SYNTHETIC" in get_description(run).partition("\n")[0]
    assert "could not be downloaded, so eSpeak NG spoke" in get_description(run)
    predictions = read_table(run, "predictions.csv")
    assert (predictions["kind"] == "command").sum() == 2
    assert predictions["clip"].is_unique
    assert predictions["transcript"].any()
    assert build_process.stdout.splitlines()[-1].startswith("Next:  slu predict models:/slu-pretrained@staging")


def test_second_build_reuses_encoder_outputs_and_links_weights(
    client, store_directory, transducer_cache, command_audio, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Transducer, "encode", lambda *_: pytest.fail("the encoder ran"))
        assert main(["build", *OPTIONS, "--name", "linked"]) == 0
    first, second = get_weights_path(FIRST_VERSION), get_weights_path("models:/linked/1")
    assert first != second
    assert second.is_relative_to(store_directory)
    assert first.samefile(second)
    assert {path.stat().st_nlink for path in transducer_cache.glob(f"*/*/{ENCODER_WEIGHTS_FILE}")} == {1}
    model = mlflow.pyfunc.load_model("models:/linked/1")
    assert model.metadata.flavors["python_function"]["artifacts"].keys() >= {"card", *TRANSDUCER_FILES}
    assert model.predict(pd.DataFrame({"audio": [command_audio]}))["best_guess"].tolist() == ["Music"]


@pytest.mark.parametrize(
    ("lead_in", "correction"), [(None, None), ("I do not want you to", None), (None, "cancel that")]
)
def test_soft_negation_or_correction_is_rejected_in_clip_and_stream(client, transducer_cache, lead_in, correction):
    before, after = (0.18 * synthesize_speech(transducer_cache, text) if text else 0 for text in (lead_in, correction))
    samples = build_stream(1, before, synthesize_speech(transducer_cache, LIGHTS_ON_TEXT), after, 4)
    predictor = Predictor(registry.read_model(FIRST_VERSION)[0])
    (segment,) = Listener(predictor).listen([samples])
    for prediction in (predictor.predict(samples, sample_rate=SAMPLE_RATE), segment.prediction):
        if lead_in or correction:
            assert prediction.abstained
            assert (
                prediction.detail == f'other words were heard: "{prediction.transcript}", nearest to "{LIGHTS_ON_TEXT}"'
            )
        else:
            assert (prediction.intent, prediction.slots) == ("Light", {"room": "kitchen"})


def test_build_tests_on_recordings(client, store_directory, command_audio):
    write_file(store_directory / "recordings" / "Music" / "music.wav", command_audio)
    assert main(["build", *OPTIONS, "--data", "sentences.yaml,recordings", "--name", "recorded"]) == 0
    commands = read_table(get_latest_run(client, "build"), "predictions.csv").query("kind == 'command'")
    assert [Path(clip).name for clip in commands["clip"]] == ["music.wav"] * 2
    assert client.get_model_version("recorded", "1").tags["synthetic_speech"] == "false"


def test_other_entry_points_default_to_built_version(client, capsys):
    assert main(["calibrate"]) == 0
    assert registry.get_version_by_alias("slu-pretrained", "staging").number == 2
    assert get_weights_path("models:/slu-pretrained/2").samefile(get_weights_path(FIRST_VERSION))
    assert main(["evaluate-noise", "--snrs", "10"]) == 0
    assert "slu-pretrained v2 guesses" in capsys.readouterr().out
    assert main(["promote", "--allow-uncertified"]) == 1
    assert "There are only 2 test clips" in get_description(get_latest_run(client, "promote"))
    assert main(["train-film", "--base", FIRST_VERSION]) == 2
    assert "build made it, so it has no trained network" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected_messages"),
    [
        (["--language", "ja"], ["'ja'", "de, el, en", "train_film"]),
        (["--data", "turkish.yaml"], ["'tr'", "de, el, en", "train_film"]),
        (["--data", "sentences.yaml,unlisted"], ["needs sentences for every intent", "Stop"]),
        (["--data", "unlisted"], ["needs sentences for every intent", "Stop"]),
        (["--voices", "nobody"], ["neither espeak"]),
        (["--noise", "sentences.yaml"], ["noise must be a directory"]),
    ],
)
def test_input_is_validated_before_download(client, store_directory, monkeypatch, capsys, options, expected_messages):
    write_file(store_directory / "turkish.yaml", SENTENCES.replace("language: en", "language: tr"))
    write_file(store_directory / "unlisted" / "Stop" / "tone.wav", encode_audio(generate_tone()))
    monkeypatch.setattr("slu.models.transducer.get_transducer_files", lambda _: pytest.fail("the weights were read"))
    assert main(["build", *OPTIONS, *options]) == 2
    error = capsys.readouterr().err
    assert [message for message in expected_messages if message not in error] == []


def test_failed_download_lists_files_and_registers_nothing(client, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert main(["build", *OPTIONS, "--name", "offline"]) == 2
    error = capsys.readouterr().err
    assert (error.count("hf download nvidia/"), "logmel" in error) == (2, False)
    assert registry.get_version_by_alias("offline", "staging") is None


def test_failed_write_leaves_no_logged_model(client, store_directory, monkeypatch):
    def write_partially(source, target):
        Path(target).write_bytes(b"partial")
        raise OSError("No space left on device")

    def list_models():
        return len(client.search_logged_models(["0"])), sorted(store_directory.glob("mlruns/0/models/*/**/*.*"))

    model, expected_models = registry.read_model(FIRST_VERSION)[0], list_models()
    monkeypatch.setattr("slu.storage.files.shutil", SimpleNamespace(copyfile=write_partially))
    with mlflow.start_run(), pytest.raises(OSError, match="No space left"):
        log_model(model)
    assert list_models() == expected_models


@pytest.fixture
def small_model(tmp_path):
    """A model with a 2 MB placeholder for each of the transducer's files."""
    model = StoredModel.read(FORMAT_2 / "sentences")
    paths = {name: write_file(tmp_path / "source" / name, name.encode().ljust(2_000_000)) for name in TRANSDUCER_FILES}
    return StoredModel(model.card, {**model.files, **paths})


def test_file_is_copied_if_damaged_or_not_linkable(store_client, small_model, monkeypatch):
    def reject_link(*_):
        raise OSError("Operation not permitted")

    with mlflow.start_run():
        first = get_weights_path(log_model(small_model))
        with first.open("r+b") as file:
            file.write(b"damage")
        second = get_weights_path(log_model(small_model))
        monkeypatch.setattr(os, "link", reject_link)
        third = get_weights_path(log_model(small_model))
    source = small_model.get_path(ENCODER_WEIGHTS_FILE)
    assert [path.stat().st_nlink for path in (source, first, second, third)] == [1] * 4


def test_remote_transducer_is_downloaded_once(small_model, start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(start_server("mlflow", "server", "--backend-store-uri", "sqlite:///server.db"))
    with mlflow.start_run():
        uris = [log_model(small_model) for _ in range(2)]
    downloaded_names, download_file, cache = [], HttpArtifactRepository._download_file, tmp_path / "cache"

    def record_download(repository, remote_file_path, local_path):
        downloaded_names.append(Path(remote_file_path).name)
        download_file(repository, remote_file_path, local_path)
        if downloaded_names.count(TOKENS_FILE) == 1 and remote_file_path.endswith(TOKENS_FILE):
            Path(local_path).write_bytes(b"truncated")

    monkeypatch.setattr(HttpArtifactRepository, "_download_file", record_download)
    with pytest.raises(UserError, match="is damaged"):
        registry.read_model(uris[0], cache)
    assert not list(cache.glob("*/*/"))
    first, second = (registry.read_model(uri, cache)[0] for uri in uris)
    assert downloaded_names.count(ENCODER_WEIGHTS_FILE) == 2  # in the failed attempt, and once more
    assert first.files == second.files
    for name in TRANSDUCER_FILES:
        assert first.get_path(name).read_bytes() == small_model.get_path(name).read_bytes()
    assert {first.get_path(name).parent for name in TRANSDUCER_FILES} == set(cache.glob("*/*/"))
