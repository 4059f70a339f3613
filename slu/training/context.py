"""The inputs that the steps of one training run share."""

from dataclasses import dataclass

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.grammar.loading import Grammar
from slu.settings import Features
from slu.training.batches import BatchLoader
from slu.training.task import NetworkSettings, Task
from slu.training.warm_start import WarmStart


@dataclass(frozen=True)
class TrainingContext:
    """`second_opinion_features` is None without a classifier's second opinion, and `ensemble_grammar` without the
    transducer. The model's card records `checkpoint_uri`.
    """

    settings: NetworkSettings
    task: Task
    corpus: Corpus
    noise: NoiseBank
    voices: list[str]
    language: str
    loader: BatchLoader
    epochs: int
    warm_start: WarmStart | None
    second_opinion_features: Features | None
    ensemble_grammar: Grammar | None
    checkpoint_uri: str
