"""Choosing between a trained network and its ensemble with the transducer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from slu.augmentation.trials import Trial, is_recording
from slu.evaluation.assessment import EvaluationResult
from slu.evaluation.bootstrap import bootstrap_mean_difference


@dataclass(frozen=True)
class ModelSelection:
    """`results` has the trained networks, then any ensembles, by name.

    `served_names` maps each network to register to the name of the result that is registered for it.
    `unserved_ensembles` names the networks that are registered alone because their ensemble was the weaker.
    """

    results: Mapping[str, EvaluationResult]
    served_names: Mapping[str, str]
    unserved_ensembles: Sequence[str] = ()

    def get_served(self, network_name: str) -> EvaluationResult:
        return self.results[self.served_names[network_name]]

    @property
    def tests(self) -> dict[str, pd.DataFrame]:
        return {name: result.test for name, result in self.results.items()}


def select_models(
    networks: Mapping[str, EvaluationResult], ensembles: Mapping[str, EvaluationResult], allows_fallback: bool
) -> ModelSelection:
    """Serve each of `ensembles`, which are by their network's name, or with `allows_fallback` a better network."""
    unserved = [name for name in ensembles if allows_fallback and is_ensemble_weaker(ensembles[name], networks[name])]
    ensemble_names = {name: f"{name}_ensemble" for name in ensembles}
    return ModelSelection(
        {**networks, **{ensemble_names[name]: result for name, result in ensembles.items()}},
        ensemble_names | {name: name for name in unserved},
        unserved,
    )


def is_ensemble_weaker(ensemble: EvaluationResult, network: EvaluationResult) -> bool:
    """Return whether `ensemble` gives measurably fewer correct answers than `network`, and no fewer wrong ones.

    They are compared on the tuning trials of real recordings that both were scored on.
    """
    network_trials = set(network.tuning.trials)
    trials = [trial for trial in ensemble.tuning.trials if is_recording(trial.clip) and trial in network_trials]
    if not any(trial.clip.command for trial in trials):
        return False
    rows, network_rows = (_classify_answers(result, trials) for result in (ensemble, network))
    is_command = rows["intent"].notna()
    gain = bootstrap_mean_difference(rows[is_command], network_rows[is_command], "answered_correctly")
    return bool(gain.high < 0 and rows["answered_wrongly"].sum() >= network_rows["answered_wrongly"].sum())


def _classify_answers(result: EvaluationResult, trials: Sequence[Trial]) -> pd.DataFrame:
    rows = result.tuning.select_trials(trials).build_predictions(result.model.card.calibration)
    is_answered, is_correct = rows["answered"], rows["correct"]
    return rows.assign(answered_correctly=is_answered & is_correct, answered_wrongly=is_answered & ~is_correct)
