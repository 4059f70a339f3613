"""Training a classifier: for data in which some intent has no sentences."""

from dataclasses import dataclass, replace

import torch

from slu.augmentation.corpus import Corpus
from slu.data.sources import DataSources
from slu.grammar.loading import Grammar
from slu.models.front_end import FrontEnd
from slu.models.selective import SelectionHead, compute_class_margins
from slu.runtime.artifact.files import SECOND_OPINION_FILE
from slu.runtime.errors import UserError
from slu.runtime.recognizers.config import ClassifierConfig, RecognizerConfig, SecondOpinionConfig
from slu.runtime.result import Intermediates
from slu.runtime.types import Floats
from slu.settings import Features, TrainFilmSettings
from slu.storage.hub import HubFile
from slu.training.context import TrainingContext
from slu.training.intent_names import add_spoken_intent_names
from slu.training.loop import LossFunction
from slu.training.objectives import ClassificationObjective
from slu.training.recipe import Recipe, build_recipe
from slu.training.second_opinion import SECOND_OPINION_FEATURES, SECOND_OPINION_NETWORK, fit_second_opinion
from slu.training.task import (
    RECOGNIZER_CONFLICT,
    NetworkSettings,
    RecognizerFacts,
    RecognizerParts,
    TrainableNetwork,
)
from slu.training.warm_start import WarmStart
from slu.tts.voices import VoiceSet

# It rejects synthetic non-commands far better than real ones, so those would set too low a threshold.
MIN_LOGMEL_THRESHOLD = 0.9
SECOND_OPINION_CONFLICT = "it has no second opinion"
SECOND_OPINION_UNSUPPORTED = "second_opinion: without sentences, only a classifier on whisper features can have one"


@dataclass(frozen=True)
class ClassificationTask:
    settings: NetworkSettings

    def complete_labels(self, sources: DataSources) -> DataSources:
        return sources

    def find_warm_start_conflict(self, base_config: RecognizerConfig) -> str | None:
        if not isinstance(base_config, ClassifierConfig):
            return RECOGNIZER_CONFLICT
        if self._get_second_opinion_setting() and not base_config.second_opinion:
            return SECOND_OPINION_CONFLICT
        return None

    def select_second_opinion(self, warm_start: WarmStart | None) -> Features | None:
        is_requested = self._get_second_opinion_setting()
        features = SECOND_OPINION_FEATURES.get(self.settings.features)
        if is_requested and not features:
            raise UserError(SECOND_OPINION_UNSUPPORTED)
        if is_requested is False or (warm_start and SECOND_OPINION_NETWORK not in warm_start.checkpoint.weights):
            return None
        return features

    def select_ensemble_grammar(self, warm_start: WarmStart | None) -> Grammar | None:
        return None

    def list_downloads(self) -> list[HubFile]:
        return []

    def build_recipe(self) -> Recipe:
        return build_recipe(self.settings, sentences=False)

    def prepare_corpus(self, corpus: Corpus, front_end: FrontEnd, voice_set: VoiceSet) -> Corpus:
        settings = self.settings
        if settings.features != "logmel" and not corpus.sources.grammar:
            corpus = add_spoken_intent_names(corpus, front_end, voice_set, settings.cache_dir, settings.max_clips)
        return corpus.to_classifier_corpus()

    def create_objective(self, corpus: Corpus, recipe: Recipe) -> ClassificationObjective:
        return ClassificationObjective(corpus.sources.intents, self.settings.label_smoothing, recipe.rejection_odds)

    def fit_recognizer(
        self, context: TrainingContext, network: TrainableNetwork, loss: LossFunction
    ) -> RecognizerParts:
        sources, features = context.corpus.sources, context.second_opinion_features
        has_slots = any(clip.command and clip.command.slots for clip in sources.recordings)
        facts = RecognizerFacts(
            intents_without_sentences=sources.recording_only_intents if sources.grammar else (),
            has_unused_slots=has_slots and not sources.grammar,
            second_opinion_features=features,
            is_second_opinion_ignored=bool(self.settings.second_opinion) and not features,
        )
        config = ClassifierConfig()
        if self.settings.features == "logmel":
            config = replace(config, min_threshold=MIN_LOGMEL_THRESHOLD)
        if not features:
            return RecognizerParts(config, facts=facts)
        second_network, graph = fit_second_opinion(context, features, loss)
        return RecognizerParts(
            replace(config, second_opinion=SecondOpinionConfig()),
            files={SECOND_OPINION_FILE: graph},
            networks={SECOND_OPINION_NETWORK: second_network},
            facts=facts,
        )

    def get_selection_evidence(self, intermediates: Intermediates) -> Floats:
        return compute_class_margins(torch.from_numpy(intermediates.outputs["logits"])[None])[0].numpy()

    def export_selection_head(self, head: SelectionHead) -> dict[str, bytes]:
        return {}

    def _get_second_opinion_setting(self) -> bool | None:
        """Return False for a selective model, whose selection head cannot score another network's command."""
        return self.settings.second_opinion if isinstance(self.settings, TrainFilmSettings) else False
