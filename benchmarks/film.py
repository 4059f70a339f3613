"""An upper bound on FiLM's gain: its generator reads oracle noise labels, at two depths and over three seeds.

    python -m benchmarks.film MANIFEST NOISE_DIRECTORY WORK_DIRECTORY [--epochs N]

Each baseline is the same network with those labels zeroed. They are compared on the valid split, at 0 and -5 dB in
every environment. The test split is not read.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import override

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.workspace import create_parser, use_store
from slu.augmentation.trials import Trial, build_tuning_trials
from slu.data.clips import Split
from slu.evaluation.bootstrap import bootstrap_mean_difference
from slu.models.film import BLOCK_COUNT, EMBEDDING_SIZE, SNR_CENTER_DB, SNR_SCALE_DB
from slu.models.layers import WIDTH, Modulation, masked_max
from slu.models.transformer import MASK_PENALTY, TransformerLayer, compute_attention
from slu.models.whisper import TINY, WhisperEncoder, average_frame_pairs
from slu.runtime.audio.silence import trim_silence
from slu.runtime.parallel import CPU_COUNT, parallel_map
from slu.runtime.types import Waveform
from slu.settings import TrainFilmSettings
from slu.tracking import runs
from slu.tracking.training_runs import prepare_training
from slu.training.augmenter import CLEAN_SNR, NoiseCondition
from slu.training.batches import Batch, BatchLoader, Example, collate_examples
from slu.training.context import TrainingContext
from slu.training.examples import ExampleSpec, TrainingSet
from slu.training.loop import create_thread_pool, train_networks
from slu.training.networks import CURVE_SECONDS, create_film_network

SEEDS = (0, 1, 2)
VALIDATION_SNRS = (0.0, -5.0)
COPY_COUNT = 3
EVALUATION_BATCH_SIZE = 64
CHANNEL_DROPOUT = 0.1
ORACLE_CHANNELS = 16  # appended to the features: the one-hot environment and, in the last one, the SNR
NORMS_PER_LAYER = 2


class OracleFilmNetwork(nn.Module):
    """The CNN with FiLM in its blocks or, given an `encoder`, in that encoder's last layer.

    Unless `uses_oracle`, the oracle channels are zeroed.
    """

    def __init__(self, context: TrainingContext, seed: int, uses_oracle: bool, encoder: WhisperEncoder | None) -> None:
        super().__init__()
        self.network = create_film_network("baseline", context, seed)
        self.uses_oracle, self.encoder = uses_oracle, encoder
        self.width, modulation_count = (TINY.width, NORMS_PER_LAYER) if encoder else (WIDTH, BLOCK_COUNT)
        self.embed = nn.Sequential(nn.Linear(ORACLE_CHANNELS, EMBEDDING_SIZE), nn.LayerNorm(EMBEDDING_SIZE), nn.ReLU())
        self.generator = nn.Linear(EMBEDDING_SIZE, 2 * self.width * modulation_count, bias=False)
        nn.init.zeros_(self.generator.weight)
        self.dropout_rng = torch.Generator().manual_seed(seed)

    def forward(self, features: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Return `logits` and the count of unpadded `frames` for `features` (batch, frames, channels + oracle)."""
        x, oracle = features[:, :, :-ORACLE_CHANNELS], features[:, 0, -ORACLE_CHANNELS:] * self.uses_oracle
        chunks = self.generator(self.embed(oracle))[:, None].split(self.width, dim=2)
        modulations = [(1 + offset, shift) for offset, shift in zip(chunks[::2], chunks[1::2], strict=True)]
        if self.encoder:
            x, mask = apply_modulated_last_layer(self.encoder, x, mask, modulations), mask[:, 1::2]
        if self.training:
            keep_mask = torch.rand(len(x), 1, x.shape[2], generator=self.dropout_rng) > CHANNEL_DROPOUT
            x = x * keep_mask / (1 - CHANNEL_DROPOUT)
        x, mask = self.network.stem(x, mask)
        for index, block in enumerate(self.network.blocks):
            x, mask = block(x, mask, None if self.encoder else modulations[index])
        x = self.network.norm(x)
        assert self.network.pool
        logits = self.network.head(torch.cat([self.network.pool(x, mask), masked_max(x, mask)], dim=1))
        return {"logits": logits, "frames": mask.sum((1, 2))}


