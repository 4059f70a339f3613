"""The entry points against a real store. The `classifier_training` fixture runs `train_film` through `mlflow run`."""

import io
import json
from pathlib import Path
from tempfile import gettempdir

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks import generated
from slu.cli import main
from slu.runtime.artifact.files import GRAPH_FILE
from slu.runtime.audio.io import decode_audio
from slu.serving.predictor import Predictor
from slu.settings import ENTRY_POINTS
from slu.tracking import registry
from tests.helpers import (
    FORMAT_2,
    PHRASES_BY_INTENT,
    PROJECT_ROOT,
    encode_audio,
    generate_tone,
    get_child_runs,
    get_description,
    get_latest_run,
    list_artifacts,
    read_table,
    run_entry_point,
    run_process,
    write_file,
)

LOGMEL_OPTIONS = ["--data", "train.csv", "--features", "logmel"]


def test_train_film_logs_variants_plots_and_versions(mlflow_client, classifier_training):
    variant_run = mlflow_client.get_run(mlflow_client.get_model_version("slu-film", "1").run_id)
    parent = mlflow_client.get_run(variant_run.data.tags["mlflow.parentRunId"])
    variants = get_child_runs(mlflow_client, parent)
    assert list(variants) == ["baseline", "film", "film_snr"]
    expected_keys = {
        "accuracy",
        "accuracy/clean",
        "accuracy/-5dB",
        "accuracy/in_kitchen",
        "environment_accuracy",
        "false_accepts",
    }
    for run in variants.values():
        assert expected_keys <= run.data.metrics.keys()
        assert run.data.metrics["accuracy/clean"] > 0.9
        assert len(mlflow_client.get_metric_history(run.info.run_id, "tune_loss")) == 11
        assert next(iter(run.data.metrics)) == "accuracy/0dB"  # The UI's comparison opens on it.
    assert variants["film_snr"].data.metrics["snr_error_db"] < 10
    assert len(list_artifacts(mlflow_client, parent, "plots")) == 8
    assert parent.data.params["lr"] == "3e-3"
    assert {"accuracy_by_snr.csv", "gain_over_baseline.csv"} <= list_artifacts(mlflow_client, parent, "tables")
    assert parent.data.tags["generated_noise"] == "true"
    assert "paired bootstrap interval" in get_description(parent)
    assert read_table(parent, "comparison.csv")["variant"].tolist() == list(variants)
    assert read_table(parent, "splits.csv").groupby("speaker")["split"].nunique().max() == 1
    assert classifier_training.stdout.splitlines()[-1].startswith("Next:  slu predict models:/slu-film@staging")
    for name in ("slu-film", "slu-film-baseline"):
        version = mlflow_client.get_model_version(name, "1")
        assert version.tags["certified"] == "false"
        for text in (version.description, get_description(mlflow_client.get_run(version.run_id))):
            assert "on logmel features, which classifies clips" in text
            assert f"/runs/{parent.info.run_id})" in text
        assert f"(#/models/{name}/versions/1)" in get_description(parent).partition("\n")[0]
    assert parent.info.run_name == "train_film: slu-film"
    assert "Not certified.**" in get_description(parent).partition("\n")[0]
    for text in (classifier_training.stdout, get_description(parent)):
        assert "The worst commands" in text
        assert "=play $5$" in text
    assert "'" not in "".join(read_table(parent, "comparison.csv").to_csv())
    assert "other words were heard" in set(read_table(variants["film"], "predictions.csv")["detail"])


def test_stored_model_contains_no_local_path(classifier_directory, classifier_workspace, mlflow_client):
    for file in (path for path in Path(classifier_directory).rglob("*") if path.is_file() and path.suffix != ".pyc"):
        for local_path in (str(classifier_workspace.parents[1]), str(PROJECT_ROOT), gettempdir() + "/", "en-us+"):
            assert local_path.encode() not in file.read_bytes(), file
    provenance = registry.load_model(classifier_directory)[0].card.provenance
    assert provenance.paths.data == [str(classifier_workspace / "train.csv")]


