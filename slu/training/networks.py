"""Creating the FiLM and selective networks and their losses, and fitting them on a training context."""

from collections.abc import Mapping

import torch
from torch import Tensor

from slu.augmentation.trials import build_mixed_snr_trials, build_tuning_trials
from slu.data.clips import Split
from slu.models.film import FilmNetwork, compute_film_loss
from slu.models.selective import SelectiveNetwork, compute_selective_loss
from slu.runtime.parallel import parallel_map
from slu.settings import TrainFilmSettings, TrainSelectiveSettings
from slu.training.batches import Batch, Example, bucket_by_length, collate_examples
from slu.training.checkpoint import Checkpoint
from slu.training.context import TrainingContext
from slu.training.loop import EpochMetrics, LossFunction, compute_default_copies, train_networks
from slu.training.task import TrainableNetwork

# The audio that each epoch is evaluated on.
CURVE_SECONDS = 600
NON_COMMAND_STRIDE = 4
TUNING_BATCH_SIZE = 64


def create_film_network(variant: str, context: TrainingContext, seed: int) -> FilmNetwork:
    torch.manual_seed(seed)
    loader = context.loader
    return FilmNetwork(variant, loader.front_end.name, loader.objective.head, len(loader.augmenter.environments))


def create_film_loss(context: TrainingContext, settings: TrainFilmSettings) -> LossFunction:
    objective, weights = context.loader.objective, (settings.environment_weight, settings.snr_weight)

    def compute_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        task_loss = objective.compute_loss(outputs["logits"], outputs["frames"], batch.targets)
        return compute_film_loss(outputs, task_loss, batch.environment, batch.snr, weights)

    return compute_loss


def create_selective_network(context: TrainingContext, seed: int) -> SelectiveNetwork:
    torch.manual_seed(seed)
    return SelectiveNetwork(context.loader.front_end.name, context.loader.objective.head)


def create_selective_loss(context: TrainingContext, settings: TrainSelectiveSettings) -> LossFunction:
    objective = context.loader.objective
    hyperparameters = settings.coverage, settings.coverage_penalty, settings.selective_weight

    def compute_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        prediction_loss = objective.compute_loss(outputs["logits"], outputs["frames"], batch.targets)
        auxiliary_loss = objective.compute_loss(outputs["auxiliary"], outputs["frames"], batch.targets)
        return compute_selective_loss(outputs["selection"].sigmoid(), prediction_loss, auxiliary_loss, *hyperparameters)

    return compute_loss


def fit_networks(
    context: TrainingContext, networks: Mapping[str, TrainableNetwork], loss: LossFunction
) -> dict[str, list[EpochMetrics]]:
    """Cache the features, train `networks` from scratch or from the warm start, and return their learning curves."""
    loader, settings = context.loader, context.settings
    if loader.front_end.name != "logmel":
        copy_count = settings.copies or compute_default_copies(loader.training_set)
        loader.cache_features(settings.cache_dir, min(copy_count, context.epochs))
    tuning_batches = _build_tuning_batches(context)
    if context.warm_start:
        context.warm_start.checkpoint.restore(networks, loader.objective.outputs, loader.augmenter.environments)
    return train_networks(networks, loss, loader, tuning_batches, settings, context.epochs)


def build_checkpoint(context: TrainingContext, networks: Mapping[str, TrainableNetwork]) -> Checkpoint:
    """Return a checkpoint that shares its tensors with `networks`, so save it before they change."""
    weights = {name: network.state_dict() for name, network in networks.items()}
    return Checkpoint(weights, context.loader.objective.outputs, context.loader.augmenter.environments)


def _build_tuning_batches(context: TrainingContext) -> list[Batch]:
    objective, front_end, noise = context.loader.objective, context.loader.front_end, context.noise
    commands = list(filter(objective.has_target, context.corpus.get_commands(Split.TUNE)))
    non_commands = list(filter(objective.has_target, context.corpus.get_non_commands(Split.TUNE)))
    command_trials = build_tuning_trials(commands, noise, CURVE_SECONDS)
    trials = command_trials + build_mixed_snr_trials(non_commands[::NON_COMMAND_STRIDE], noise)
    trial_features = parallel_map(lambda trial: front_end(trial.render(noise)).astype("float16"), trials)
    examples = [
        Example(features, objective.get_target(trial.clip))
        for features, trial in zip(trial_features, trials, strict=True)
    ]
    return [collate_examples(bucket) for bucket in bucket_by_length(examples, TUNING_BATCH_SIZE)]
