"""Logging the results of testing a stored model, and registering it. Nothing here needs torch."""

import io
from collections.abc import Mapping, Sequence

import mlflow
import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.data.clips import Split
from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.noise_sweep import SweepResult
from slu.reporting.evaluate_noise import format_error_file_name
from slu.reporting.model_pages import build_child_report, describe_version, replace_refusal_notice
from slu.reporting.plots import abstention
from slu.reporting.plots.style import prefix_titles
from slu.reporting.report import Report
from slu.reporting.version import Version
from slu.runtime.artifact.card import ModelCard
from slu.runtime.audio.wav import encode_wav
from slu.tracking import registry, runs

CONFIDENT_ERRORS_DIRECTORY = "confident_errors"
HEADLINE_TABLE_FILE = "comparison.csv"  # a report's first table, under the same name in every run


def log_data_tags(corpus: Corpus, noise: NoiseBank) -> None:
    runs.set_tags(
        {
            "data_fingerprint": corpus.sources.fingerprint,
            "noise_fingerprint": noise.fingerprint,
            "synthetic_speech": str(corpus.get_commands(Split.TEST)[0].is_synthetic).lower(),
            "generated_noise": str(noise.is_generated).lower(),
        }
    )


def log_report(report: Report, child_run_ids: Sequence[str] = ()) -> Report:
    """Show `report` on the active run's page, with a link that compares `child_run_ids`, and return it."""
    for index, (label, table) in enumerate(report.tables.items()):
        if index == 0:
            runs.log_table(table, HEADLINE_TABLE_FILE)
        runs.log_table(table, f"tables/{label.file_stem}.csv")
    comparison_link = runs.get_comparison_link(child_run_ids) if len(child_run_ids) > 1 else None
    runs.set_description(report.to_markdown(comparison_link))
    runs.set_tags({"verdict": " ".join([report.verdict, *report.reasons])[: runs.MAX_TAG_LENGTH]})
    return report


def log_child_report(card: ModelCard, test: pd.DataFrame, links: Mapping[str, str] | None = None) -> None:
    """Describe the active run, which holds one side of its parent's comparison."""
    log_report(build_child_report(card, test, runs.get_run_link(runs.get_parent_run_id()), links or {}))


def log_predictions(result: EvaluationResult) -> None:
    runs.log_table(pd.concat([result.test, result.non_commands]), "predictions.csv")


def log_intent_plots(card: ModelCard, test: pd.DataFrame, caption: str, model_name: str | None = None) -> None:
    """The titles start with `model_name`, which defaults to the name and the architecture in `card`."""
    if len(card.intents) < 2:  # There is nothing to compare, and the tables list its worst slot values.
        return
    plots = {
        "answered_confusion": abstention.plot_answered_confusion(test, card.intents),
        "abstention_by_intent": abstention.plot_abstention_by_intent(test),
    }
    runs.log_plots(
        prefix_titles(plots, model_name or f"{card.provenance.name} ({card.provenance.architecture})"), caption
    )


def log_sweep_result(result: SweepResult) -> None:
    runs.log_metrics(result.compute_metrics())
    runs.log_table(result.predictions, "predictions.csv")
    runs.log_table(result.scene_predictions, "predictions_in_scenes.csv")
    if result.false_alarms:
        runs.log_table(result.false_alarms.actions, "actions_on_talk.csv")


def log_confident_errors(result: SweepResult, noise: NoiseBank, log_audio: bool) -> str:
    """Log the most confident wrong answers, and their mixtures if `log_audio`. Return the link to them."""
    errors = result.find_confident_errors()
    if log_audio:
        file_names = []
        for rank, (trial_index, error) in enumerate(errors.iterrows(), 1):
            file_names.append(format_error_file_name(rank, error))
            audio = encode_wav(result.trials[trial_index].render(noise))
            mlflow.log_stream(io.BytesIO(audio), f"{CONFIDENT_ERRORS_DIRECTORY}/{file_names[-1]}")
        errors = errors.assign(audio=file_names)
    runs.log_table(errors, f"{CONFIDENT_ERRORS_DIRECTORY}/index.csv")
    return runs.get_run_link(runs.get_run_id(), CONFIDENT_ERRORS_DIRECTORY)


def record_promotion(version: Version, report: Report) -> None:
    """Show the outcome of the active `promote` run on `version`'s page, in place of any earlier outcome."""
    client, run_id = mlflow.MlflowClient(), runs.get_run_id()
    name, number = version.name, str(version.number)
    client.set_model_version_tag(name, number, "promotion", "refused" if report.failed else "approved")
    client.set_model_version_tag(name, number, "promotion_run", run_id)
    description = client.get_model_version(name, number).description or ""
    run_link = runs.get_run_link(run_id) if report.failed else None
    if (new_description := replace_refusal_notice(description, run_link)) != description:
        client.update_model_version(name, number, new_description)


def register_model(model_uri: str, result: EvaluationResult) -> Version:
    """Register `result.model`, which is logged at `model_uri`. The version's page links to the active run's."""
    card = result.model.card
    description = describe_version(card, result.test, runs.get_run_link(runs.get_run_id()))
    return registry.register_version(model_uri, card, description)
