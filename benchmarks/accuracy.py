"""Train through `mlflow run`, test on real recordings, and tabulate accuracy, abstention and false accepts.

    python -m benchmarks.accuracy DATA_DIRECTORY WORK_DIRECTORY [CASE ...]

A case may have the suffixes -base (whisper-base), -alone (no second opinion) and -seedN. A case whose result is
already in WORK_DIRECTORY is not run again.
"""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.entities import Run

from benchmarks.workspace import (
    BENCHMARK_DIRECTORY,
    NO_SECOND_OPINION,
    create_parser,
    parse_case_name,
    run_entry_point,
    select_test_rows,
    use_store,
    write_manifest_subset,
)
from slu.evaluation.summaries import compute_confidence_metrics, group_by_snr
from slu.grammar.hard_negatives import load_common_words
from slu.reporting.tables import format_coverage_and_risk, format_percent
from slu.tracking import registry

ENGLISH_MANIFEST, ARABIC_MANIFEST = "commands-en/manifest.csv", "commands-ar/manifest.csv"


@dataclass(frozen=True)
class Case:
    """A model that is tested on `manifest`, and by default trained on all of it.

    With `sentences`, `clips_per_intent` or both, it is trained on just those. Sentences alone use generated noise.
    """

    manifest: str
    parameters: dict[str, str] = field(default_factory=dict)
    sentences: Path | None = None
    clips_per_intent: int | None = None
    entry_point: str = "train_film"


CASES = {
    "orders": Case("coffee-orders/slots.csv", sentences=Path("coffee-orders/sentences.yaml")),
    "numbers": Case("numbers/manifest.csv", sentences=Path("numbers/sentences.yaml")),
    "en": Case(ENGLISH_MANIFEST),
    "en-selective": Case(ENGLISH_MANIFEST, entry_point="train_selective"),
    "en-logmel": Case(ENGLISH_MANIFEST, {"features": "logmel"}),
    "en-text": Case(ENGLISH_MANIFEST, sentences=BENCHMARK_DIRECTORY / "words.yaml"),
    "en-ten-clips": Case(ENGLISH_MANIFEST, clips_per_intent=10),
    "en-text-and-ten-clips": Case(ENGLISH_MANIFEST, sentences=BENCHMARK_DIRECTORY / "words.yaml", clips_per_intent=10),
    "ar": Case(ARABIC_MANIFEST),
    "ar-text": Case(ARABIC_MANIFEST, {"language": "ar"}, BENCHMARK_DIRECTORY / "arabic.yaml"),
    "coffee": Case("coffee-orders/manifest.csv"),
}


def train_model(name: str, case: Case, data_directory: Path, output_directory: Path) -> float:
    """Train and register the model `name`, and return the elapsed minutes."""

    def subsample_training_rows(rows: pd.DataFrame) -> pd.DataFrame:
        is_training = rows["split"] == "train"
        sampled_rows = rows[is_training].groupby("intent").sample(case.clips_per_intent, random_state=0)
        return pd.concat([sampled_rows, rows[~is_training]])

    sources = [data_directory / case.sentences] if case.sentences else []
    _, suffix_parameters = parse_case_name(name)
    parameters: dict[str, object] = {"name": name, **case.parameters, **suffix_parameters}
    if case.sentences:
        parameters |= NO_SECOND_OPINION
    if case.clips_per_intent or not case.sentences:
        manifest = data_directory / case.manifest
        if case.clips_per_intent:
            manifest = write_manifest_subset(manifest, subsample_training_rows, output_directory / "few.csv")
        sources.append(manifest)
        parameters["noise"] = data_directory / "esc50"
    return run_entry_point(case.entry_point, parameters | {"data": ",".join(map(str, sources))}).seconds / 60


