"""Fixtures for the tests that use the real transducer. Their modules share one process, and so one conversion."""

import shutil
from pathlib import Path

import mlflow
import pytest

from slu.evaluation.pretrained import assemble_pretrained_model
from slu.grammar.loading import read_grammar
from slu.models.parakeet import get_transducer_files
from slu.runtime.artifact.card import Certificate, Provenance
from slu.runtime.artifact.files import ARTIFACT_DIRECTORY
from tests.helpers import write_file


@pytest.fixture(scope="session")
def transducer_cache(cache_directory):
    """The session's cache directory, with the converted transducer in it."""
    get_transducer_files(cache_directory)
    return cache_directory


@pytest.fixture(scope="module")
def store_directory(tmp_path_factory, transducer_cache):
    """The working directory of one module's tests, with their store. It is removed, since a store takes 650 MB."""
    directory = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setenv("SLU_CACHE_DIR", str(transducer_cache))
        yield directory
    shutil.rmtree(directory)


@pytest.fixture
def store_client(store_directory, monkeypatch):
    """The client of the module's store. Plots are not rendered, which would take a second each."""
    monkeypatch.setattr("slu.tracking.runs.log_plots", lambda *_: None)
    mlflow.set_tracking_uri(f"sqlite:///{store_directory}/mlflow.db")
    return mlflow.MlflowClient()


@pytest.fixture(scope="session")
def build_transducer_model(transducer_cache, tmp_path_factory):
    """A function from a sentence file's text to the `StoredModel` that `build` would register, without its test."""

    def build(sentences, language="en"):
        errors, path = [], write_file(tmp_path_factory.mktemp("sentences") / "sentences.yaml", sentences)
        grammar = read_grammar([path], language, errors)
        assert not errors
        provenance = Provenance("test", "pretrained", "parakeet", None, "", {}, language=grammar.language)
        return assemble_pretrained_model(grammar, Certificate(False, 0.02), provenance, transducer_cache)

    return build


def write_model_directory(model, directory):
    """Write the files that `slu` reads from a model's directory, with links to the large ones. Return `directory`."""
    (directory / ARTIFACT_DIRECTORY).mkdir(parents=True)
    for name, file in model.to_files().items():
        path = directory / ARTIFACT_DIRECTORY / name
        path.hardlink_to(file) if isinstance(file, Path) else path.write_bytes(file)
    return directory
