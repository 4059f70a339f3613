"""Reports, tables and plots of constructed predictions."""

from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from slu.augmentation.noise import NoiseBank
from slu.evaluation.error_analysis import compute_label_errors, is_near_chance
from slu.evaluation.gate import GateResult
from slu.evaluation.model_noise import resolve_noise
from slu.evaluation.noise_sweep import SweepResult
from slu.evaluation.promotion import CANDIDATE, PromotionResult
from slu.evaluation.summaries import compute_scene_metrics
from slu.reporting import evaluate_noise, main, promote, train_selective
from slu.reporting.model_pages import replace_refusal_notice
from slu.reporting.plots import abstention
from slu.reporting.plots.style import prefix_titles
from slu.reporting.version import Version
from slu.reporting.warnings import NEAR_CHANCE_WARNING, SYNTHETIC_WARNING
from slu.runtime.artifact.card import InputPaths
from slu.runtime.errors import UserError
from slu.settings import CalibrateSettings, EvaluateNoiseSettings
from tests.helpers import build_clip, build_model

INTENTS = ["go", "stop", "wait"]
MODEL = build_model(INTENTS, None, {})
NOISE = NoiseBank({}, "generated", is_generated=True)
CORPUS = SimpleNamespace(
    get_commands=lambda _: [build_clip("a")],
    clips=[],
    unavailable_voice=None,
    sources=SimpleNamespace(unused_columns=[], notes=[]),
)
CORRECT = {(intent, intent): 10 for intent in INTENTS}
CONSTANT = {(intent, "go"): 10 for intent in INTENTS}


def build_predictions(clip_counts, is_answered=True):
    """Return a clean and a noisy row for each clip. `clip_counts` is by (true intent, best guess)."""
    return pd.DataFrame(
        {
            "clip": f"{intent} {guess} {index}",
            "speaker": None,
            "kind": "command" if intent else "word",
            "synthetic": True,
            "environment": environment,
            "snr_db": snr,
            "intent": intent,
            "best_guess": guess,
            "confidence": 0.9 if is_answered else 0.1,
            "answered": is_answered,
            "correct": intent == guess,
            "slots": "{}",
            "guessed_slots": "{}" if guess else None,
        }
        for (intent, guess), count in clip_counts.items()
        for index in range(count)
        for environment, snr in (("quiet", None), ("kitchen", 0.0))
    )


def add_non_commands(test):
    return pd.concat([test, build_predictions({(None, "go"): 2}, is_answered=False)], ignore_index=True)


def build_sweep_result(clip_counts, is_answered=True):
    test = build_predictions(clip_counts, is_answered)
    return SweepResult(MODEL, [], add_non_commands(test), len(test), test, None)


def build_sweep_report(results):
    links = {name: f"#/{name}" for name in results}
    return evaluate_noise.build_report(EvaluateNoiseSettings(), results, CORPUS, NOISE, links, has_audio=True)


def build_promotion_report(name, failures, lost_capabilities, allow_uncertified=False):
    predictions = {CANDIDATE: add_non_commands(build_predictions(CORRECT))}
    gate = GateResult(failures, {})
    result = PromotionResult(MODEL.card, predictions, gate, lost_capabilities, False, allow_uncertified)
    return promote.build_report(result, {CANDIDATE: Version(name, 1, 0)}, CORPUS, NOISE)


def get_texts(figure):
    return [" ".join(text.get_text().split()) for axes in figure.axes for text in axes.texts]


@pytest.mark.parametrize(
    ("clip_counts", "intent_count", "expected"),
    [
        ({("go", "go"): 2, ("go", "wait"): 1, ("stop", "stop"): 1}, 31, False),
        ({("go", "go"): 24, ("go", "wait"): 12, ("stop", "stop"): 2, ("stop", "go"): 2}, 31, False),
        ({("go", "stop"): 2}, 3, False),
        ({("go", "go"): 30}, 1, False),
        (CORRECT, 3, False),
        (CONSTANT, 3, True),
        ({("go", "go"): 90, ("stop", "go"): 10}, 2, True),
        ({("go", "go"): 2, ("go", "wait"): 18}, 31, True),
    ],
)
def test_near_chance_needs_enough_clips_and_uninformative_guesses(clip_counts, intent_count, expected):
    assert is_near_chance(build_predictions(clip_counts), intent_count) is expected


def test_worst_labels_of_abstaining_model_are_ranked_by_best_guess_errors():
    clip_counts = {("go", "go"): 50, ("stop", "stop"): 9, ("stop", "go"): 1, ("wait", "stop"): 3, ("wait", "wait"): 1}
    table = compute_label_errors(build_predictions(clip_counts, is_answered=False))
    assert table["label"].tolist() == ["wait", "stop", "go"]
    assert table["misheard"].tolist() == [0.75, 0.1, 0]


def test_worst_labels_include_refused_and_unscored_clips():
    rows = pd.concat([build_predictions({("go", "go"): 9}), build_predictions({("stop", None): 2}, is_answered=False)])
    table = compute_label_errors(rows)
    assert (table["label"].tolist(), table["taken_for"].isna().all()) == (["stop", "go"], True)


