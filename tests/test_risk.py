from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from slu.augmentation.corpus import hash_speaker
from slu.augmentation.trials import Trial
from slu.data.clips import ClipKind
from slu.evaluation.calibration import CalibrationData, fit_methods, get_min_threshold, select_best_fit
from slu.evaluation.certificate import CertificateScope
from slu.evaluation.gate import evaluate_gate
from slu.evaluation.risk import SPEAKER_ERROR_CV, compute_min_answers, find_bounded_threshold
from slu.evaluation.scoring import ScoredTrials
from slu.runtime.artifact.card import UNNAMED_SPEAKER, Certificate
from slu.runtime.recognizers.classifier import ClassifierRecognizer
from slu.runtime.recognizers.config import ClassifierConfig, CtcConfig
from slu.settings import TrainFilmSettings
from slu.training.classification_task import ClassificationTask
from tests.helpers import build_clip, build_model

# Logits are for "go", which is the true intent of every command, "stop", other speech and no speech.
CORRECT_LOGITS = (6, 0, 0, 0)
REJECT_LOGITS = (0, 0, 6, 0)
SCOPE = CertificateScope(["go"], set(), "any")


def find_independent_threshold(confidence, correct, max_risk, min_threshold=0.0):
    """Return the bounded threshold for clips that all have different speakers."""
    return find_bounded_threshold(confidence, correct, np.arange(len(correct)), max_risk, min_threshold)


@pytest.mark.parametrize(("speaker_count", "clips_per_speaker"), [(10, 100), (20, 30), (35, 17)])
def test_bound_holds_when_speaker_error_rates_differ(speaker_count, clips_per_speaker):
    """The true risk is just above the limit, so every pass is a false certificate."""
    rng = np.random.default_rng(0)
    speakers = np.arange(speaker_count).repeat(clips_per_speaker)
    clip_count = len(speakers)
    clustered_passes, independent_passes = [], []
    for _ in range(200):
        error_rates = rng.gamma(SPEAKER_ERROR_CV**-2, 0.0201 * SPEAKER_ERROR_CV**2, speaker_count)
        confidence, correct = rng.random(clip_count), rng.random(clip_count) >= error_rates[speakers]
        clustered_passes.append(find_bounded_threshold(confidence, correct, speakers, 0.02) is not None)
        independent_passes.append(find_independent_threshold(confidence, correct, 0.02) is not None)
    assert np.mean(clustered_passes) <= min(0.06, np.mean(independent_passes))
    assert clips_per_speaker < 100 or np.mean(independent_passes) > 0.1
    assert find_bounded_threshold(rng.random(clip_count), np.ones(clip_count, bool), speakers, 0.02) == 0


@pytest.mark.parametrize("level_count", [None, 10])
@pytest.mark.parametrize(("base_rate", "slope"), [(0.0, 0.12), (0.021, 0.0), (0.005, 0.06)])
def test_bound_holds_in_simulation(level_count, base_rate, slope):
    """A clip's error probability is base_rate + slope * (1 - confidence)^2. `level_count` makes confidences tie."""
    rng = np.random.default_rng(0)

    def sample_clips(count):
        confidence = rng.random(count) if level_count is None else rng.integers(level_count, size=count) / level_count
        return confidence, base_rate + slope * (1 - confidence) ** 2

    population_confidence, population_error_probability = sample_clips(50_000)
    true_risks = []
    for _ in range(300):
        confidence, error_probability = sample_clips(1000)
        threshold = find_independent_threshold(confidence, rng.random(1000) >= error_probability, 0.02)
        if threshold is not None:
            true_risks.append(population_error_probability[population_confidence >= threshold].mean())
    assert np.sum(np.array(true_risks) > 0.02) <= 0.07 * 300  # 5%, plus the simulation's sampling error
    assert base_rate > 0.02 or len(true_risks) > 25  # The bound must not hold merely because no threshold passes.


def test_bound_requires_149_correct_answers():
    assert compute_min_answers(0.02) == 149
    assert find_independent_threshold(np.linspace(0.6, 1, 149), np.ones(149, bool), 0.02, min_threshold=0.5) == 0.5
    assert find_independent_threshold(np.linspace(0.6, 1, 148), np.ones(148, bool), 0.02, min_threshold=0.5) is None
    assert find_independent_threshold(np.zeros(0), np.zeros(0, bool), 0.02) is None


def test_threshold_does_not_split_tied_clips():
    correct = np.arange(500) < 480
    assert find_independent_threshold(np.repeat([0.99, 0.8], [300, 200]), correct, 0.02) == 0.99
    assert find_independent_threshold(np.ones(500), correct, 0.02) is None


