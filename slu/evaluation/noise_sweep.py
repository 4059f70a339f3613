"""Testing stored models over environments, SNRs and acoustic scenes, and on non-commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.scenes import build_scenes, list_audio_paths, load_background_speech
from slu.augmentation.trials import Trial, build_non_command_trials, build_scene_trials, build_sweep_trials
from slu.data.clips import Clip, Split
from slu.data.sources import read_non_commands
from slu.evaluation import summaries
from slu.evaluation.false_alarms import FalseAlarmReport, measure_false_alarms
from slu.evaluation.scoring import Scorer
from slu.evaluation.trial_budget import SWEEP_BUDGET, TEST_BUDGET
from slu.runtime.artifact.card import Provenance
from slu.runtime.artifact.files import StoredModel
from slu.runtime.errors import UserError
from slu.runtime.types import Waveform
from slu.settings import EvaluateNoiseSettings

MAX_CONFIDENT_ERRORS = 20  # on commands, and as many on non-commands


@dataclass(frozen=True)
class SweepResult:
    """One model's `predictions`, with a row for each of `trials`: `command_count` commands, then the non-commands.

    `false_alarms` is None without recordings of conversation.
    """

    model: StoredModel
    trials: Sequence[Trial]
    predictions: pd.DataFrame
    command_count: int
    scene_predictions: pd.DataFrame
    false_alarms: FalseAlarmReport | None

    @property
    def test(self) -> pd.DataFrame:
        return self.predictions[: self.command_count]

    @property
    def non_commands(self) -> pd.DataFrame:
        return self.predictions[self.command_count :]

    def compute_metrics(self) -> summaries.Metrics:
        metrics = summaries.compute_serving_metrics(self.model.card, self.test, self.non_commands)
        metrics.pop("environment_accuracy", None)  # The model may have been trained on other environments.
        metrics |= summaries.compute_condition_metrics(self.test)
        metrics |= summaries.compute_scene_metrics(self.scene_predictions)
        return metrics | ({"wrong_actions_per_hour": self.false_alarms.per_hour} if self.false_alarms else {})

    def find_confident_errors(self) -> pd.DataFrame:
        """Return the most confident wrong answers, with each clip once. Their index is into `trials`."""
        rows = self.predictions
        errors = rows[rows["answered"] & ~rows["correct"]].sort_values("confidence", ascending=False)
        errors = errors.drop_duplicates("clip")
        return errors.groupby(errors["intent"].isna()).head(MAX_CONFIDENT_ERRORS)


def validate_same_data(models: Mapping[str, StoredModel]) -> None:
    """Raise `UserError` unless `models` have the same training data, which is the default test data."""
    first, *others = (model.card.provenance for model in models.values())
    if not all(_has_same_data(first, other) for other in others):
        raise UserError(f"{', '.join(models)} were trained on different data; choose with data= or model=")


def _has_same_data(first: Provenance, second: Provenance) -> bool:
    has_same_paths = first.paths and second.paths and first.paths.data == second.paths.data
    return bool(has_same_paths) or first.data_fingerprint == second.data_fingerprint


def read_non_command_sets(paths: Sequence[Path], cache_directory: Path) -> dict[str, list[Clip]]:
    """Return the clips of each of `paths` by its base name, or by the whole path if that name is not unique."""
    names = [path.name for path in paths]
    return {
        path.name if names.count(path.name) == 1 else str(path): read_non_commands(path, cache_directory)
        for path in paths
    }


def sweep_models(
    settings: EvaluateNoiseSettings,
    models: Mapping[str, StoredModel],
    corpus: Corpus,
    noise: NoiseBank,
    non_command_sets: Mapping[str, Sequence[Clip]],
    room_responses: Sequence[Waveform],
) -> dict[str, SweepResult]:
    """Test `models` on identical mixtures. The name of each of `non_command_sets` becomes its clips' `kind`."""
    commands, built_in_non_commands = corpus.get_commands(Split.TEST), corpus.get_non_commands(Split.TEST)
    scenes = build_scenes(load_background_speech(settings.talk, built_in_non_commands), room_responses, noise)
    scorer, snrs = Scorer(models, noise, settings.cache_dir), sorted(set(settings.snrs), reverse=True)
    command_trials = scorer.limit_trials(build_sweep_trials(commands, noise, snrs), SWEEP_BUDGET)
    scene_trials = scorer.limit_trials(build_scene_trials(commands, scenes), TEST_BUDGET)
    built_in_trials = scorer.limit_trials(build_non_command_trials(built_in_non_commands, noise), SWEEP_BUDGET)
    given_non_commands = [clip for clips in non_command_sets.values() for clip in clips]
    trials = command_trials + built_in_trials + build_non_command_trials(given_non_commands, noise)
    built_in_clips = [trial.clip for trial in built_in_trials]
    kinds = [f"{clip.kind} (synthetic)" if clip.is_synthetic else str(clip.kind) for clip in built_in_clips]
    kinds += [name for name, clips in non_command_sets.items() for _ in clips]

    scored = scorer.score_trials(trials, "Sweeping")
    scored_in_scenes = scorer.score_trials(scene_trials, "Testing in acoustic scenes")
    false_alarms = measure_false_alarms(models, list_audio_paths(settings.talk, [])) if settings.talk else {}

    results = {}
    for name, model in models.items():
        predictions = scored[name].build_predictions(model.card.calibration)
        predictions.loc[len(command_trials) :, "kind"] = kinds
        scene_predictions = scored_in_scenes[name].build_predictions(model.card.calibration)
        results[name] = SweepResult(
            model, trials, predictions, len(command_trials), scene_predictions, false_alarms.get(name)
        )
    return results
