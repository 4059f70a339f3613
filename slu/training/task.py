"""The interface behind which training keeps all that differs between a classifier and a CTC model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from slu.augmentation.corpus import Corpus
from slu.data.sources import DataSources
from slu.grammar.loading import Grammar
from slu.models.film import FilmNetwork
from slu.models.front_end import FrontEnd
from slu.models.selective import SelectionHead, SelectiveNetwork
from slu.runtime.recognizers.config import RecognizerConfig
from slu.runtime.result import Intermediates
from slu.runtime.types import Floats
from slu.settings import Features, TrainFilmSettings, TrainSelectiveSettings
from slu.storage.hub import HubFile
from slu.training.loop import LossFunction
from slu.training.objectives import Objective
from slu.training.recipe import Recipe
from slu.tts.voices import VoiceSet

if TYPE_CHECKING:
    from slu.training.context import TrainingContext
    from slu.training.warm_start import WarmStart

NetworkSettings = TrainFilmSettings | TrainSelectiveSettings
TrainableNetwork = FilmNetwork | SelectiveNetwork
CompactCause = Literal["features", "language", "base"]  # why a sentence model has no transducer by default

RECOGNIZER_CONFLICT = "one of the two models hears sentences and the other is a classifier"


@dataclass(frozen=True)
class RecognizerFacts:
    """The facts behind a report's notes."""

    intents_without_sentences: Sequence[str] = ()
    has_unused_slots: bool = False
    is_rescorer_dropped: bool = False
    second_opinion_features: Features | None = None
    is_second_opinion_ignored: bool = False
    compact_cause: CompactCause | None = None


@dataclass(frozen=True)
class RecognizerParts:
    """All of a recognizer but the main network's graph, so the variants of one run share it.

    `networks` are the auxiliary networks to add to the checkpoint, and `metrics` are logged with each variant's.
    """

    config: RecognizerConfig
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    networks: Mapping[str, TrainableNetwork] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    facts: RecognizerFacts = field(default_factory=RecognizerFacts)


class Task(Protocol):
    """Training calls these methods in this order."""

    def complete_labels(self, sources: DataSources) -> DataSources:
        """Return `sources` with every recording labeled as the recognizer would answer."""

    def find_warm_start_conflict(self, base_config: RecognizerConfig) -> str | None:
        """Return why training cannot continue from a model with `base_config`, or None if it can."""

    def select_second_opinion(self, warm_start: WarmStart | None) -> Features | None:
        """Return the second opinion's features, or None. Raise `UserError` if one is requested and unsupported."""

    def select_ensemble_grammar(self, warm_start: WarmStart | None) -> Grammar | None:
        """Return the transducer's grammar, or None. Raise `UserError` if an ensemble is requested and unsupported."""

    def list_downloads(self) -> list[HubFile]:
        """Return the files that the task needs, other than encoders and voices."""

    def build_recipe(self) -> Recipe: ...

    def prepare_corpus(self, corpus: Corpus, front_end: FrontEnd, voice_set: VoiceSet) -> Corpus:
        """Return `corpus` with the clips and the labels that the objective needs."""

    def create_objective(self, corpus: Corpus, recipe: Recipe) -> Objective: ...

    def fit_recognizer(
        self, context: TrainingContext, network: TrainableNetwork, loss: LossFunction
    ) -> RecognizerParts:
        """Fit the rest of the recognizer for the trained `network`, which is left unchanged."""

    def get_selection_evidence(self, intermediates: Intermediates) -> Floats:
        """Return the selection head's input (EVIDENCE,) for one clip."""

    def export_selection_head(self, head: SelectionHead) -> dict[str, bytes]:
        """Return the files that serve `head`: none if the main graph includes it."""
