"""Refitting the selection head on the trained network's errors.

By the end of training the network is correct on nearly every training example, so the selection head has almost no
errors to learn from. With all other weights frozen, it is refitted to predict whether the best command is correct on
new mixtures at low SNRs.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F
from tqdm import tqdm

from slu.evaluation.scoring import is_correct_result
from slu.models.selective import SelectiveNetwork
from slu.runtime.parallel import parallel_map
from slu.runtime.recognizers.loading import create_recognizer
from slu.runtime.types import Decibels, Floats
from slu.training.assembly import build_model
from slu.training.context import TrainingContext
from slu.training.examples import ExampleSpec
from slu.training.task import RecognizerParts

UNSEEN_COPY_INDICES = (-1, -2, -3)  # Training uses only non-negative indices.
LEARNING_RATE = 1e-2
SUMMARY_L2_PENALTY = 0.05  # Without it, the head memorizes the mixtures through the pooled features.


class _Mixture(NamedTuple):
    spec: ExampleSpec
    snr: Decibels


class _SelectionExample(NamedTuple):
    pooled: Floats
    evidence: Floats
    is_correct: bool


def refit_selection_head(
    context: TrainingContext, network: SelectiveNetwork, parts: RecognizerParts
) -> RecognizerParts:
    """Refit `network.selection_head` in place, and return `parts` with any file that serves it."""
    examples = _collect_examples(context, network, parts)
    pooled, evidence, is_correct = (torch.from_numpy(np.array(column)) for column in zip(*examples, strict=True))

    head = network.selection_head
    optimizer = torch.optim.AdamW(head.parameters(), lr=LEARNING_RATE)
    for _ in range(context.loader.training_set.recipe.refit_steps):
        loss = F.binary_cross_entropy_with_logits(head(pooled, evidence), is_correct.float())
        loss = loss + SUMMARY_L2_PENALTY * head.summary.weight.square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return replace(parts, files={**parts.files, **context.task.export_selection_head(head)})


def _collect_examples(
    context: TrainingContext, network: SelectiveNetwork, parts: RecognizerParts
) -> list[_SelectionExample]:
    recognizer = create_recognizer(build_model(context, network, parts, "selective", ["logits", "pooled"]))

    def recognize_mixture(mixture: _Mixture) -> _SelectionExample | None:
        """Return None for a silent mixture, which would never reach the selection head."""
        result = recognizer.recognize(context.loader.augmenter(mixture.spec, mixture.snr)[0])
        if not (intermediates := result.intermediates):
            return None
        evidence = context.task.get_selection_evidence(intermediates)
        is_correct = is_correct_result(result, mixture.spec.clip.command)
        return _SelectionExample(intermediates.outputs["pooled"], evidence, is_correct)

    mixtures = _sample_mixtures(context)
    examples = tqdm(parallel_map(recognize_mixture, mixtures), "Collecting errors", len(mixtures), unit="clip")
    return [example for example in examples if example]


def _sample_mixtures(context: TrainingContext) -> list[_Mixture]:
    training_set = context.loader.training_set
    recipe, rng = training_set.recipe, np.random.default_rng(context.settings.seed)
    specs = [spec for copy_index in UNSEEN_COPY_INDICES for spec in training_set.sample_examples(copy_index)]
    copy_count = min(
        len(UNSEEN_COPY_INDICES),
        recipe.refit_seconds / training_set.seconds,
        recipe.max_refit_fraction * context.epochs,
    )
    indices = rng.permutation(len(specs))[: int(copy_count * len(training_set))]
    return [_Mixture(specs[index], rng.uniform(*recipe.refit_snr_range)) for index in indices]