def test_served_confidence_equals_logged_confidence(mlflow_client):
    run = mlflow_client.get_run(mlflow_client.get_model_version("slu-film", "1").run_id)
    logged = read_table(run, "predictions.csv")
    clean = logged[(logged["environment"] == "quiet") & (logged["kind"] == "command")]
    audio = [Path(path).read_bytes() for path in clean["clip"]]
    served = mlflow.pyfunc.load_model("models:/slu-film/1").predict(pd.DataFrame({"audio": audio}))
    assert served["confidence"].tolist() == pytest.approx(clean["confidence"].tolist(), abs=1e-6)
    assert set(clean["intent"]) == {"no", "'=play $5$", "افتح"}
    assert set(served["best_guess"]) == set(PHRASES_BY_INTENT)


def test_seed_determines_graph(mlflow_client):
    for seed in "001":
        options = ["--name", "seeded", "--epochs", "1", "--max-clips", "40", "--seed", seed]
        assert main(["train-selective", *LOGMEL_OPTIONS, *options]) == 0
    models = [registry.load_model(f"models:/seeded/{number}")[0] for number in (1, 2, 3)]
    first, second, third = (model.files[GRAPH_FILE] for model in models)
    assert first == second != third
    assert registry.get_version_by_alias("seeded", "staging").number == 3
    stages = [mlflow_client.get_model_version("seeded", number).tags["stage"] for number in "123"]
    assert stages == ["superseded", "superseded", "staging"]


def test_versions_are_calibrated_promoted_and_rolled_back(mlflow_client, classifier_workspace, capsys):
    def get_stages():
        return [mlflow_client.get_model_version("gated", str(number)).tags["stage"] for number in (2, 3)]

    staged_option = ["--model", "models:/gated@staging"]
    assert main(["train-film", "--base", "models:/slu-film/1", "--name", "gated", "--epochs", "1"]) == 0
    assert main(["promote", *staged_option]) == 1
    assert "allow_uncertified" in capsys.readouterr().out
    assert registry.get_version_by_alias("gated", "production") is None
    refused, run_id = (
        mlflow_client.get_model_version("gated", "1"),
        get_latest_run(mlflow_client, "promote").info.run_id,
    )
    assert (refused.tags["promotion"], refused.tags["promotion_run"]) == ("refused", run_id)
    assert f"/runs/{run_id})" in refused.description.partition("\n")[0]
    assert main(["promote", "--model", "models:/slu-film/1", "--allow-uncertified"]) == 0
    assert registry.get_version_by_alias("slu-film", "production").number == 1
    assert mlflow_client.get_model_version("slu-film", "1").tags["promotion"] == "approved"

    assert main(["calibrate", *staged_option, "--data", "new.csv", "--max-risk", "0.05"]) == 0
    score_runs = get_child_runs(mlflow_client, get_latest_run(mlflow_client, "calibrate"))
    assert list(score_runs) == ["plain softmax", "temperature scaling"]
    assert all({"aurc", "ece", "nll", "coverage_at_max_risk"} <= run.data.metrics.keys() for run in score_runs.values())
    (before, _), (after, _) = registry.load_model("models:/gated/1"), registry.load_model("models:/gated@staging")
    assert after.files[GRAPH_FILE] == before.files[GRAPH_FILE]
    assert after.card.certificate.certified
    assert after.card.certificate.clips == 15 * after.card.certificate.speakers >= 300
    version, run = mlflow_client.get_model_version("gated", "2"), get_latest_run(mlflow_client, "calibrate")
    assert version.tags["certified"] == "true"
    for text in (version.tags["certified_for"], version.description, get_description(run).partition("\n")[0]):
        assert "a third clean and the rest at 0 to 20 dB" in text
    assert (run.info.run_name, run.data.params["model_read"]) == ("calibrate: gated v1", "models:/gated/1")
    assert max(len(line) for line in get_description(run).splitlines() if line.startswith("    ")) < 85

    assert main(["promote", *staged_option, "--data", "new.csv"]) == 0
    assert main(["calibrate", *staged_option, "--data", "new.csv"]) == 0
    assert get_stages() == ["production", "staging"]
    assert main(["promote", *staged_option, "--data", "new.csv"]) == 0
    assert get_stages() == ["archived", "production"]
    gate_rows = read_table(get_latest_run(mlflow_client, "promote"), "predictions_candidate.csv")
    test_digests = registry.load_model("models:/gated/3")[0].card.provenance.calibration_splits["test"]
    assert gate_rows[gate_rows["kind"] == "command"]["clip"].nunique() == len(test_digests) >= 30
    assert "The worst commands" in get_description(get_latest_run(mlflow_client, "promote"))

    assert main(["promote", "--model", "models:/gated/2", "--data", "new.csv"]) == 0
    assert get_stages() == ["production", "archived"]

    assert main(["train-selective", *LOGMEL_OPTIONS, "--name", "gated", "--epochs", "1", "--lr", "1e-6"]) == 0
    run = get_latest_run(mlflow_client, "train_selective")
    assert len(list_artifacts(mlflow_client, run, "plots")) == 4
    assert get_description(run).startswith("**THE MODEL IS NEAR CHANCE")
    assert "abstains on most clean commands" in get_description(run).partition("\n")[0]
    assert main(["promote", *staged_option, "--allow-uncertified"]) == 1
    assert "measurably worse than production" in get_latest_run(mlflow_client, "promote").data.tags["verdict"]
    assert [registry.get_version_by_alias("gated", alias).number for alias in ("production", "staging")] == [2, 4]


