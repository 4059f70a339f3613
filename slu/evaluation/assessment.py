"""Calibrating stored models, testing them and completing their cards, both after training and in `calibrate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import build_non_command_trials, build_per_snr_trials
from slu.data.clips import Split
from slu.data.splits import group_digests_by_split
from slu.evaluation import summaries
from slu.evaluation.calibration import collect_calibration_data, fit_methods, get_min_threshold, select_best_fit
from slu.evaluation.certificate import CertificateScope, describe_conditions
from slu.evaluation.scoring import ScoredTrials, Scorer
from slu.evaluation.trial_budget import TEST_BUDGET
from slu.runtime.artifact.files import StoredModel
from slu.runtime.confidence import ScoreMethod


@dataclass(frozen=True)
class EvaluationResult:
    """A calibrated model, and its predictions on the test split's commands and non-commands.

    `tuning` has its results on the tuning slice's commands and non-commands.
    """

    model: StoredModel
    tuning: ScoredTrials
    tuning_aurc: float
    test: pd.DataFrame
    non_commands: pd.DataFrame

    def compute_metrics(self) -> summaries.Metrics:
        metrics = summaries.compute_serving_metrics(self.model.card, self.test, self.non_commands)
        return metrics | {"tuning_aurc": self.tuning_aurc}


@dataclass(frozen=True)
class Assessment:
    """One model under each score method that it supports. `served` was chosen on the tuning slice."""

    by_method: Mapping[ScoreMethod, EvaluationResult]
    served: EvaluationResult


def calibrate_and_test(
    models: Mapping[str, StoredModel], corpus: Corpus, noise: NoiseBank, max_risk: float, cache_directory: Path
) -> dict[str, Assessment]:
    scorer = Scorer(models, noise, cache_directory)
    calibration_data = collect_calibration_data(scorer, corpus, noise)
    command_trials = build_per_snr_trials(corpus.get_commands(Split.TEST), noise)
    commands = scorer.score_trials(scorer.limit_trials(command_trials, TEST_BUDGET), "Testing")
    non_command_trials = build_non_command_trials(corpus.get_non_commands(Split.TEST), noise)
    non_commands = scorer.score_trials(scorer.limit_trials(non_command_trials, TEST_BUDGET), "Testing non-commands")
    assessments = {}
    for name, model in models.items():
        data = calibration_data[name]
        fitted_speakers = corpus.get_fitted_speakers().union(model.card.provenance.trained_speakers or ())
        scope = CertificateScope(model.card.intents, fitted_speakers, describe_conditions(noise))
        fits = fit_methods(data, scope, max_risk, get_min_threshold(model, data.is_synthetic))
        tested_model = _update_provenance(model, corpus, noise)
        tuning = ScoredTrials(
            [*data.tune.trials, *data.non_commands.trials], [*data.tune.results, *data.non_commands.results]
        )
        by_method = {
            method: EvaluationResult(
                tested_model.replace_card(calibration=fit.calibration, certificate=fit.certificate),
                tuning,
                fit.tuning_aurc,
                commands[name].build_predictions(fit.calibration),
                non_commands[name].build_predictions(fit.calibration),
            )
            for method, fit in fits.items()
        }
        assessments[name] = Assessment(by_method, by_method[select_best_fit(fits).calibration.method])
    return assessments


def evaluate_served_models(
    models: Mapping[str, StoredModel], corpus: Corpus, noise: NoiseBank, max_risk: float, cache_directory: Path
) -> dict[str, EvaluationResult]:
    """Return the result of `calibrate_and_test` for the score method that each of `models` serves."""
    assessments = calibrate_and_test(models, corpus, noise, max_risk, cache_directory)
    return {name: assessment.served for name, assessment in assessments.items()}


def _update_provenance(model: StoredModel, corpus: Corpus, noise: NoiseBank) -> StoredModel:
    """Return `model` with a record of the data that it is calibrated and tested on."""
    trained_digests = model.card.provenance.trained_digests
    held_out_clips = [clip for clip in corpus.get_recordings() if clip.digest not in trained_digests]
    return model.replace_provenance(
        synthetic_speech=corpus.get_commands(Split.TEST)[0].is_synthetic,
        generated_noise=noise.is_generated,
        calibration_splits=group_digests_by_split(held_out_clips),
    )
