"""The report and the plots of `calibrate`."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.evaluation.assessment import Assessment, EvaluationResult
from slu.evaluation.bootstrap import Difference
from slu.evaluation.summaries import Metrics
from slu.reporting import tables
from slu.reporting.model_pages import list_next_steps
from slu.reporting.plots import abstention
from slu.reporting.plots.style import prefix_titles
from slu.reporting.report import Report, TableLabel
from slu.reporting.tables import format_number, format_percent
from slu.reporting.version import Version
from slu.reporting.warnings import SAMPLED_TRIALS_NOTE, list_data_notes, list_model_warnings
from slu.runtime.artifact.summary import SCORE_NAMES, describe_certificate
from slu.runtime.confidence import ScoreMethod

AURC_DIGITS = 4
ENSEMBLE_NAME = "ensemble"
ENSEMBLE_NOTE = (
    "The scores are compared on the trained network alone. The new version is its recalibrated ensemble with the "
    f"pretrained transducer. {SAMPLED_TRIALS_NOTE}"
)


def build_report(
    assessment: Assessment,
    ensembles: Mapping[str, EvaluationResult],
    metrics: Mapping[ScoreMethod, Metrics],
    aurc_gaps: Mapping[ScoreMethod, Difference],
    corpus: Corpus,
    noise: NoiseBank,
    version: Version,
    source_version: Version | None,
) -> Report:
    """`version` is the new one, and `source_version` the one that was read, if the model was registered.

    `ensembles` is empty, or has the ensemble of `assessment`'s network under `ENSEMBLE_NAME`.
    """
    served = ensembles.get(ENSEMBLE_NAME, assessment.served)
    card, test = served.model.card, served.test
    tests = _get_tests(assessment) | {name: result.test for name, result in ensembles.items()}
    subject = "The new version's network" if ensembles else "The new version"
    return Report(
        verdict=_format_verdict(subject, assessment.served.model.card.calibration.method, aurc_gaps),
        tables={
            **_build_ranking_table(metrics, aurc_gaps),
            **_build_calibration_table(metrics),
            **tables.build_coverage_table(tests),
            **tables.build_slot_table({"accuracy": test}),
            **tables.build_worst_label_table(test, version),
        },
        warnings=list_model_warnings(card, test),
        notes=[
            *([ENSEMBLE_NOTE] if ensembles else []),
            *list_data_notes(corpus, noise, card),
            describe_certificate(card),
        ],
        next_steps=list_next_steps(version),
        versions=[version],
        links={f"Made from {source_version}": source_version.link} if source_version else {},
    )


def build_plots(assessment: Assessment, max_risk: float, model_name: str) -> dict[str, Figure]:
    tests = _get_tests(assessment)
    plots = {
        "reliability": abstention.plot_reliability(tests),
        "risk_coverage": abstention.plot_risk_coverage(tests, max_risk),
    }
    return prefix_titles(plots, model_name)


def _get_tests(assessment: Assessment) -> dict[str, pd.DataFrame]:
    return {SCORE_NAMES[method]: result.test for method, result in assessment.by_method.items()}


def _build_ranking_table(
    metrics: Mapping[ScoreMethod, Metrics], aurc_gaps: Mapping[ScoreMethod, Difference]
) -> tables.Tables:
    table = pd.DataFrame(
        {
            "score": SCORE_NAMES[method],
            "AUROC": format_number(values["auroc"], 3),
            "AURC": format_number(values["aurc"], AURC_DIGITS),
            "AURC gap [95%]": aurc_gaps[method].describe(1, AURC_DIGITS) if method in aurc_gaps else "",
        }
        for method, values in metrics.items()
    )
    title = "Ranking errors, over all SNRs; a lower AURC is better, and gaps are to temperature scaling"
    return {TableLabel("error_ranking", title): table}


def _build_calibration_table(metrics: Mapping[ScoreMethod, Metrics]) -> tables.Tables:
    table = pd.DataFrame(
        {
            "score": SCORE_NAMES[method],
            "ECE": format_number(values["ece"], 3),
            "NLL": format_number(values["nll"], 3),
            "% answered at max_risk": format_percent(values["coverage_at_max_risk"]),
            "temperature": format_number(values["temperature"], 2),
        }
        for method, values in metrics.items()
    )
    title = "Matching confidence to accuracy, over all SNRs"
    return {TableLabel("calibration", title): table}


def _format_verdict(subject: str, served_method: ScoreMethod, aurc_gaps: Mapping[ScoreMethod, Difference]) -> str:
    """The last of `aurc_gaps` is the selection head's if the model has one, and otherwise plain softmax's."""
    method, gap = list(aurc_gaps.items())[-1]
    name = SCORE_NAMES[method]
    finding = f"no measurable difference between {name} and temperature scaling"
    if gap.is_significant:
        finding = f"that {name} ranks errors {'better' if gap.estimate < 0 else 'worse'} than temperature scaling"
    return (
        f"{subject} serves {SCORE_NAMES[served_method]}, the calibrated score with the lowest AURC on the tuning "
        f"slice. The test shows {finding}: {gap.describe(1, AURC_DIGITS)} in AURC {gap.method}."
    )