def test_evaluate_noise_compares_models_on_identical_mixtures(mlflow_client, classifier_workspace):
    # The model's most confident commands, labeled as non-commands, must be false accepts.
    predictor = Predictor(registry.load_model("models:/slu-film/1")[0])
    paths = pd.read_csv("new.csv")["path"]
    ranked_paths = sorted(paths, key=lambda path: -predictor.predict(Path(path).read_bytes()).confidence)
    write_file(classifier_workspace / "mislabeled.csv", f"path\n{ranked_paths[0]}\n{ranked_paths[1]}")
    write_file(classifier_workspace / "other" / "mislabeled.csv", f"path\n../{ranked_paths[2]}")
    models, non_commands = "models:/slu-film/1,models:/slu-film-baseline/1", "mislabeled.csv,other/mislabeled.csv"
    write_file(classifier_workspace / "no echo.wav", encode_audio(np.eye(1, 400, 100) / 2))
    options = ["--snrs", "-5,10", "--non-commands", non_commands, "--talk", "mislabeled.csv", "--rooms", "no echo.wav"]
    assert main(["evaluate-noise", "--model", models, *options]) == 0
    parent = get_latest_run(mlflow_client, "evaluate_noise")
    runs = get_child_runs(mlflow_client, parent)
    assert list(runs) == ["slu-film v1", "slu-film-baseline v1"]
    film, baseline = (read_table(run, "predictions.csv")[["clip", "environment", "snr_db"]] for run in runs.values())
    assert film.equals(baseline)
    run = runs["slu-film v1"]
    assert run.data.metrics["accuracy/in_white_at_10dB"] > 0.6
    assert run.data.metrics["coverage/-5dB"] < run.data.metrics["coverage/clean"]
    assert run.data.metrics["false_accepts/silence"] == 0
    assert run.data.metrics["coverage/scene_talker_5_dB_down"] < run.data.metrics["coverage/clean"]
    assert run.data.metrics["accuracy/scene_room"] == pytest.approx(run.data.metrics["accuracy/clean"], abs=0.03)
    supplied_rows = read_table(run, "predictions.csv").query("kind.str.endswith('mislabeled.csv')")
    assert supplied_rows.groupby("kind")["answered"].sum().tolist() == [2, 1]
    file_name = read_table(run, "confident_errors/index.csv")["audio"][0]
    assert f"{run.info.run_id}/artifacts/confident_errors)" in get_description(parent)
    audio_path = Path(mlflow_client.download_artifacts(run.info.run_id, f"confident_errors/{file_name}"))
    assert len(decode_audio(audio_path.read_bytes())) > 4000


