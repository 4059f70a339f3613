"""Choosing a model's confidence score and threshold, and deciding whether its risk is certified."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import Trial, build_mixed_snr_trials, build_tuning_trials
from slu.data.clips import ClipKind, Split
from slu.evaluation.certificate import CertificateScope
from slu.evaluation.metrics import compute_aurc, count_answers_by_threshold
from slu.evaluation.risk import compute_error_allowance, find_bounded_threshold
from slu.evaluation.scoring import ScoredTrials, Scorer
from slu.evaluation.temperature import MIN_TEMPERATURE, fit_platt, fit_temperature
from slu.evaluation.trial_budget import CALIBRATION_BUDGET
from slu.runtime.artifact.card import Certificate
from slu.runtime.artifact.files import StoredModel
from slu.runtime.confidence import Calibration, ScoreMethod, to_probability
from slu.runtime.recognizers.config import EnsembleConfig, TransducerConfig
from slu.runtime.types import Floats

MIN_THRESHOLD_ON_SYNTHETIC = 0.7  # A network's score is left underconfident if it is fitted on synthetic speech.
MAX_THRESHOLD_FLOOR = 0.9
TUNING_SECONDS, SYNTHETIC_TUNING_SECONDS = 2000, 600


class RejectionTarget(NamedTuple):
    """The `fraction` of one kind of held-out non-command to reject, if a threshold of `max_threshold` is enough.

    With `allows_sampling_error`, the fraction is lowered by the false accepts that chance alone could cause.
    """

    fraction: float = 0.97
    max_threshold: float = MAX_THRESHOLD_FLOOR
    allows_sampling_error: bool = False


REJECTION_TARGETS = dict.fromkeys(ClipKind, RejectionTarget()) | {
    # Half of "go" and half of "no" is "go", so these cannot justify a higher threshold.
    ClipKind.SCRAMBLED: RejectionTarget(0.85, max_threshold=0.85),
    # Long sentences give only a dozen, and some of those differ by no audible sound.
    ClipKind.HARD_NEGATIVE: RejectionTarget(0.85, allows_sampling_error=True),
}


@dataclass(frozen=True)
class CalibrationData:
    """One model's results on the clips that are held out for calibration. `valid` is None if that split is empty."""

    tune: ScoredTrials
    non_commands: ScoredTrials
    valid: ScoredTrials | None

    @property
    def is_synthetic(self) -> bool:
        return self.tune.trials[0].clip.is_synthetic


@dataclass(frozen=True)
class CalibrationFit:
    calibration: Calibration
    certificate: Certificate
    tuning_aurc: float


def collect_calibration_data(scorer: Scorer, corpus: Corpus, noise: NoiseBank) -> dict[str, CalibrationData]:
    def score_trials(trials: list[Trial], description: str) -> dict[str, ScoredTrials]:
        return scorer.score_trials(scorer.limit_trials(trials, CALIBRATION_BUDGET), description)

    tuning_clips, valid_clips = corpus.get_commands(Split.TUNE), corpus.get_commands(Split.VALID)
    duration = SYNTHETIC_TUNING_SECONDS if all(clip.is_synthetic for clip in tuning_clips) else TUNING_SECONDS
    tune = score_trials(build_tuning_trials(tuning_clips, noise, duration), "Scoring the tuning slice")
    non_command_trials = build_mixed_snr_trials(corpus.get_non_commands(Split.TUNE), noise)
    non_commands = score_trials(non_command_trials, "Scoring non-commands")
    valid = {}
    if valid_clips:
        valid = score_trials(build_mixed_snr_trials(valid_clips, noise), "Scoring the valid split")
    return {name: CalibrationData(tune[name], non_commands[name], valid.get(name)) for name in tune}


def get_min_threshold(model: StoredModel, is_synthetic: bool) -> float:
    """Return the lowest threshold for `model`. `is_synthetic` describes the speech that it is calibrated on.

    An accurate model passes the risk bound at 0.5 too, but in loud noise gives nearly twice the wrong answers of 0.7.
    """
    config = model.card.recognizer
    is_underconfident = is_synthetic and not isinstance(config, TransducerConfig | EnsembleConfig)
    return MIN_THRESHOLD_ON_SYNTHETIC if is_underconfident else config.min_threshold


def fit_methods(
    data: CalibrationData, scope: CertificateScope, max_risk: float, min_threshold: float
) -> dict[ScoreMethod, CalibrationFit]:
    """Fit every score method that the model supports, each with its own threshold of at least `min_threshold`."""
    fits = {}
    for calibration in _fit_calibrations(data.tune.drop_unscored(), data.is_synthetic):
        threshold, certificate = _fit_threshold(calibration, data, scope, max_risk, min_threshold)
        tuning_aurc = compute_aurc(data.tune.compute_confidence(calibration), data.tune.is_correct)
        fits[calibration.method] = CalibrationFit(replace(calibration, threshold=threshold), certificate, tuning_aurc)
    return fits


