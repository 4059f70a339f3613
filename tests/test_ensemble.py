"""The ensemble that training registers by default, and the limits on its trials. Accuracy is not tested here."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from slu.augmentation.noise import generate_noise_bank
from slu.augmentation.trials import Trial, build_per_snr_trials
from slu.cli import main
from slu.data.clips import ClipKind
from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.ensembles import select_models
from slu.evaluation.scoring import ScoredTrials
from slu.evaluation.trial_budget import TrialBudget
from slu.grammar.loading import read_grammar
from slu.models.transducer import extract_network
from slu.runtime.artifact.files import GRAPH_FILE
from slu.runtime.decoding.transducer import ENCODER_WEIGHTS_FILE
from slu.runtime.errors import UserError
from slu.runtime.grammar.command import Command
from slu.runtime.recognizers.config import CtcConfig, EnsembleConfig
from slu.runtime.result import RecognitionResult
from slu.settings import TrainFilmSettings
from slu.tracking import registry
from slu.training.ctc_task import CtcTask
from slu.training.warm_start import WarmStart
from tests.helpers import (
    build_clip,
    build_model,
    get_child_runs,
    get_description,
    get_latest_run,
    read_table,
    write_file,
)

pytestmark = pytest.mark.xdist_group("transducer")

SENTENCES = """
language: en
intents:
  Light: {data: [{sentences: ["lights on"]}]}
  Music: {data: [{sentences: ["play music"]}]}
"""
OPTIONS = ["--data", "sentences.yaml", "--voices", "espeak", "--max-clips", "8", "--epochs", "1", "--copies", "1"]
COMPACT_MODEL = build_model(["go", "stop"], CtcConfig(), {})
ENSEMBLE_CONFIG = EnsembleConfig(CtcConfig(), COMPACT_MODEL.card.calibration)


@pytest.fixture
def client(store_client, store_directory, monkeypatch):
    """The store's client, with fewer generated non-commands than a small run has, and without the slow rescorer."""
    write_file(store_directory / "sentences.yaml", SENTENCES)
    monkeypatch.setattr("slu.augmentation.corpus.SMALL_RUN_HELD_OUT_STRIDE", 50)
    monkeypatch.setattr("slu.augmentation.non_commands.SMALL_RUN_PROMPT_STRIDE", 100)
    monkeypatch.setattr("slu.training.ctc_task.fit_rescorer", lambda *_: None)
    return store_client


def read_model(name, number=1):
    return registry.read_model(f"models:/{name}/{number}")[0]


def test_train_film_registers_ensembles_and_calibrate_keeps_them(client):
    assert main(["train-film", *OPTIONS]) == 0
    parent, film, baseline = (
        get_latest_run(client, "train_film"),
        read_model("slu-film"),
        read_model("slu-film-baseline"),
    )
    variant, child_runs = film.card.provenance.architecture, get_child_runs(client, parent)
    assert list(child_runs) == ["baseline", "film", "film_snr", "baseline_ensemble", f"{variant}_ensemble"]
    assert read_table(parent, "comparison.csv")["variant"].tolist() == list(child_runs)
    assert "second_opinion=false" in get_description(parent).replace("\\", "")
    for model, name in ((film, variant), (baseline, "baseline")):
        network_run, ensemble_run = child_runs[name], child_runs[f"{name}_ensemble"]
        assert model.card.recognizer.network_calibration.threshold == network_run.data.metrics["threshold"]
        assert model.card.calibration.threshold == ensemble_run.data.metrics["threshold"]
        assert model.card.calibration.temperature == 1
        assert "transcript" in read_table(ensemble_run, "predictions.csv")
        assert "transcript" not in read_table(network_run, "predictions.csv")
        version = client.get_model_version(model.card.provenance.name, "1")
        assert (version.run_id, "Parakeet" in version.description) == (ensemble_run.info.run_id, True)
    assert film.get_path(ENCODER_WEIGHTS_FILE).samefile(baseline.get_path(ENCODER_WEIGHTS_FILE))

    assert main(["calibrate", "--model", "models:/slu-film/1"]) == 0
    child_runs = get_child_runs(client, get_latest_run(client, "calibrate"))
    assert list(child_runs) == ["plain softmax", "temperature scaling", "ensemble"]
    assert "transcript" not in read_table(child_runs["temperature scaling"], "predictions.csv")
    calibrated = read_model("slu-film", 2)
    assert (calibrated.card.recognizer, calibrated.files.keys()) == (film.card.recognizer, film.files.keys())


