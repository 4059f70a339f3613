"""A classifier that runs a second network, on the other size of Whisper, when its confidence is intermediate."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.cli import main
from slu.runtime.recognizers.classifier import ClassifierRecognizer
from slu.runtime.recognizers.config import ClassifierConfig, SecondOpinionConfig
from slu.tracking import registry
from tests.helpers import build_model, get_child_runs, get_description, get_latest_run, read_table


def read_second_opinion(uri):
    return registry.read_model(uri)[0].files["second_opinion.onnx"]


def recognize_logits(logits, second_logits):
    """The classes are go, stop, other speech and no speech."""
    config = ClassifierConfig(second_opinion=SecondOpinionConfig())
    model = build_model(["go", "stop"], config, {"model.onnx": b"first", "second_opinion.onnx": b"second"})

    def run_second_network(waveform):
        assert second_logits is not None, "the second network ran"
        return {"logits": second_logits}

    networks = {
        b"first": lambda waveform: {"logits": logits, "environment": np.zeros(1)},
        b"second": run_second_network,
    }
    return ClassifierRecognizer(model, config, networks.get).recognize(np.zeros(0))


@pytest.mark.parametrize("first", [(0.95, 0.02, 0.02, 0.01), (0.1, 0.05, 0.84, 0.01), (0.01, 0.01, 0.01, 0.97)])
def test_clear_command_or_non_command_skips_second_network(first):
    result = recognize_logits(np.log(first), None)
    assert (result.logits.tolist(), result.used_second_opinion) == (np.log(first).tolist(), False)


@pytest.mark.parametrize(
    ("second", "expected_intent", "expected_reason"),
    [
        ((0.02, 0.96, 0.01, 0.01), "stop", "two close readings"),
        ((0.03, 0.01, 0.95, 0.01), "go", "other words were heard"),
    ],
)
def test_second_opinion_can_change_or_weaken_best_intent(second, expected_intent, expected_reason):
    result = recognize_logits(np.log([0.6, 0.3, 0.09, 0.01]), np.log(second))
    assert (result.best_command.intent, result.rejection_reason) == (expected_intent, expected_reason)
    assert (result.used_second_opinion, result.environment) == (True, "quiet")


@given(st.lists(st.floats(-30, 30), min_size=4, max_size=4), st.floats(-500, 500))
def test_second_opinion_depends_only_on_probabilities(logits, shift):
    result, shifted_result = (recognize_logits(np.array(logits) + offset, np.zeros(4)) for offset in (0, shift))
    assert result.used_second_opinion == shifted_result.used_second_opinion
    odds = np.exp(logits)
    if odds[:2].max() / odds.sum() > SecondOpinionConfig.max_probability:
        assert sorted(result.logits) == sorted(logits)


def test_second_opinion_is_trained_by_default_served_as_evaluated_and_warm_started(mlflow_client, tmp_path, capsys):
    train_command = ["train-film", "--name", "dual", "--copies", "1", "--batch-size", "16"]
    data_options = ["--data", "train.csv", "--voices", "espeak", "--max-clips", "40"]
    assert main([*train_command, *data_options, "--epochs", "2"]) == 0
    run = get_latest_run(mlflow_client, "train_film")
    assert run.data.params["second_opinion_model"] == "whisper-base"
    assert "The variants share that network" in get_description(run)
    graph = read_second_opinion("models:/dual/1")
    assert graph == read_second_opinion("models:/dual-baseline/1")
    assert 20e6 < len(graph) < 24e6

    baseline_run = get_child_runs(mlflow_client, run)["baseline"]
    assert baseline_run.data.metrics["second_opinions/0dB"] > 0
    logged_rows = read_table(baseline_run, "predictions.csv").query("environment == 'quiet' and kind == 'command'")
    assert logged_rows["second_opinion"].any()
    model_input = pd.DataFrame({"audio": [Path(path).read_bytes() for path in logged_rows["clip"]]})
    served_rows = mlflow.pyfunc.load_model("models:/dual-baseline/1").predict(model_input)
    assert served_rows["confidence"].tolist() == pytest.approx(logged_rows["confidence"].tolist(), abs=1e-6)

    model_directory = mlflow.artifacts.download_artifacts("models:/dual/1", dst_path=str(tmp_path))
    for truncated_graph in (graph[:500], b""):
        Path(model_directory, "artifacts", "second_opinion.onnx").write_bytes(truncated_graph)
        assert main(["predict", model_directory, "any.wav"]) == 2
        assert "is damaged" in capsys.readouterr().err

    assert main([*train_command, "--base", "models:/dual/1", "--epochs", "1"]) == 0
    assert read_second_opinion("models:/dual/2") != graph