def test_calibrate_rejects_training_clips(mlflow_client, classifier_workspace, capsys):
    splits = read_table(mlflow_client.search_runs(["0"], "params.lr = '3e-3'")[0], "splits.csv")
    training_rows = splits[splits["split"] == "train"].assign(intent=lambda rows: rows["intent"].str.lstrip("'"))
    manifest = training_rows.rename(columns={"name": "path"})[["path", "intent"]]
    manifest.to_csv(classifier_workspace / "trained.csv", index=False)
    assert main(["calibrate", "--model", "models:/slu-film/1", "--data", "trained.csv"]) == 2
    assert "has been used to fit the model" in capsys.readouterr().err


def test_calibrate_does_not_certify_on_training_speakers(mlflow_client, classifier_workspace):
    rows = pd.read_csv(classifier_workspace / "new.csv")
    training_speakers = pd.read_csv(classifier_workspace / "train.csv")["speaker"].unique()
    rows["speaker"] = training_speakers[pd.factorize(rows["speaker"])[0] % len(training_speakers)]
    rows.to_csv(classifier_workspace / "known_speakers.csv", index=False)
    options = ["--data", "known_speakers.csv", "--max-risk", "0.2"]
    assert main(["calibrate", "--model", "models:/slu-film-baseline/1", *options]) == 0
    certificate = registry.load_model("models:/slu-film-baseline@staging")[0].card.certificate
    assert (certificate.certified, " whom it has met" in certificate.advice) == (False, True)
    assert "espeak" not in certificate.advice


def test_calibrate_reports_swapped_labels_and_registers_nothing(mlflow_client, classifier_workspace, capsys):
    rows, before = pd.read_csv(classifier_workspace / "new.csv"), registry.get_version_by_alias("slu-film", "staging")
    rows.replace({"intent": {"no": "افتح", "افتح": "no"}}).to_csv(classifier_workspace / "swapped.csv", index=False)
    assert main(["calibrate", "--model", "models:/slu-film/1", "--data", "swapped.csv"]) == 2
    message = capsys.readouterr().err
    assert "labelled 'no' were heard as something else, mostly 'افتح'" in message
    assert "play" not in message
    assert registry.get_version_by_alias("slu-film", "staging") == before


