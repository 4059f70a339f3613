"""The report and the plots of `evaluate_noise`. Results are by model name, and the first model is the reference."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.evaluation.bootstrap import bootstrap_mean_difference
from slu.evaluation.noise_sweep import SweepResult
from slu.evaluation.summaries import slugify
from slu.evaluation.trial_budget import has_large_model
from slu.reporting import tables
from slu.reporting.plots import noise as noise_plots
from slu.reporting.report import Report, TableLabel
from slu.reporting.tables import format_number, format_percent
from slu.reporting.warnings import SAMPLED_TRIALS_NOTE, list_data_notes, list_test_warnings, merge_warnings
from slu.settings import EvaluateNoiseSettings

NEXT_STEP_WITH_AUDIO = "Next:  make ui, and listen to each model's confident errors from this run's page"
NEXT_STEP_WITHOUT_AUDIO = (
    "Recordings were not logged. To hear the confident errors in this store, run with log_audio=true."
)
MAX_FILE_LABEL_LENGTH = 40


def build_report(
    settings: EvaluateNoiseSettings,
    results: Mapping[str, SweepResult],
    corpus: Corpus,
    noise: NoiseBank,
    error_links: Mapping[str, str],
    has_audio: bool,
) -> Report:
    """`error_links` has the address of each model's confident errors, and `has_audio` is whether those include it."""
    tests, first_name = _get_tests(results), next(iter(results))
    error_counts = {name: len(result.find_confident_errors()) for name, result in results.items()}
    links: dict[str, str] = {}
    for name, count in error_counts.items():
        links |= build_error_link(name, count, error_links[name], has_audio)
    notes = [*list_data_notes(corpus, noise, results[first_name].model.card), _describe_scenes(settings)]
    if has_large_model(result.model for result in results.values()):
        notes.append(SAMPLED_TRIALS_NOTE)
    notes += [f"{name} made 0 confident errors." for name, count in error_counts.items() if not count]
    next_step = NEXT_STEP_WITH_AUDIO if has_audio else NEXT_STEP_WITHOUT_AUDIO
    return Report(
        verdict=_format_verdict(tests),
        tables={
            **tables.build_accuracy_table(tests, "model"),
            **tables.build_coverage_table(tests),
            **_build_false_accept_table(results),
            **_build_scene_table(results),
            **_build_false_alarm_table(results),
            **tables.build_slot_table(tests),
            **tables.build_worst_label_table(tests[first_name], first_name),
        },
        warnings=merge_warnings(
            {name: list_test_warnings(result.model.card, result.test) for name, result in results.items()}
        ),
        notes=notes,
        next_steps=[next_step] if links else [],
        links=links,
    )


def build_error_link(model_name: str, error_count: int, address: str, has_audio: bool) -> dict[str, str]:
    """Return `address` under its link text, or no link if there are no errors."""
    errors = f"{error_count} confident {'error' if error_count == 1 else 'errors'} of {model_name}"
    return {f"Listen to {errors}" if has_audio else errors: address} if error_count else {}


def build_plots(results: Mapping[str, SweepResult]) -> dict[str, Figure]:
    tests = _get_tests(results)
    return {
        "against_snr": noise_plots.plot_metrics_by_snr(tests),
        "environment_by_snr": noise_plots.plot_environment_by_snr(tests),
    }


def format_error_file_name(rank: int, error: pd.Series) -> str:
    """Return the name for the audio of `error`, which is a row of predictions."""
    label = error["kind"] if pd.isna(error["intent"]) else error["intent"]
    expected, predicted = (slugify(name)[:MAX_FILE_LABEL_LENGTH] for name in (label, error["best_guess"]))
    return f"{rank:02}_{expected}_taken_for_{predicted}.wav"


def _get_tests(results: Mapping[str, SweepResult]) -> dict[str, pd.DataFrame]:
    return {name: result.test for name, result in results.items()}


def _build_false_accept_table(results: Mapping[str, SweepResult]) -> tables.Tables:
    groups = {name: result.non_commands.groupby("kind") for name, result in results.items()}
    rates = {name: by_kind["answered"].mean().map(format_percent) for name, by_kind in groups.items()}
    table = pd.DataFrame({"clips": next(iter(groups.values())).size(), **rates}).reset_index()
    title = "Non-commands answered by mistake, in percent"
    return {TableLabel("false_accepts", title): table}


def _build_scene_table(results: Mapping[str, SweepResult]) -> tables.Tables:
    cells = {
        name: {
            scene: tables.format_coverage_and_risk(rows)
            for scene, rows in result.scene_predictions.groupby("environment", sort=False)
        }
        for name, result in results.items()
    }
    table = pd.DataFrame(cells).rename_axis("scene").reset_index()
    title = "In a lived-in room: answered / wrong among answered, in percent"
    return {TableLabel("scenes", title): table}


def _build_false_alarm_table(results: Mapping[str, SweepResult]) -> tables.Tables:
    rows = [
        {
            "model": name,
            "minutes": format_number(60 * false_alarms.hours, 1),
            "actions": len(false_alarms.actions),
            "an hour": format_number(false_alarms.per_hour, 1),
            "at most (95%)": format_number(false_alarms.per_hour_upper_bound, 1),
        }
        for name, result in results.items()
        if (false_alarms := result.false_alarms)
    ]
    title = "Wrong actions while listening to the talk alone"
    return {TableLabel("false_alarms_on_talk", title): pd.DataFrame(rows)} if rows else {}


def _describe_scenes(settings: EvaluateNoiseSettings) -> str:
    talker = "from your recordings" if settings.talk else "SYNTHETIC (see talk)"
    rooms = "your impulse responses" if settings.rooms else "SIMULATED (see rooms)"
    return f"The other talker is {talker}, and the rooms are {rooms}."


def _format_verdict(tests: tables.PredictionsByModel) -> str:
    first_name, *other_names = tests
    accuracy, coverage = (format_percent(tests[first_name][column].mean()) for column in ("correct", "answered"))
    sentences = [f"Over the sweep, {first_name} guesses {accuracy}% right and answers {coverage}%."]
    for name in other_names:
        gap = bootstrap_mean_difference(tests[name], tests[first_name])
        finding = "shows no measurable difference"
        if gap.is_significant:
            finding = f"is {'more' if gap.estimate > 0 else 'less'} accurate"
        sentences.append(f"Against it, {name} {finding}: {gap.describe()} points {gap.method}.")
    return " ".join(sentences)
