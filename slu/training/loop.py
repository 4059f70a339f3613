"""The training loop. Networks that are to be compared train in lockstep, on identical batches."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor, nn
from tqdm import tqdm

from slu.models.layers import WhisperStem
from slu.runtime.errors import UserError
from slu.runtime.parallel import CPU_COUNT
from slu.settings import TrainingSettings
from slu.training.batches import Batch, BatchLoader
from slu.training.devices import choose_device, has_bfloat16
from slu.training.examples import TrainingSet
from slu.training.masking import mask_features
from slu.training.objectives import Objective

LossFunction = Callable[[dict[str, Tensor], Batch], Tensor]

MAX_CORES_PER_WORKER = 4
MIN_SCHEDULE_STEPS = 20
WARMUP_FRACTION = 0.15


@dataclass(frozen=True)
class EpochMetrics:
    train_loss: float
    tune_loss: float
    tune_accuracy: float


def compute_default_epochs(training_set: TrainingSet, intent_count: int) -> int:
    recipe = training_set.recipe
    example_count = max(recipe.min_examples, recipe.examples_per_intent * intent_count)
    epochs_by_examples = example_count // len(training_set)
    epochs_by_duration = round(recipe.training_seconds / training_set.seconds)
    epoch_count = min(max(epochs_by_duration, epochs_by_examples, recipe.min_epochs), recipe.max_epochs)
    return round(recipe.epoch_multiplier * epoch_count)


def compute_default_copies(training_set: TrainingSet) -> int:
    recipe = training_set.recipe
    return min(max(int(recipe.cached_seconds / training_set.seconds), recipe.min_copies), recipe.max_copies)


class _Trainer:
    """One network with its optimizer, its history of metrics and its best checkpoint."""

    def __init__(
        self, network: nn.Module, settings: TrainingSettings, lr: float, step_count: int, device: torch.device
    ) -> None:
        self.network = network.to(device)
        matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
        vectors = [parameter for parameter in network.parameters() if parameter.ndim <= 1]
        parameter_groups = [
            {"params": matrices, "weight_decay": settings.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(parameter_groups, lr, fused=True)
        self.scheduler = torch.optim.lr_scheduler.OneCycleLR(
            self.optimizer, lr, max(step_count, MIN_SCHEDULE_STEPS), pct_start=WARMUP_FRACTION
        )
        self.step_losses: list[Tensor] = []
        self.history: list[EpochMetrics] = []
        self.best_loss = math.inf
        self.best_state: dict[str, Tensor] | None = None

    def train_step(self, batch: Batch, loss_function: LossFunction, use_bfloat16: bool) -> None:
        with torch.autocast(batch.features.device.type, torch.bfloat16, enabled=use_bfloat16):
            outputs = self.network(batch.features, batch.mask)
        loss = loss_function({name: output.float() for name, output in outputs.items()}, batch)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()
        self.step_losses.append(loss.detach())

    @torch.no_grad()
    def finish_epoch(self, objective: Objective, tuning_batches: Sequence[Batch], can_checkpoint: bool) -> None:
        """Record the epoch's metrics and, if `can_checkpoint`, keep its weights if they are the best so far.

        Checkpoints are ranked by the objective's loss on all tuning clips, which abstention cannot reduce.
        """
        self.network.eval()
        losses, is_correct = [], []
        for batch in tuning_batches:
            outputs = self.network(batch.features, batch.mask)
            losses.append(objective.compute_loss(outputs["logits"], outputs["frames"], batch.targets))
            is_correct.append(objective.check_predictions(outputs["logits"], outputs["frames"], batch.targets))
        self.network.train()
        metrics = EpochMetrics(
            train_loss=torch.stack(self.step_losses).mean().item(),
            tune_loss=torch.cat(losses).float().mean().item(),
            tune_accuracy=torch.cat(is_correct).float().mean().item(),
        )
        if not math.isfinite(metrics.train_loss + metrics.tune_loss):
            raise UserError(
                f"training diverged (train_loss={metrics.train_loss:g}, tune_loss={metrics.tune_loss:g}); lower lr"
            )
        self.history.append(metrics)
        self.step_losses.clear()
        if can_checkpoint and metrics.tune_loss < self.best_loss:
            self.best_loss = metrics.tune_loss
            self.best_state = copy.deepcopy(self.network.state_dict())


def train_networks(
    networks: Mapping[str, nn.Module],
    loss_function: LossFunction,
    loader: BatchLoader,
    tuning_batches: Sequence[Batch],
    settings: TrainingSettings,
    epoch_count: int,
) -> dict[str, list[EpochMetrics]]:
    """Train `networks`, leave each on the CPU with its best late checkpoint, and return their metrics per epoch.

    Their operations are too small to parallelize well, so each network trains on its own thread. A seeded run is
    therefore reproducible only if at most one network uses the global random generator.
    """
    device = choose_device(settings.device)
    use_bfloat16 = has_bfloat16(device)
    recipe = loader.training_set.recipe
    steps_per_epoch = math.ceil(len(loader.training_set) / recipe.batch_size)
    step_count = epoch_count * steps_per_epoch
    if recipe.standardize_features:
        _fit_stem_standardization(networks.values(), tuning_batches)
    trainers = {name: _Trainer(network, settings, recipe.lr, step_count, device) for name, network in networks.items()}
    tuning_batches = [batch.to(device) for batch in tuning_batches]
    torch.manual_seed(settings.seed)
    mask_generator = torch.Generator().manual_seed(settings.seed)
    with (
        tqdm(total=step_count, desc="Training", unit="step") as progress,
        torch.backends.cudnn.flags(True, deterministic=True),
        closing(loader.iterate_batches(epoch_count, recipe.batch_size, settings.seed)) as batches,
        create_thread_pool(len(trainers)) as pool,
    ):
        for epoch in range(epoch_count):
            pending_steps: Iterable[None] = ()
            for batch in islice(batches, steps_per_epoch):
                masked_batch = mask_features(batch, recipe, mask_generator).to(device)
                train_step = partial(
                    _Trainer.train_step, batch=masked_batch, loss_function=loss_function, use_bfloat16=use_bfloat16
                )
                list(pending_steps)  # Wait for the previous step, which ran while this batch was prepared.
                pending_steps = pool.map(train_step, trainers.values())
                progress.update()
            list(pending_steps)
            finish_epoch = partial(
                _Trainer.finish_epoch,
                objective=loader.objective,
                tuning_batches=tuning_batches,
                can_checkpoint=epoch + 1 >= recipe.checkpoint_start_fraction * epoch_count,
            )
            list(pool.map(finish_epoch, trainers.values()))
            progress.set_postfix(
                {name: f"{trainer.history[-1].tune_accuracy:.1%}" for name, trainer in trainers.items()}
            )
    for trainer in trainers.values():
        assert trainer.best_state is not None
        trainer.network.load_state_dict(trainer.best_state)
        trainer.network.cpu().eval()
    return {name: trainer.history for name, trainer in trainers.items()}


def _fit_stem_standardization(networks: Iterable[nn.Module], batches: Sequence[Batch]) -> None:
    unpadded_frames = torch.cat([batch.features[batch.mask[:, :, 0] > 0] for batch in batches])
    for network in networks:
        assert isinstance(network.stem, WhisperStem)
        network.stem.fit_standardization(unpadded_frames)


@contextmanager
def create_thread_pool(worker_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool of `worker_count` threads, and divide the cores among them, except one for preparing batches."""
    original_thread_count = torch.get_num_threads()
    available_cores = min(CPU_COUNT, original_thread_count) - 1
    torch.set_num_threads(min(max(1, available_cores // worker_count), MAX_CORES_PER_WORKER))
    try:
        with ThreadPoolExecutor(worker_count) as pool:
            yield pool
    finally:
        torch.set_num_threads(original_thread_count)