def test_compact_model_equals_network_of_ensemble(client):
    assert main(["train-selective", *OPTIONS]) == 0
    assert list(get_child_runs(client, get_latest_run(client, "train_selective"))) == ["selective_ensemble"]
    assert main(["train-selective", *OPTIONS, "--second-opinion", "false"]) == 0
    assert not get_child_runs(client, get_latest_run(client, "train_selective"))
    network, compact = extract_network(read_model("slu-selective")), read_model("slu-selective", 2)
    assert (network.files.keys(), network.files[GRAPH_FILE]) == (compact.files.keys(), compact.files[GRAPH_FILE])
    assert (network.card.recognizer, network.card.calibration) == (compact.card.recognizer, compact.card.calibration)


@pytest.mark.parametrize(
    ("settings", "language", "base_config", "expected"),
    [
        ({}, "en", None, True),
        ({"second_opinion": False}, "en", None, False),
        ({"features": "logmel"}, "en", None, False),
        ({"features": "logmel", "second_opinion": True}, "en", None, "needs whisper features"),
        ({}, "tr", None, False),
        ({"second_opinion": True}, "tr", None, "does not support 'tr'"),
        ({}, "en", CtcConfig(), False),
        ({"second_opinion": True}, "en", CtcConfig(), True),
        ({}, "en", ENSEMBLE_CONFIG, True),
        ({"second_opinion": False}, "en", ENSEMBLE_CONFIG, False),
    ],
)
def test_ensemble_follows_settings_language_and_base(tmp_path, settings, language, base_config, expected):
    path = write_file(tmp_path / "sentences.yaml", SENTENCES.replace("language: en", f"language: {language}"))
    task = CtcTask(TrainFilmSettings(**settings), read_grammar([path], language, []))
    warm_start = base_config and WarmStart(COMPACT_MODEL.card.provenance, base_config, None)
    assert not (base_config and task.find_warm_start_conflict(base_config))
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            task.select_ensemble_grammar(warm_start)
    else:
        assert (task.select_ensemble_grammar(warm_start) is not None) == expected


def build_result(correct_count, wrong_count, is_synthetic):
    """Return a result on 40 tuning clips. It abstains on those that it answers neither correctly nor wrongly."""
    answer = RecognitionResult([Command("go")], np.array([0.0, -9, -9]))
    results = [answer] * correct_count + [replace(answer, commands=[Command("stop")])] * wrong_count
    results += [replace(answer, rejection_log_odds=9.0)] * (40 - len(results))
    trials = [Trial(build_clip(index, is_synthetic=is_synthetic)) for index in range(40)]
    return EvaluationResult(COMPACT_MODEL, ScoredTrials(trials, results), 0.0, None, None)


@pytest.mark.parametrize(
    ("correct_count", "wrong_count", "is_synthetic", "allows_fallback", "expected_name"),
    [
        (15, 2, False, True, "film"),
        (29, 2, False, True, "film_ensemble"),
        (15, 1, False, True, "film_ensemble"),
        (15, 2, True, True, "film_ensemble"),
        (15, 2, False, False, "film_ensemble"),
    ],
)
def test_network_is_served_only_if_measurably_better_on_recordings(
    correct_count, wrong_count, is_synthetic, allows_fallback, expected_name
):
    network, ensemble = build_result(30, 2, is_synthetic), build_result(correct_count, wrong_count, is_synthetic)
    selection = select_models({"film": network}, {"film": ensemble}, allows_fallback)
    assert selection.served_names == {"film": expected_name}
    assert list(selection.results) == ["film", "film_ensemble"]


def test_budget_keeps_every_recording_and_balances_conditions():
    noise, budget = generate_noise_bank(), TrialBudget(command_seconds=30, non_commands_per_kind=3)
    for clip_count, is_synthetic, expected_count in ((30, True, 60), (120, True, 60), (120, False, 120)):
        clips = [build_clip(index, is_synthetic=is_synthetic) for index in range(clip_count)]
        sample = budget.sample_trials(build_per_snr_trials(clips, noise))
        assert list(Counter(trial.snr for trial in sample).values()) == [expected_count // 6] * 6
        assert len({trial.clip for trial in sample}) == min(clip_count, expected_count)
    kinds = (ClipKind.SCRAMBLED, ClipKind.OUT_OF_SCOPE)
    sample = budget.sample_trials([Trial(build_clip(index, None, kind=kind)) for kind in kinds for index in range(9)])
    assert Counter(trial.clip.kind for trial in sample) == {ClipKind.SCRAMBLED: 3, ClipKind.OUT_OF_SCOPE: 9}