def write_non_command_manifests(case: Case, data_directory: Path, output_directory: Path) -> list[Path]:
    """Write a manifest for each kind of non-command.

    Training synthesizes some of the out-of-scope words as its own non-commands, so those are counted separately.
    """

    def is_seen_in_training(rows: pd.DataFrame) -> pd.Series:
        return rows["path"].map(lambda path: Path(path).name.partition("_")[0] in load_common_words())

    word_manifest = data_directory / "commands-en" / "out-of-scope.csv"
    subsets = {
        "heard words.csv": (word_manifest, lambda rows: rows[is_seen_in_training(rows)]),
        "unheard words.csv": (word_manifest, lambda rows: rows[~is_seen_in_training(rows)]),
        "talk.csv": (data_directory / "talk" / "manifest.csv", select_test_rows),
    }
    if not case.manifest.startswith("coffee"):
        subsets["orders.csv"] = (data_directory / "coffee-orders" / "manifest.csv", select_test_rows)
    return [
        write_manifest_subset(manifest, select_rows, output_directory / file_name)
        for file_name, (manifest, select_rows) in subsets.items()
    ]


def evaluate_case(name: str, data_directory: Path, output_directory: Path) -> dict[str, str]:
    """Train the model `name` unless it is staged, run `evaluate_noise` on it, and return its formatted metrics."""
    case_name, _ = parse_case_name(name)
    case, result = CASES[case_name], {"case": name}
    if not registry.get_version_by_alias(name, registry.STAGING):
        result["minutes"] = f"{train_model(name, case, data_directory, output_directory):.1f}"
    version = registry.get_version_by_alias(name, registry.STAGING)
    non_command_manifests = write_non_command_manifests(case, data_directory, output_directory)
    parameters = {
        "model": f"models:/{name}@staging",
        "data": data_directory / case.manifest,
        "noise": data_directory / "esc50",
        "snrs": "0,-5",
        "talk": output_directory / "talk.csv",
        "rooms": data_directory / "rooms",
        "non_commands": ",".join(map(str, non_command_manifests)),
    }
    run_entry_point("evaluate_noise", parameters)
    run = mlflow.MlflowClient().search_runs(["0"], f"tags.step = '{version}'", order_by=["start_time DESC"])[0]

    rows = load_predictions(run, "predictions.csv")
    result["threshold"] = f"{run.data.metrics['threshold']:.2f}"
    command_rows = rows[(rows["kind"] == "command") & (rows["environment"] != "white")]
    for snr_label, snr_rows in group_by_snr(command_rows):
        metrics = compute_confidence_metrics(snr_rows)
        result[f"accuracy {snr_label}"] = format_percent(snr_rows["correct"].mean())
        result[f"answered/wrong {snr_label}"] = format_coverage_and_risk(snr_rows)
        result[f"AUROC/ECE {snr_label}"] = f"{metrics['auroc']:.3f} / {metrics['ece']:.3f}"
    for scene, scene_rows in load_predictions(run, "predictions_in_scenes.csv").groupby("environment", sort=False):
        result[f"with {scene}"] = format_coverage_and_risk(scene_rows)
    for kind in (*(path.name for path in non_command_manifests), "out of scope", "noise alone", "silence"):
        result[f"accepts {kind.removesuffix('.csv')}"] = format_percent(rows["answered"][rows["kind"] == kind].mean())
    return result


def load_predictions(run: Run, file_name: str) -> pd.DataFrame:
    text = mlflow.artifacts.load_text(f"{run.info.artifact_uri}/{file_name}")
    return pd.read_csv(io.StringIO(text), keep_default_na=False, na_values={"snr_db": ""})


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    results = []
    for name in arguments.cases:
        output_directory = arguments.work_directory / name
        result_file = output_directory / "result.json"
        if not result_file.exists():
            output_directory.mkdir(exist_ok=True)
            result_file.write_text(json.dumps(evaluate_case(name, arguments.data_directory, output_directory)))
        results.append(json.loads(result_file.read_text()))
    table = pd.DataFrame(results).set_index("case")
    for column_pattern in ("^(accuracy|minutes)", "^(threshold|answered)", "^with", "^AUROC", "^accepts"):
        print(table.filter(regex=column_pattern).to_string(na_rep="-"), end="\n\n")


if __name__ == "__main__":
    main()
