"""Training a CTC model: for data in which every intent has sentences."""

from dataclasses import dataclass, replace

from slu.augmentation.corpus import Corpus
from slu.data.sources import DataSources
from slu.grammar.loading import Grammar
from slu.models.export import export_selection_head
from slu.models.front_end import FrontEnd
from slu.models.selective import SelectionHead
from slu.models.transducer import has_transducer
from slu.models.whisper import TOKENIZER
from slu.runtime.artifact.files import RESCORER_FILE, SELECTOR_FILE
from slu.runtime.decoding.config import FusionConfig
from slu.runtime.errors import UserError
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.runtime.recognizers.config import CtcConfig, EnsembleConfig, RecognizerConfig
from slu.runtime.recognizers.ctc import Lexicon
from slu.runtime.result import Intermediates
from slu.runtime.types import Floats
from slu.settings import Features
from slu.storage.hub import HubFile
from slu.training.assembly import build_model
from slu.training.context import TrainingContext
from slu.training.loop import LossFunction
from slu.training.objectives import CtcObjective
from slu.training.recipe import Recipe, build_recipe
from slu.training.rescorer import fit_rescorer, fit_rescorer_weight
from slu.training.task import (
    RECOGNIZER_CONFLICT,
    CompactCause,
    NetworkSettings,
    RecognizerFacts,
    RecognizerParts,
    TrainableNetwork,
)
from slu.training.transcripts import add_transcripts
from slu.training.warm_start import WarmStart
from slu.tts.voices import VoiceSet


@dataclass(frozen=True)
class CtcTask:
    """A CTC model has the pretrained transducer as its second opinion."""

    settings: NetworkSettings
    grammar: Grammar

    def complete_labels(self, sources: DataSources) -> DataSources:
        return sources.complete_labels(self.grammar.automaton, self.grammar.language)

    def find_warm_start_conflict(self, base_config: RecognizerConfig) -> str | None:
        return None if isinstance(base_config, CtcConfig | EnsembleConfig) else RECOGNIZER_CONFLICT

    def select_second_opinion(self, warm_start: WarmStart | None) -> Features | None:
        return None

    def select_ensemble_grammar(self, warm_start: WarmStart | None) -> Grammar | None:
        is_requested, cause = self.settings.second_opinion, self._find_compact_cause(warm_start)
        if is_requested and cause == "features":
            raise UserError("second_opinion: an ensemble needs whisper features, not features=logmel")
        if is_requested and cause == "language":
            raise UserError(f"second_opinion: the pretrained transducer does not support {self.grammar.language!r}")
        return None if cause or is_requested is False else self.grammar

    def list_downloads(self) -> list[HubFile]:
        return [] if self.settings.features == "logmel" else [TOKENIZER]

    def build_recipe(self) -> Recipe:
        return build_recipe(self.settings, sentences=True)

    def prepare_corpus(self, corpus: Corpus, front_end: FrontEnd, voice_set: VoiceSet) -> Corpus:
        return add_transcripts(corpus, self.grammar, self.settings.cache_dir)

    def create_objective(self, corpus: Corpus, recipe: Recipe) -> CtcObjective:
        return CtcObjective(self.grammar, corpus.clips)

    def fit_recognizer(
        self, context: TrainingContext, network: TrainableNetwork, loss: LossFunction
    ) -> RecognizerParts:
        automaton, lexicon = self.grammar.automaton, self._build_lexicon(context)
        files, weight = lexicon.to_files(automaton), 0.0
        if rescorer := fit_rescorer(context, self.grammar):
            graph, vocabulary = rescorer
            rescored_lexicon = replace(lexicon, rescorer_vocabulary=vocabulary)
            rescored_files = rescored_lexicon.to_files(automaton) | {RESCORER_FILE: graph}
            model = build_model(context, network, RecognizerParts(CtcConfig(), rescored_files))
            if weight := fit_rescorer_weight(model, context.corpus, context.noise):
                files = rescored_files
        facts = RecognizerFacts(
            is_rescorer_dropped=self.settings.features != "logmel" and not weight,
            compact_cause=self._find_compact_cause(context.warm_start),
        )
        config = CtcConfig(fusion=FusionConfig(rescorer_weight=weight))
        return RecognizerParts(config, files, metrics={"decoder_weight": weight}, facts=facts)

    def get_selection_evidence(self, intermediates: Intermediates) -> Floats:
        assert intermediates.selection_evidence is not None
        return intermediates.selection_evidence

    def export_selection_head(self, head: SelectionHead) -> dict[str, bytes]:
        return {SELECTOR_FILE: export_selection_head(head)}

    def _find_compact_cause(self, warm_start: WarmStart | None) -> CompactCause | None:
        """Return what rules out the ensemble, or None if nothing does or `second_opinion` is false."""
        if self.settings.second_opinion is False:
            return None
        if self.settings.features == "logmel":
            return "features"
        if not has_transducer(self.grammar.language):
            return "language"
        if warm_start and not self.settings.second_opinion and not isinstance(warm_start.recognizer, EnsembleConfig):
            return "base"
        return None

    def _build_lexicon(self, context: TrainingContext) -> Lexicon:
        grammar, objective = self.grammar, context.loader.objective
        assert isinstance(objective, CtcObjective)
        pronunciations = {word: objective.pronunciations[word] for word in grammar.spellings}
        fallback_sentence = SentenceSampler(grammar.strict, create_rng("example")).sample_with_intent(
            grammar.intents[0]
        )
        return Lexicon(objective.outputs, pronunciations, fallback_sentence)
