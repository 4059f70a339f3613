"""The report and the plots of `train_selective`."""

from matplotlib.figure import Figure

from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.ensembles import ModelSelection
from slu.evaluation.summaries import compute_answer_metrics
from slu.reporting import tables
from slu.reporting.model_pages import list_next_steps
from slu.reporting.plots import abstention
from slu.reporting.plots.style import prefix_titles
from slu.reporting.report import Report
from slu.reporting.training_notes import list_training_notes
from slu.reporting.version import Version
from slu.reporting.warnings import list_model_warnings
from slu.runtime.artifact.summary import SCORE_NAMES
from slu.training.context import TrainingContext
from slu.training.task import RecognizerFacts


def build_report(
    context: TrainingContext, facts: RecognizerFacts, selection: ModelSelection, version: Version
) -> Report:
    tests, served = selection.tests, selection.get_served("selective")
    return Report(
        verdict=_format_verdict(served),
        tables={
            **tables.build_accuracy_table(tests, "model"),
            **tables.build_coverage_table(tests),
            **tables.build_slot_table(tests),
            **tables.build_worst_label_table(served.test, version),
        },
        warnings=list_model_warnings(served.model.card, served.test),
        notes=list_training_notes(context, facts, selection, served.model.card),
        next_steps=list_next_steps(version),
        versions=[version],
    )


def build_plots(result: EvaluationResult) -> dict[str, Figure]:
    plots = {
        "coverage_against_accuracy": abstention.plot_coverage_accuracy(result.test),
        "score_histograms": abstention.plot_score_histograms(result.test, result.model.card.calibration.threshold),
    }
    return prefix_titles(plots, "selective")


def _format_verdict(result: EvaluationResult) -> str:
    percentages = {name: tables.format_percent(value) for name, value in compute_answer_metrics(result.test).items()}
    summary = (
        f"answers {percentages['coverage']}% of clips. Its accuracy is {percentages['selective_accuracy']}% on those, "
        f"against {percentages['accuracy']}% on all"
    )
    if not result.test["answered"].any():
        summary = f"answers no clips. Its best guess is right for {percentages['accuracy']}% of them"
    return (
        f"Over all SNRs the model {summary}. Its confidence comes from "
        f"{SCORE_NAMES[result.model.card.calibration.method]}; run calibrate for the comparison."
    )
