"""The report and the plots of `train_film`."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from slu.data.clips import Split
from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.bootstrap import Difference
from slu.evaluation.comparison import LOW_SNRS, AccuracyGains
from slu.evaluation.ensembles import ModelSelection
from slu.evaluation.modulation import inspect_modulation
from slu.models.film import FilmNetwork
from slu.reporting import tables
from slu.reporting.model_pages import list_next_steps
from slu.reporting.plots import film as film_plots
from slu.reporting.plots import noise as noise_plots
from slu.reporting.plots.style import prefix_titles
from slu.reporting.report import Report, TableLabel
from slu.reporting.training_notes import list_training_notes
from slu.reporting.version import Version
from slu.reporting.warnings import list_model_warnings
from slu.training.context import TrainingContext
from slu.training.task import RecognizerFacts


def build_report(
    context: TrainingContext,
    facts: RecognizerFacts,
    selection: ModelSelection,
    gains: AccuracyGains,
    best_variant: str,
    versions: Sequence[Version],
) -> Report:
    """The last of `versions` is that of `best_variant`."""
    tests, served = selection.tests, selection.get_served(best_variant)
    return Report(
        verdict=_format_verdict(best_variant, gains[best_variant][LOW_SNRS]),
        tables={
            **tables.build_accuracy_table(tests, "variant"),
            **_build_gain_table(gains),
            **tables.build_coverage_table(tests),
            **tables.build_slot_table(tests),
            **tables.build_worst_label_table(served.test, selection.served_names[best_variant]),
        },
        warnings=list_model_warnings(served.model.card, served.test),
        notes=list_training_notes(context, facts, selection, served.model.card),
        next_steps=list_next_steps(versions[-1]),
        versions=versions,
    )


def build_plots(
    context: TrainingContext, results: Mapping[str, EvaluationResult], best_variant: str, best_network: FilmNetwork
) -> dict[str, Figure]:
    tests, clips = (
        {variant: result.test for variant, result in results.items()},
        context.corpus.get_commands(Split.TEST),
    )
    snapshots = inspect_modulation(best_network, context.loader.front_end, clips, context.noise)
    modulation_plots = {
        "film_scale_and_shift": film_plots.plot_scale_and_shift(snapshots),
        "film_feature_maps": film_plots.plot_feature_maps(snapshots),
    }
    return {
        "accuracy_by_snr": noise_plots.plot_metrics_by_snr(tests, ("accuracy",)),
        "accuracy_by_environment": noise_plots.plot_accuracy_by_environment(tests),
        "environment_confusion": noise_plots.plot_environment_confusion(best_variant, tests[best_variant]),
        "spectrograms": film_plots.plot_spectrograms(snapshots, str(clips[0].intent)),
        **prefix_titles(modulation_plots, best_variant),
    }


def _build_gain_table(gains: AccuracyGains) -> tables.Tables:
    table = pd.DataFrame(
        {"variant": variant, **{snr_range: gain.describe() for snr_range, gain in variant_gains.items()}}
        for variant, variant_gains in gains.items()
    )
    title = "Gain over the baseline, in points [95% interval]"
    return {TableLabel("gain_over_baseline", title): table}


def _format_verdict(best_variant: str, gain: Difference) -> str:
    finding = "no measurable difference between it and the baseline"
    if gain.is_significant:
        finding = f"that it is {'more' if gain.estimate > 0 else 'less'} accurate than the baseline"
    return (
        f"{best_variant} was the better FiLM variant on the tuning slice, and is registered. "
        f"At 0 dB and below the test shows {finding}: {gain.describe()} points {gain.method}."
    )