def test_warm_start_accepts_more_speakers_and_fewer_intents(mlflow_client, classifier_workspace):
    def get_splits():
        splits = read_table(get_latest_run(mlflow_client, "train_film"), "splits.csv")
        return set(splits[["name", "split"]].itertuples(index=False))

    new_rows = pd.read_csv(classifier_workspace / "new.csv")[:45]
    rows = pd.concat([pd.read_csv(classifier_workspace / "train.csv"), new_rows])
    rows[rows["intent"] != "no"].to_csv(classifier_workspace / "grown.csv", index=False)
    assert main(["train-film", "--base", "models:/slu-film/1", "--name", "grown", "--epochs", "1"]) == 0
    before = get_splits()
    registry.promote_to_production(registry.get_version_by_alias("grown", "staging"))
    assert main(["train-film", "--base", "models:/grown@staging", "--data", "grown.csv", "--epochs", "1"]) == 0
    assert len(get_splits() - before) == 30  # The new speakers' clips, and no other.
    run = get_latest_run(mlflow_client, "train_film")
    assert (run.data.tags["base"], run.data.params["settings.features"]) == ("models:/grown/1", "logmel")
    for logged_run in (run, *get_child_runs(mlflow_client, run).values()):
        values = [logged_run.data.params[f"settings.{name}"] for name in ("lr", "batch_size", "language", "noise")]
        assert values == ["0.0005", "48", "en", "unset"]
    assert all(child.data.metrics["accuracy/clean"] > 0.85 for child in get_child_runs(mlflow_client, run).values())

    promote_command = ["promote", "--model", "models:/grown/2", "--allow-uncertified"]
    assert main(promote_command) == 1
    assert "It lacks what production has: no." in get_latest_run(mlflow_client, "promote").data.tags["verdict"]
    assert registry.get_version_by_alias("grown", "production").number == 1
    main([*promote_command, "--allow-losses"])
    assert "allow_losses" not in get_latest_run(mlflow_client, "promote").data.tags["verdict"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train-film", "--data", "nowhere.csv"], "no such file or directory"),
        (["train-film", "--noise", "nowhere"], "noise=nowhere"),
        (["train-film", "--features", "mfcc"], "features=mfcc"),
        (["train-film", "--epochs", "0"], "epochs=0"),
        (["train-film", "--max-risk", "2"], "max_risk=2"),
        (["train-film", "--lr", "nan"], "lr=nan"),
        (["train-film", "--name", "a/b"], "name=a/b"),
        (["train-film", "--data", "empty.yaml"], "'stop' has no phrases"),
        (["train-film", "--data", "chinese.yaml"], "Chinese or Japanese are not supported"),
        (["train-selective", "--base", "models:/slu-film/1"], "the other training entry point made it"),
        (["train-film", "--base", "models:/slu-film/1", "--features", "whisper"], "it has features=logmel"),
        (["train-film", "--base", "models:/slu-film/1", "--second-opinion"], "it has no second opinion"),
        (["train-film", *LOGMEL_OPTIONS, "--second-opinion"], "only a classifier on whisper features"),
        (["calibrate", "--model", "models:/absent@staging"], "no version of 'absent'"),
        (["calibrate", "--model", "models:/slu-film/1", "--data", "other.csv"], "has no intent 'jump'"),
        (["evaluate-noise", "--snrs", "loud"], "snrs=loud"),
        (["evaluate-noise", "--model", "models:/slu-film/1", "--rooms", "nowhere"], "rooms=nowhere"),
        (["promote", "--model", "models:/slu-film/99"], "cannot load the model"),
    ],
)
def test_invalid_input_is_reported_and_registers_nothing(
    mlflow_client, classifier_workspace, capsys, arguments, message
):
    write_file(classifier_workspace / "empty.yaml", "go: [go]\nstop: []")
    write_file(classifier_workspace / "chinese.yaml", "open: [打开]\nclose: [关闭]")
    write_file(classifier_workspace / "jump.wav", encode_audio(generate_tone()))
    write_file(classifier_workspace / "other.csv", "path,intent\njump.wav,jump")
    version_count = len(mlflow_client.search_model_versions())
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert len(mlflow_client.search_model_versions()) == version_count


def test_mlflow_run_rejects_misspelled_parameter(tmp_path, cache_directory):
    process = run_entry_point("train_film", tmp_path, cache_directory, epoch=3)
    assert process.returncode != 0
    assert "unrecognized arguments: --epoch 3" in process.stderr


def test_mlproject_passes_only_declared_settings():
    entry_points = yaml.safe_load((PROJECT_ROOT / "MLproject").read_text())["entry_points"]
    assert entry_points.keys() == ENTRY_POINTS.keys()
    for name, entry in entry_points.items():
        assert entry["parameters"].keys() <= ENTRY_POINTS[name].model_fields.keys()
        assert all(f"--{key}={{{key}}}" in entry["command"] for key in entry["parameters"])


def test_train_film_reads_fluent_speech_commands_and_esc50_layouts(mlflow_client, cache_directory, tmp_path):
    data, noise = generated.write_fluent_speech_commands(tmp_path, 40, cache_directory), generated.write_esc50(tmp_path)
    inputs = ["--data", str(data), "--noise", str(noise)]
    assert main(["train-film", *inputs, "--features", "logmel", "--epochs", "1", "--name", "fluent"]) == 0
    card = registry.load_model("models:/fluent/1")[0].card
    splits = read_table(get_latest_run(mlflow_client, "train_film"), "splits.csv")
    assert card.intents[:2] == ["activate/lamp/none", "activate/lights/bedroom"]
    assert card.environments == ["car", "kitchen", "living_room", "outdoor", "quiet"]
    assert not card.provenance.generated_noise
    assert splits["split"].replace("tune", "train").value_counts().to_dict() == {"train": 32, "valid": 4, "test": 4}
    assert main(["evaluate-noise", "--model", "models:/fluent@latest", "--snrs", "0"]) == 0
    run = get_latest_run(mlflow_client, "evaluate_noise")
    assert (run.data.params["settings.noise"], run.data.tags["generated_noise"]) == (str(noise), "false")
    assert "NEAR CHANCE" not in get_description(run)  # Four clips cannot show that.