def test_abstaining_model_gets_explanations_in_place_of_missing_values():
    result = build_sweep_result(CORRECT, is_answered=False)
    verdict = train_selective._format_verdict(result)
    assert "answers no clips. Its best guess is right for 100.0%" in verdict
    assert "answered no clips" in get_texts(abstention.plot_answered_confusion(result.test, INTENTS))[0]
    plots = evaluate_noise.build_plots({"abstaining": result, "answering": build_sweep_result(CORRECT)})
    assert get_texts(plots["against_snr"]) == ["No line for abstaining: no clips were answered."]


def test_sweep_links_to_errors_only_if_there_are_any():
    results = {
        "good": build_sweep_result(CORRECT),
        "bad": build_sweep_result(CORRECT | {("go", "go"): 8, ("go", "stop"): 2}),
    }
    report = build_sweep_report(results)
    assert report.links == {"Listen to 2 confident errors of bad": "#/bad"}
    assert "good made 0 confident errors." in report.notes
    assert "listen" not in str(build_sweep_report({"good": results["good"]})).lower()


def test_sweep_warns_about_each_model_by_name():
    results = {"a": CORRECT, "b": CONSTANT, "c": CONSTANT}
    report = build_sweep_report({name: build_sweep_result(counts) for name, counts in results.items()})
    assert report.warnings == [SYNTHETIC_WARNING, f"b: {NEAR_CHANCE_WARNING}", f"c: {NEAR_CHANCE_WARNING}"]
    expected_stems = ["accuracy_by_snr", "coverage_and_risk_by_snr", "false_accepts", "scenes", "worst_commands"]
    assert [label.file_stem for label in report.tables] == expected_stems


def test_refusal_lists_reasons_that_no_setting_waives_first():
    report = build_promotion_report("a", ["It is too wrong."], {"capability": "stop"})
    assert (report.failed, report.verdict) == (True, "a v1 was not promoted.")
    assert report.reasons == [
        "It is too wrong.",
        "It lacks what production has: stop. allow_losses=true would waive only this reason.",
        "It is not certified. allow_uncertified=true would waive only this reason.",
    ]
    uncertified = build_promotion_report("b", [], {})
    assert uncertified.reasons == ["It is not certified. allow_uncertified=true would promote it anyway."]
    assert not build_promotion_report("c", [], {}, allow_uncertified=True).failed

    summary = main.build_report([("promote", report)], {Version("a", 1, 0): report, Version("b", 1, 0): uncertified})
    for text in (str(summary), summary.to_markdown()):
        assert [line[:7] for line in text.splitlines() if line.startswith("- ")] == ["- a v1:"] * 3 + ["- b v1:"]


def test_refusal_notice_is_replaced_and_removed():
    description = "**Not certified.**\n\nA user's own note."
    refused = replace_refusal_notice(replace_refusal_notice(description, "#/first"), "#/second")
    assert ("#/first" in refused, "(#/second)" in refused) == (False, True)
    assert replace_refusal_notice(refused, None) == description


def test_plots_fit_window_and_keep_confused_intents():
    intents = [f"intent {number}" for number in range(100)]
    rows = build_predictions({(intent, intent): 1 for intent in intents} | {("intent 99", "intent 50"): 1})
    confusion = abstention.plot_answered_confusion(rows, intents)
    assert [label.get_text() for label in confusion.axes[0].get_yticklabels()[:2]] == ["intent 99", "intent 50"]
    plots = evaluate_noise.build_plots(dict.fromkeys("abc", build_sweep_result(CORRECT)))
    plots |= {"confusion": confusion, "abstention": abstention.plot_abstention_by_intent(rows)}
    assert all(max(figure.get_size_inches()) * figure.dpi <= 1100 for figure in plots.values())
    assert all(figure.get_suptitle().startswith("film: ") for figure in prefix_titles(plots, "film").values())


def test_scene_names_with_same_slug_get_distinct_metrics():
    rows = build_predictions(CORRECT).replace({"environment": {"quiet": "a room", "kitchen": "a/room"}})
    assert {"coverage/scene_a_room", "coverage/scene_a_room_2"} <= compute_scene_metrics(rows).keys()


def test_noise_defaults_to_that_of_training(tmp_path):
    def build_provenance(noise):
        return replace(MODEL.card.provenance, paths=InputPaths([], noise, []), generated_noise=noise is None)

    assert resolve_noise(CalibrateSettings(), build_provenance(str(tmp_path))).noise == tmp_path
    assert resolve_noise(CalibrateSettings(), build_provenance(None)).noise is None
    moved = build_provenance(str(tmp_path / "moved"))
    assert resolve_noise(CalibrateSettings(noise=tmp_path), moved).noise == tmp_path
    with pytest.raises(UserError, match="moved is no longer there"):
        resolve_noise(CalibrateSettings(), moved)
    with pytest.warns(match="uses generated noise"):
        assert resolve_noise(CalibrateSettings(), replace(moved, paths=None)).noise is None
