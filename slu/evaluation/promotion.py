"""Testing a candidate for production, beside the model in production if there is one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import build_mixed_snr_trials
from slu.data.clips import Clip, Split
from slu.evaluation.capabilities import Capability
from slu.evaluation.gate import GateResult, compute_gate_metrics, evaluate_gate
from slu.evaluation.held_out import build_test_corpus
from slu.evaluation.scoring import Scorer
from slu.evaluation.summaries import Metrics
from slu.evaluation.trial_budget import PROMOTION_BUDGET
from slu.runtime.artifact.card import ModelCard
from slu.runtime.artifact.files import StoredModel
from slu.settings import PromoteSettings

CANDIDATE, PRODUCTION = "candidate", "production"  # the roles of the two models
MIXTURES_PER_COMMAND = 3


@dataclass(frozen=True)
class PromotionResult:
    """`card` is the candidate's. `predictions` are by role, on commands and non-commands.

    `gate` has the failures that no setting waives.
    """

    card: ModelCard
    predictions: Mapping[str, pd.DataFrame]
    gate: GateResult
    lost_capabilities: Mapping[Capability, str]
    allow_losses: bool
    allow_uncertified: bool

    @property
    def needs_allow_losses(self) -> bool:
        return bool(self.lost_capabilities) and not self.allow_losses

    @property
    def needs_allow_uncertified(self) -> bool:
        return not self.card.certificate.certified and not self.allow_uncertified

    @property
    def is_approved(self) -> bool:
        return not (self.gate.failures or self.needs_allow_losses or self.needs_allow_uncertified)

    @property
    def tests(self) -> dict[str, pd.DataFrame]:
        """The predictions on commands, by role."""
        return {role: rows[rows["intent"].notna()] for role, rows in self.predictions.items()}

    def compute_metrics(self, role: str) -> Metrics:
        return compute_gate_metrics(self.predictions[role])


def build_promotion_corpus(
    settings: PromoteSettings, models: Mapping[str, StoredModel], lost_capabilities: Collection[Capability]
) -> Corpus:
    """Return the test corpus of `models`, without the clips that need any of `lost_capabilities`."""

    def needs_lost_capability(clip: Clip) -> bool:
        return any(clip.command and capability.is_used_by(clip.command) for capability in lost_capabilities)

    lost_intents = [capability.intent for capability in lost_capabilities if not capability.slot]
    corpus = build_test_corpus(settings, list(models.values()), lost_intents)
    corpus = replace(corpus, clips=[clip for clip in corpus.clips if not needs_lost_capability(clip)])
    corpus.require_splits(Split.TEST)
    return corpus


def evaluate_candidate(
    settings: PromoteSettings,
    models: Mapping[str, StoredModel],
    lost_capabilities: Mapping[Capability, str],
    corpus: Corpus,
    noise: NoiseBank,
) -> PromotionResult:
    """Score `models`, which are by role, on identical mixtures, and apply the gate."""
    command_trials = build_mixed_snr_trials(corpus.get_commands(Split.TEST), noise, MIXTURES_PER_COMMAND)
    trials = command_trials + build_mixed_snr_trials(corpus.get_non_commands(Split.TEST), noise)
    scorer = Scorer(models, noise, settings.cache_dir)
    scored = scorer.score_trials(scorer.limit_trials(trials, PROMOTION_BUDGET), "Scoring")
    predictions = {role: scored[role].build_predictions(model.card.calibration) for role, model in models.items()}
    card = models[CANDIDATE].card
    gate = evaluate_gate(predictions[CANDIDATE], predictions.get(PRODUCTION), card.certificate.max_risk)
    return PromotionResult(
        card, predictions, gate, lost_capabilities, settings.allow_losses, settings.allow_uncertified
    )
