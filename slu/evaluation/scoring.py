"""Running stored models on trials. Every reported metric starts here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import Trial
from slu.evaluation.encoder_cache import add_encoder_cache
from slu.evaluation.metrics import Booleans
from slu.evaluation.shared_networks import SharedNetworkLoader
from slu.evaluation.trial_budget import TrialBudget, has_large_model
from slu.runtime.artifact.files import StoredModel
from slu.runtime.confidence import Calibration, compute_score, to_probability
from slu.runtime.grammar.command import Command
from slu.runtime.parallel import parallel_map
from slu.runtime.prediction import build_prediction
from slu.runtime.recognizers.loading import create_recognizer
from slu.runtime.result import RecognitionResult
from slu.runtime.types import Floats

SLOT_CORRECT_PREFIX = "right."
# These are dropped if a model never fills them.
OPTIONAL_COLUMNS = ("text", "transcript", "estimated_environment", "estimated_snr_db")


@dataclass(frozen=True)
class ScoredTrials:
    """One model's result for each of `trials`. A silent clip's result has an `error`, and confidence 0."""

    trials: Sequence[Trial]
    results: Sequence[RecognitionResult]

    @property
    def is_correct(self) -> Booleans:
        pairs = zip(self.results, self.trials, strict=True)
        return np.array([is_correct_result(result, trial.clip.command) for result, trial in pairs], bool)

    def compute_scores(self, calibration: Calibration) -> Floats:
        return np.array([compute_score(result, calibration) for result in self.results])

    def compute_confidence(self, calibration: Calibration) -> Floats:
        return to_probability(self.compute_scores(calibration), calibration)

    def drop_unscored(self) -> ScoredTrials:
        """Return the trials whose results have no `error`. The others have no finite score to fit."""
        indices = [index for index, result in enumerate(self.results) if result.commands]
        return ScoredTrials([self.trials[index] for index in indices], [self.results[index] for index in indices])

    def select_trials(self, trials: Sequence[Trial]) -> ScoredTrials:
        """Return the results of `trials`, which are among this object's."""
        results_by_trial = dict(zip(self.trials, self.results, strict=True))
        return ScoredTrials(trials, [results_by_trial[trial] for trial in trials])

    def build_predictions(self, calibration: Calibration) -> pd.DataFrame:
        """Return a row for each trial. `snr_db` is NaN for a clean one, and `intent` is null for a non-command."""
        rows = pd.DataFrame(
            _build_row(trial, result, calibration) for trial, result in zip(self.trials, self.results, strict=True)
        )
        empty_columns = [name for name in OPTIONAL_COLUMNS if rows[name].isna().all()]
        return rows.drop(columns=empty_columns).astype({"snr_db": float})


def is_correct_result(result: RecognitionResult, expected: Command | None) -> bool:
    """Return whether the best command has the `expected` intent and all its slots. For a non-command it never has."""
    return expected is not None and result.best_command == expected


def _build_row(trial: Trial, result: RecognitionResult, calibration: Calibration) -> dict[str, object]:
    clip, prediction = trial.clip, build_prediction(result, calibration, calibration.threshold)
    return {
        "clip": clip.name,
        "speaker": clip.speaker,
        "kind": str(clip.kind),
        "synthetic": clip.is_synthetic,
        "environment": trial.environment,
        "snr_db": trial.snr,
        "intent": clip.intent,
        "best_guess": prediction.best_guess,
        "confidence": prediction.confidence or 0.0,
        "answered": not prediction.abstained,
        "correct": is_correct_result(result, clip.command),
        "estimated_environment": prediction.environment,
        "estimated_snr_db": prediction.snr_db,
        "slots": _encode_slots(clip.command),
        "guessed_slots": _encode_slots(result.best_command),
        "text": result.text,
        "transcript": prediction.transcript,
        "detail": prediction.detail,
        "second_opinion": result.used_second_opinion,
        **(_compare_slots(clip.command, result.best_command) if clip.command else {}),
    }


def _encode_slots(command: Command | None) -> str | None:
    return json.dumps(dict(command.slots), ensure_ascii=False) if command else None


def _compare_slots(expected: Command, predicted: Command | None) -> dict[str, float]:
    """Return a column for each slot of either command: 1 if their values are equal, and otherwise 0."""
    predicted = predicted or Command(expected.intent)
    expected_values, predicted_values = dict(expected.key), dict(predicted.key)
    slot_names = {name.casefold(): name for name, _ in (*predicted.slots, *expected.slots)}
    return {
        SLOT_CORRECT_PREFIX + name: float(expected_values.get(key) == predicted_values.get(key))
        for key, name in slot_names.items()
    }


class Scorer:
    """Runs several models on identical mixtures. Those with the same front end or second opinion share its output.

    With a `cache_directory`, the outputs of a transducer's encoder are kept there.
    """

    def __init__(
        self, models: Mapping[str, StoredModel], noise: NoiseBank, cache_directory: Path | None = None
    ) -> None:
        load_network = SharedNetworkLoader()
        wrap_encoder = partial(add_encoder_cache, cache_directory) if cache_directory else None
        self._recognizers = {
            name: create_recognizer(model, load_network, wrap_encoder) for name, model in models.items()
        }
        self._noise, self._has_large_model = noise, has_large_model(models.values())

    def limit_trials(self, trials: Sequence[Trial], budget: TrialBudget) -> list[Trial]:
        """Return a sample of `trials` within `budget` if any model is large, and otherwise all of them."""
        return budget.sample_trials(trials) if self._has_large_model else list(trials)

    def score_trials(self, trials: Sequence[Trial], description: str) -> dict[str, ScoredTrials]:
        """Return the results by model name. `description` labels the progress bar."""
        trial_results = list(tqdm(parallel_map(self._recognize_trial, trials), description, len(trials), unit="clip"))
        return {name: ScoredTrials(trials, [results[name] for results in trial_results]) for name in self._recognizers}

    def _recognize_trial(self, trial: Trial) -> dict[str, RecognitionResult]:
        waveform = trial.render(self._noise)
        return {
            name: recognizer.recognize(waveform).drop_intermediates() for name, recognizer in self._recognizers.items()
        }
