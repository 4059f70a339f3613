import signal
from contextlib import ExitStack
from itertools import product

import mlflow
import pytest
from hypothesis import settings

from benchmarks.server import run_server
from slu.data.clips import ClipKind, Split
from slu.runtime.grammar.command import Command
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import ESPEAK_VARIANTS, load_voices
from tests.helpers import PHRASES_BY_INTENT, build_environment, encode_audio, run_entry_point, write_file

# Each of these fixtures has a store, with a model that is trained once for each process that needs it.
WORKSPACE_FIXTURES = {"classifier_workspace", "ctc_workspace"}

pytest_plugins = ["tests.sentence_model", "tests.transducer_store"]
# A shell's background job ignores SIGINT, and the subprocesses that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Make xdist run the tests that share a workspace in one process, in order."""
    for item in items:
        for fixture_name in WORKSPACE_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture_name))


@pytest.fixture(scope="session")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def classifier_workspace(tmp_path_factory, cache_directory):
    """A working directory in which `train.csv` lists 20 speakers' recordings, and `new.csv` those of 30 others."""
    workspace, voice = tmp_path_factory.mktemp("a user's workspace"), load_voices([]).espeak
    variants_by_manifest = {"train": ESPEAK_VARIANTS[:40:2], "new": ESPEAK_VARIANTS[1:40:2] + ESPEAK_VARIANTS[41:]}
    endings = ("", "!", "?", ".", ",")
    for name, variants in variants_by_manifest.items():
        prompts = [
            TtsPrompt(text, text + ending, voice, f"en-us+{variant}", ClipKind.COMMAND, Split.TRAIN, Command(intent))
            for variant, (intent, text), ending in product(variants, PHRASES_BY_INTENT.items(), endings)
        ]
        rows = ["path,intent,speaker"]
        for index, clip in enumerate(synthesize_prompts(prompts, cache_directory, "Synthesizing")):
            write_file(workspace / name / f"{index:03}.wav", encode_audio(0.5 * clip.read()))
            rows.append(f"{name}/{index:03}.wav,{clip.intent},{clip.speaker}")
        write_file(workspace / f"{name}.csv", "\n".join(rows))
    return workspace


@pytest.fixture(scope="session")
def classifier_training(classifier_workspace, cache_directory):
    """The completed `mlflow run` of `train_film` in `classifier_workspace`, with a relative path and no network."""
    offline_variables = {"HF_HUB_OFFLINE": "1", "HF_HOME": classifier_workspace / "no models"}
    parameters = {"data": "train.csv", "features": "logmel", "epochs": 11, "batch_size": 24, "lr": "3e-3"}
    process = run_entry_point("train_film", classifier_workspace, cache_directory, offline_variables, **parameters)
    assert process.returncode == 0, process.stderr[-3000:]
    return process


@pytest.fixture
def mlflow_client(classifier_training, classifier_workspace, cache_directory, monkeypatch):
    """A client of the store in `classifier_workspace`, which also becomes this process's store and directory."""
    monkeypatch.chdir(classifier_workspace)
    monkeypatch.setenv("SLU_CACHE_DIR", str(cache_directory))
    mlflow.set_tracking_uri(f"sqlite:///{classifier_workspace}/mlflow.db")
    return mlflow.MlflowClient()


@pytest.fixture(scope="session")
def classifier_directory(classifier_training, classifier_workspace, tmp_path_factory):
    """The path, as a string, of the downloaded model that `classifier_training` registered."""
    mlflow.set_tracking_uri(f"sqlite:///{classifier_workspace}/mlflow.db")
    return mlflow.artifacts.download_artifacts("models:/slu-film/1", dst_path=str(tmp_path_factory.mktemp("model")))


@pytest.fixture
def start_server(tmp_path):
    """A function that runs an MLflow server command on a free loopback port, and returns its URL once it responds."""
    variables = build_environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    with ExitStack() as stack:
        yield lambda *command: stack.enter_context(run_server([*command, "--workers", "1"], tmp_path, variables))[0]