def apply_modulated_last_layer(
    encoder: WhisperEncoder, x: Tensor, mask: Tensor, modulations: list[Modulation]
) -> Tensor:
    """Return the usual features for the last layer's input `x`, with FiLM after each of its two normalizations."""
    layer, memory, batch_size = encoder.layers[-1], encoder.memories[-1], len(x)
    assert isinstance(layer, TransformerLayer)
    (attention_scale, attention_shift), (feed_forward_scale, feed_forward_shift) = modulations
    qkv = layer.query_key_value(attention_scale * layer.attention_norm(x) + attention_shift)
    qkv = qkv.reshape(batch_size, -1, 3 * layer.head_count, layer.head_size).transpose(1, 2)
    queries, keys, values = qkv.chunk(3, dim=1)
    keys = torch.cat([memory.keys.expand(batch_size, -1, -1, -1), keys], dim=2)
    values = torch.cat([memory.values.expand(batch_size, -1, -1, -1), values], dim=2)
    padding_bias = (mask.mT.expand(-1, layer.head_count, -1) - 1) * MASK_PENALTY
    bias = torch.cat([memory.bias.expand(batch_size, -1, -1), padding_bias], dim=2)[:, :, None]
    output = x + layer.output(compute_attention(queries, keys, values, bias))
    feed_forward_norm, feed_forward_layers = layer.feed_forward[0], layer.feed_forward[1:]
    output = output + feed_forward_layers(feed_forward_scale * feed_forward_norm(output) + feed_forward_shift)
    return average_frame_pairs(torch.cat([F.layer_norm(hidden, (TINY.width,)) for hidden in (x, output)], dim=2))


@torch.no_grad()
def compute_last_layer_input(encoder: WhisperEncoder, waveform: Waveform) -> NDArray:
    """Return the activations (frames, width) that enter the last layer of `encoder`."""
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        with torch.autocast("cpu", enabled=False):
            mel = encoder.logmel(torch.from_numpy(trim_silence(waveform))[None])
        x = encoder.embed_spectrogram(mel)
        for layer, memory in list(zip(encoder.layers, encoder.memories, strict=True))[:-1]:
            x = layer(x, memory=memory)
    return x[0].float().numpy()


class OracleBatchLoader(BatchLoader):
    """Appends each mixture's true environment and SNR to every frame that `extract_features` returns."""

    def __init__(self, context: TrainingContext, extract_features: Callable[[Waveform], NDArray]) -> None:
        loader = context.loader
        recipe = replace(loader.training_set.recipe, channel_dropout=0.0)  # It would drop the oracle channels too.
        training_set = TrainingSet(loader.training_set.clips, recipe)
        super().__init__(training_set, loader.augmenter, loader.objective, loader.front_end)
        self._extract_features, self._noise = extract_features, context.noise

    def build_trial_batches(self, trials: list[Trial]) -> list[Batch]:
        """Return batches that keep the order of `trials`."""

        def build_example(trial: Trial) -> Example:
            snr = CLEAN_SNR if trial.snr is None else trial.snr
            condition = NoiseCondition(self.augmenter.environments.index(trial.environment), snr)
            features = self._compute_oracle_features(trial.render(self._noise), condition)
            return Example(features, self.objective.get_target(trial.clip))

        examples = list(parallel_map(build_example, trials))
        starts = range(0, len(examples), EVALUATION_BATCH_SIZE)
        return [collate_examples(examples[start : start + EVALUATION_BATCH_SIZE]) for start in starts]

    @override
    def _compute_features(self, spec: ExampleSpec) -> tuple[NDArray[np.float16], NoiseCondition]:
        waveform, condition = self.augmenter(spec)
        return self._compute_oracle_features(waveform, condition), condition

    def _compute_oracle_features(self, waveform: Waveform, condition: NoiseCondition) -> NDArray[np.float16]:
        # Noise alone gets a pseudorandom SNR of -7 to 22 dB, since a fixed value would leak its label.
        snr = condition.snr if np.isfinite(condition.snr) else len(waveform) % 30 - 7
        features, oracle = self._extract_features(waveform), np.zeros(ORACLE_CHANNELS)
        oracle[condition.environment + 1], oracle[-1] = 1, (snr - SNR_CENTER_DB) / SNR_SCALE_DB
        return np.hstack([features, np.tile(oracle, (len(features), 1))]).astype(np.float16)