def select_best_fit(fits: dict[ScoreMethod, CalibrationFit]) -> CalibrationFit:
    """Return the calibrated score with the lowest AURC on the tuning slice. Plain softmax is only a reference."""
    return min((fit for method, fit in fits.items() if method != "softmax"), key=lambda fit: fit.tuning_aurc)


def _fit_calibrations(tune: ScoredTrials, is_synthetic: bool) -> list[Calibration]:
    """Return a calibration for each score method, without a fitted threshold."""
    # Synthetic voices are too easy to justify a higher confidence, which would be overconfident on real ones.
    min_temperature = 1.0 if is_synthetic else MIN_TEMPERATURE
    # A transducer's margins already have a temperature, fitted on far more real speech. Most clips have no rival.
    keeps_temperature = tune.results[0].transcript is not None
    temperature = 1.0 if keeps_temperature else fit_temperature(*_stack_labeled_logits(tune), min_temperature)

    def add_platt_scaling(calibration: Calibration) -> Calibration:
        """The reject classes take some probability from every command, which no temperature restores."""
        slope, intercept = (1.0, 0.0) if is_synthetic else fit_platt(tune.compute_scores(calibration), tune.is_correct)
        return replace(calibration, slope=slope, intercept=intercept)

    calibrations = [Calibration("softmax"), add_platt_scaling(Calibration("temperature", temperature=temperature))]
    if tune.results[0].selection is not None:
        calibrations.append(add_platt_scaling(Calibration("selection")))
    return calibrations


def _stack_labeled_logits(scored: ScoredTrials) -> tuple[Floats, NDArray[np.intp]]:
    """Return logits (clips, classes), padded with -inf, and labels (clips,).

    A clip whose true command is not among its result's commands is left out, since no temperature can help it.
    """
    logits = np.full((len(scored.trials), max(len(result.logits) for result in scored.results)), -np.inf)
    labels = np.full(len(logits), -1)
    for index, (result, trial) in enumerate(zip(scored.results, scored.trials, strict=True)):
        logits[index, : len(result.logits)] = result.logits
        if trial.clip.command in result.commands:
            labels[index] = result.commands.index(trial.clip.command)
    return logits[labels >= 0], labels[labels >= 0]


def _map_threshold(threshold: float, calibration: Calibration) -> float:
    """Return a threshold that enforces `threshold` both before and after Platt scaling, which sees only commands."""
    return max(threshold, float(to_probability(logit(np.array(threshold)), calibration)))


def _find_rejection_threshold(non_commands: ScoredTrials, calibration: Calibration) -> float:
    """Return the lowest threshold that meets the `REJECTION_TARGETS` of every kind in `non_commands`."""
    kinds = np.array([trial.clip.kind for trial in non_commands.trials])
    confidence = non_commands.compute_confidence(calibration)
    thresholds = []
    for kind in set(kinds):
        kind_confidence, target = confidence[kinds == kind], REJECTION_TARGETS[kind]
        fraction, clip_count = target.fraction, len(kind_confidence)
        if target.allows_sampling_error:
            fraction = 1 - float(compute_error_allowance(clip_count, 1 - fraction)) / clip_count
        quantile = float(np.quantile(kind_confidence, fraction))
        thresholds.append(min(quantile, _map_threshold(target.max_threshold, calibration)))
    return max(thresholds)


def _fit_threshold(
    calibration: Calibration, data: CalibrationData, scope: CertificateScope, max_risk: float, min_threshold: float
) -> tuple[float, Certificate]:
    floor = max(_find_rejection_threshold(data.non_commands, calibration), _map_threshold(min_threshold, calibration))
    valid = data.valid or ScoredTrials([], [])
    clips = [trial.clip for trial in valid.trials]
    confidence, is_correct = valid.compute_confidence(calibration), valid.is_correct
    is_eligible, speakers = scope.find_eligible_clips(clips), np.array([clip.speaker for clip in clips], object)

    threshold = find_bounded_threshold(
        confidence[is_eligible], is_correct[is_eligible], speakers[is_eligible], max_risk, floor
    )
    advice = scope.build_advice(clips, threshold is not None, max_risk)
    if advice or threshold is None:
        # With no certificate to earn, use the empirical risk. The bound for a few speakers is so wide that it would
        # cost many answers.
        thresholds, answer_counts, error_counts = count_answers_by_threshold(confidence, is_correct)
        # A single error in a synthetic voice says too little about real speakers to raise their threshold.
        max_errors = compute_error_allowance(answer_counts, max_risk) if data.is_synthetic else max_risk * answer_counts
        max_threshold = _map_threshold(MAX_THRESHOLD_FLOOR, calibration) if clips else 0
        threshold = max(float(thresholds[error_counts <= max_errors].min(initial=max_threshold)), floor)
    is_accepted = is_eligible & (confidence >= threshold)
    return threshold, Certificate(
        certified=not advice,
        max_risk=max_risk,
        clips=int(is_eligible.sum()),
        speakers=len(set(speakers[is_eligible])),
        answered=int(is_accepted.sum()),
        wrong=int((is_accepted & ~is_correct).sum()),
        advice=advice,
        conditions=scope.conditions,
    )