def test_threshold_search_stops_at_first_failure():
    confidence, correct = np.linspace(1, 0, 2000), np.ones(2000, bool)
    correct[1100:1125] = False  # All 2,000 clips together would pass.
    assert confidence[1125] < find_independent_threshold(confidence, correct, 0.02) < confidence[1100]


def test_threshold_search_ignores_clips_below_min_threshold():
    confidence = np.repeat([0.95, 0.6], [100, 400])
    assert find_independent_threshold(confidence, np.ones(500, bool), 0.02, min_threshold=0.9) is None


def recognize_logits(logits):
    """Return the result of a classifier whose network outputs `logits`."""
    config, outputs = ClassifierConfig(), {"logits": np.array(logits, float)}
    model = build_model(["go", "stop"], config, {"model.onnx": b""})
    return ClassifierRecognizer(model, config, lambda graph: lambda waveform: outputs).recognize(np.zeros(0))


def build_scored_trials(trial_count, logits=CORRECT_LOGITS, speaker_count=20, **clip_fields):
    trials = [
        Trial(build_clip(index, speaker=f"s{index % speaker_count}" if speaker_count else None, **clip_fields))
        for index in range(trial_count)
    ]
    return ScoredTrials(trials, [recognize_logits(logits)] * trial_count)


def build_non_commands(trial_count=50, logits=REJECT_LOGITS, kind=ClipKind.WORD):
    return build_scored_trials(trial_count, logits, intent=None, kind=kind)


def concatenate_trials(*parts):
    trials = [trial for part in parts for trial in part.trials]
    results = [result for part in parts for result in part.results]
    return ScoredTrials(trials, results)


def fit_calibration(validation, non_command_logits=REJECT_LOGITS, scope=SCOPE):
    data = CalibrationData(build_scored_trials(100), build_non_commands(logits=non_command_logits), validation)
    return select_best_fit(fit_methods(data, scope, 0.02, 0.75))


def fit_softmax_threshold(data, min_threshold):
    return fit_methods(data, SCOPE, 0.02, min_threshold)["softmax"].calibration.threshold


@pytest.mark.parametrize(
    ("scope", "expected_reason"),
    [
        (CertificateScope(["go", "stop"], set(), ""), "fewer than 3 of the new speakers say stop"),
        (
            CertificateScope(["go"], {hash_speaker(build_clip(0, speaker=f"S{index}")) for index in range(11)}, ""),
            "9 new, named speaker(s), besides",
        ),
        (CertificateScope(["go"], {UNNAMED_SPEAKER}, ""), "nobody is known to be new"),
    ],
)
def test_certificate_requires_new_speakers_for_every_intent(scope, expected_reason):
    certificate = fit_calibration(build_scored_trials(400), scope=scope).certificate
    assert not certificate.certified
    assert expected_reason in certificate.advice


@pytest.mark.parametrize(
    ("validation", "expected_reason"),
    [
        (build_scored_trials(100), "only 100 validation clips"),
        (build_scored_trials(400, speaker_count=9), "9 new, named"),
        (build_scored_trials(400, speaker_count=0), "0 new, named"),
        (build_scored_trials(400, is_synthetic=True), "synthetic"),
        (build_scored_trials(400, (0, 6, 0, 0)), "no threshold"),
        (None, "0 new, named"),
    ],
)
def test_uncertified_model_has_conservative_threshold_and_reason(validation, expected_reason):
    fit = fit_calibration(validation)
    assert not fit.certificate.certified
    assert expected_reason in fit.certificate.advice
    assert fit.calibration.threshold >= 0.7


def test_too_few_speakers_do_not_raise_threshold():
    validation = concatenate_trials(
        build_scored_trials(1200, (9, 0, 0, 0), speaker_count=3),
        build_scored_trials(5, (0, 8, 0, 0), speaker_count=3),
        build_scored_trials(50, (7, 0, 0, 0), speaker_count=3),
    )
    fit = fit_calibration(validation)
    assert "3 new, named" in fit.certificate.advice
    assert (validation.compute_confidence(fit.calibration) >= fit.calibration.threshold).all()


def test_confident_non_commands_raise_threshold_of_accurate_model():
    baseline_fit = fit_calibration(build_scored_trials(400))
    confusable_fit = fit_calibration(build_scored_trials(400), non_command_logits=(6, 0, 4, 0))
    expected_certificate = Certificate(True, 0.02, 400, 20, 400, 0, "", "any")
    assert baseline_fit.certificate == confusable_fit.certificate == expected_certificate
    assert 0.7 <= baseline_fit.calibration.threshold < confusable_fit.calibration.threshold


