"""The steps of both training pipelines that read or write the store."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from slu.evaluation.assessment import EvaluationResult
from slu.reporting.tables import list_command_splits
from slu.tracking import registry, runs
from slu.tracking.base_model import get_checkpoint_uri, load_warm_start
from slu.tracking.results import log_data_tags, log_predictions
from slu.training.context import TrainingContext
from slu.training.devices import choose_device
from slu.training.loop import EpochMetrics, compute_default_copies
from slu.training.preparation import build_context, read_inputs
from slu.training.task import NetworkSettings


def prepare_training(settings: NetworkSettings) -> TrainingContext:
    """Validate all input, build the training context, and log its data and its recipe to the active run.

    Recordings keep their splits from the versions in staging and production, and from the base model.
    """
    runs.add_models_to_run_name(settings.name)
    choose_device(settings.device)
    registry.validate_registry(settings.name)
    inputs = read_inputs(settings)
    warm_start = load_warm_start(settings, inputs.task)
    earlier_provenances = registry.read_aliased_provenances(settings.name)
    context = build_context(settings, inputs, warm_start, earlier_provenances, get_checkpoint_uri())

    log_data_tags(context.corpus, context.noise)
    runs.log_table(list_command_splits(context.corpus), "splits.csv")
    _log_resolved_settings(context)
    recipe = context.loader.training_set.recipe
    runs.log_parameters({f"recipe.{name}": value for name, value in recipe.to_parameters().items()})
    if context.second_opinion_features:
        runs.log_parameters({"second_opinion_model": context.second_opinion_features})
    if context.ensemble_grammar:
        runs.log_parameters({"second_opinion_model": "parakeet"})
    return context


def log_training_result(
    context: TrainingContext,
    result: EvaluationResult,
    curve: Sequence[EpochMetrics],
    recognizer_metrics: Mapping[str, float],
) -> None:
    """Log one model's test `result` and learning `curve`, which is empty for an ensemble, to the active run."""
    log_data_tags(context.corpus, context.noise)
    _log_resolved_settings(context)
    runs.log_parameters({"architecture": result.model.card.provenance.architecture, "epochs_run": context.epochs})
    runs.log_metrics({**result.compute_metrics(), **recognizer_metrics}, first_key="accuracy/0dB")
    runs.log_curves([asdict(epoch) for epoch in curve])
    log_predictions(result)


def _log_resolved_settings(context: TrainingContext) -> None:
    """Log the values in force of the settings whose defaults depend on the data."""
    training_set = context.loader.training_set
    has_cached_copies = context.settings.features != "logmel"
    runs.log_settings(
        lr=training_set.recipe.lr,
        batch_size=training_set.recipe.batch_size,
        epochs=context.epochs,
        copies=min(compute_default_copies(training_set), context.epochs) if has_cached_copies else None,
        language=context.language,
        voices=context.voices,
        second_opinion=bool(context.second_opinion_features or context.ensemble_grammar),
    )