def walk_runs(client, run, parent_path=""):
    """Yield `run` and its descendants, each with its path of `step` tags, such as "main/train_film/baseline"."""
    path = parent_path + run.data.tags["step"]
    yield path, run
    for child in get_child_runs(client, run).values():
        yield from walk_runs(client, child, f"{path}/")


def list_undefined_metrics(client, path, run):
    """Return the keys that `run` does not log because their values are NaN for its results.

    AUROC needs both correct and wrong predictions. A version that serves its selection head has no temperature.
    """
    keys = [
        key.replace("accuracy", "auroc", 1)
        for key, value in run.data.metrics.items()
        if key.partition("/")[0] == "accuracy" and value in (0, 1)
    ]
    number = {"main/train_selective": "1", "main/evaluate_noise/slu-selective v2": "2"}.get(path)
    if number and client.get_model_version("slu-selective", number).tags["score"] == "selection":
        keys.append("temperature")
    return keys


def assert_format_2_names_are_logged(client, main_run):
    """Users' queries depend on these names. The file joins them with spaces, so a name with one is compared by word."""
    expected_by_path = json.loads((FORMAT_2 / "run-names.json").read_bytes())
    runs = list(walk_runs(client, main_run))
    assert {path for path, _ in runs} == expected_by_path.keys()
    for path, run in runs:
        metric_keys = [*run.data.metrics, *list_undefined_metrics(client, path, run)]
        for kind, names in {"params": run.data.params, "metrics": metric_keys, "tags": run.data.tags}.items():
            missing_names = set(expected_by_path[path][kind].split()) - set(" ".join(names).split())
            assert not missing_names, f"{path} lacks the {kind} {sorted(missing_names)}"


def test_main_runs_against_tracking_server(classifier_workspace, cache_directory, tmp_path, start_server):
    address = start_server("mlflow", "server", "--backend-store-uri", f"sqlite:///{tmp_path}/server.db")
    variables = {"MLFLOW_TRACKING_URI": address, "SLU_FEATURES": "logmel"}
    parameters = {"data": classifier_workspace / "train.csv", "epochs": 1, "max_clips": 40}
    process = run_entry_point("main", tmp_path, cache_directory, variables, **parameters)
    assert process.returncode == 0, process.stderr[-3000:]
    assert "slu-selective v2 was not promoted" in process.stdout
    client = mlflow.MlflowClient(address, address)
    main_run = get_latest_run(client, "main")
    expected_steps = ["train_film", "train_selective", "calibrate", "evaluate_noise", "promote", "promote"]
    assert [run.data.tags["step"] for run in get_child_runs(client, main_run).values()] == expected_steps
    score_runs = get_child_runs(client, get_latest_run(client, "calibrate"))
    assert list(score_runs) == ["plain softmax", "temperature scaling", "selection head"]
    assert {"aurc", "ece", "nll", "coverage_at_max_risk"} <= score_runs["selection head"].data.metrics.keys()
    for run in get_child_runs(client, get_latest_run(client, "evaluate_noise")).values():
        assert list_artifacts(client, run, "confident_errors") == {"index.csv"}
    assert_format_2_names_are_logged(client, main_run)
    audio_path = classifier_workspace / "new" / "000.wav"
    predicted = run_process("slu", "predict", "models:/slu-film@staging", audio_path, cwd=tmp_path, **variables)
    assert pd.read_csv(io.StringIO(predicted.stdout))["best_guess"][0].lstrip("'") in PHRASES_BY_INTENT