def build_classifier_config(features):
    """Return the config that training stores for a classifier on `features`, without a second opinion."""
    corpus = SimpleNamespace(sources=SimpleNamespace(recordings=[], grammar=None))
    context = SimpleNamespace(corpus=corpus, second_opinion_features=None)
    return ClassificationTask(TrainFilmSettings(features=features)).fit_recognizer(context, None, None).config


@pytest.mark.parametrize(
    ("config", "synthetic", "expected_threshold"),
    [
        (CtcConfig(), False, 0.75),
        (build_classifier_config("whisper"), False, 0.85),
        (build_classifier_config("logmel"), False, 0.9),
        (build_classifier_config("logmel"), True, 0.7),
    ],
)
def test_error_free_model_gets_min_threshold_of_its_type(config, synthetic, expected_threshold):
    model = build_model(["go", "stop"], config, {})
    commands = build_scored_trials(400)
    data = CalibrationData(commands, build_non_commands(), commands)
    assert fit_softmax_threshold(data, get_min_threshold(model, synthetic)) == pytest.approx(expected_threshold)


@pytest.mark.parametrize(("accepted_count", "expect_raised"), [(3, False), (8, True)])
def test_few_accepted_hard_negatives_do_not_raise_threshold(accepted_count, expect_raised):
    hard_negatives = concatenate_trials(
        build_non_commands(accepted_count, (6, 0, 0, 0), ClipKind.HARD_NEGATIVE),
        build_non_commands(12 - accepted_count, REJECT_LOGITS, ClipKind.HARD_NEGATIVE),
    )
    commands = build_scored_trials(100, (1, 0, 0, 0), is_synthetic=True)
    threshold = fit_softmax_threshold(CalibrationData(commands, hard_negatives, commands), 0.7)
    assert (threshold > 0.7) == expect_raised


@pytest.mark.parametrize(
    ("synthetic", "error_count", "expect_raised"), [(False, 3, True), (True, 3, False), (True, 12, True)]
)
def test_few_synthetic_errors_do_not_raise_threshold(synthetic, error_count, expect_raised):
    commands = build_scored_trials(100, is_synthetic=synthetic)
    validation = concatenate_trials(commands, build_scored_trials(error_count, (0, 2.9, 0, 0)))
    threshold = fit_softmax_threshold(CalibrationData(commands, build_non_commands(), validation), 0.75)
    assert (threshold > 0.86) == expect_raised


def build_predictions(error_count=0, abstention_count=0):
    """Return predictions on 500 commands. Both the errors and the abstentions are at the start."""
    indices = np.arange(500)
    return pd.DataFrame(
        {
            "clip": indices,
            "speaker": None,
            "intent": "go",
            "correct": indices >= error_count,
            "answered": indices >= abstention_count,
            "kind": "command",
        }
    )


@pytest.mark.parametrize(
    ("candidate", "production", "expected_failure"),
    [
        (build_predictions(), None, None),
        (build_predictions(2), build_predictions(), None),
        (build_predictions(0, 40), build_predictions(), None),
        (build_predictions(15), None, "3.00% of its answers are wrong"),
        (build_predictions(40, 40), build_predictions(), "worse than production in accuracy"),
        (build_predictions(0, 200), build_predictions(), "worse than production in net answers"),
        (build_predictions(0, 500), None, "answers 0% of commands"),
        (build_predictions()[:7], None, "only 7 test clips"),
    ],
)
def test_gate_reports_expected_failure(candidate, production, expected_failure):
    failures = evaluate_gate(candidate, production, 0.02).failures
    if expected_failure:
        assert expected_failure in failures[0]
    else:
        assert failures == []


@pytest.mark.parametrize(
    ("accepted_count", "has_production", "expected_failure"), [(100, True, "refusals"), (500, False, "acts on 100%")]
)
def test_gate_rejects_candidate_that_accepts_non_commands(accepted_count, has_production, expected_failure):
    def build_mixed_predictions(false_accept_count):
        non_commands = build_predictions(500, 500 - false_accept_count)
        non_commands = non_commands.assign(intent=None, kind="other words", clip=np.arange(500, 1000))
        return pd.concat([build_predictions(), non_commands], ignore_index=True)

    production = build_mixed_predictions(0) if has_production else None
    result = evaluate_gate(build_mixed_predictions(accepted_count), production, 0.02)
    assert [expected_failure in failure for failure in result.failures] == [True]