def compare_with_baseline(context: TrainingContext, encoder: WhisperEncoder | None) -> dict[str, str]:
    """Train both networks with each seed, and return their formatted accuracies and the oracle's gain."""
    extract_features = partial(compute_last_layer_input, encoder) if encoder else context.loader.front_end
    loader = OracleBatchLoader(context, extract_features)

    def compute_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        return loader.objective.compute_loss(outputs["logits"], outputs["frames"], batch.targets).mean()

    @torch.no_grad()
    def check_predictions(network: nn.Module, batch: Batch) -> Tensor:
        outputs = network(batch.features, batch.mask)
        return loader.objective.check_predictions(outputs["logits"], outputs["frames"], batch.targets)

    validation_trials = [
        Trial(clip, environment, snr)
        for clip in context.corpus.get_commands(Split.VALID)
        for environment in context.noise.environments
        for snr in VALIDATION_SNRS
    ]
    trial_rows = pd.DataFrame({"clip": trial.clip.name, "speaker": trial.clip.speaker} for trial in validation_trials)
    results: dict[str, list[pd.DataFrame]] = {"baseline": [], "oracle": []}
    with TemporaryDirectory() as cache_directory:
        with create_thread_pool(CPU_COUNT):
            loader.cache_features(Path(cache_directory), COPY_COUNT)
            tuning_trials = build_tuning_trials(context.corpus.get_commands(Split.TUNE), context.noise, CURVE_SECONDS)
            tuning_batches = loader.build_trial_batches(tuning_trials)
            validation_batches = loader.build_trial_batches(validation_trials)
        for seed in SEEDS:
            settings = context.settings.model_copy(update={"seed": seed})
            networks = {name: OracleFilmNetwork(context, seed, name == "oracle", encoder) for name in results}
            train_networks(networks, compute_loss, loader, tuning_batches, settings, context.epochs)
            for name, network in networks.items():
                is_correct = torch.cat([check_predictions(network, batch) for batch in validation_batches])
                results[name].append(trial_rows.assign(correct=is_correct.numpy()))
    accuracies = {
        name: " ".join(f"{100 * rows['correct'].mean():.1f}" for rows in rows_by_seed)
        for name, rows_by_seed in results.items()
    }
    gain = bootstrap_mean_difference(pd.concat(results["oracle"]), pd.concat(results["baseline"]))
    return accuracies | {"gain [95%]": gain.describe(digits=2)}


def main() -> None:
    parser = create_parser("manifest", "noise_directory", "work_directory")
    parser.add_argument("--epochs", type=int, default=6)
    arguments = parser.parse_args()
    settings = TrainFilmSettings(data=(arguments.manifest,), noise=arguments.noise_directory, epochs=arguments.epochs)
    use_store(arguments.work_directory)
    with runs.start_run("FiLM with oracle noise labels", settings):
        context = prepare_training(settings)
        for depth, encoder in {"trunk": None, "encoder's last layer": WhisperEncoder(TINY)}.items():
            print(depth, compare_with_baseline(context, encoder), flush=True)


if __name__ == "__main__":
    main()
