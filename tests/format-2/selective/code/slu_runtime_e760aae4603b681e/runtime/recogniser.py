"""From a graph's outputs to a hearing, for either kind of model."""

from collections.abc import Mapping
from dataclasses import replace

from .classifier import Classifier
from .graph import Floats
from .hearing import Hearing
from .progress import Progress, of_refused, of_sentence
from .reader import Reader
from .stored import StoredModel


class Recogniser:
    """Safe to call from several threads."""

    def __init__(self, model: StoredModel) -> None:
        self._environments = model.card.environments
        self._interpret = Reader(model.sentences) if model.sentences else Classifier(model.card.intents)

    def __call__(self, outputs: Mapping[str, Floats]) -> Hearing:
        environment = self._environments[outputs["environment"].argmax()] if "environment" in outputs else None
        snr = float(outputs["snr_db"]) if "snr_db" in outputs else None
        return replace(self._interpret(outputs), environment=environment, snr_db=snr)

    def progress(self, outputs: Mapping[str, Floats], answered: Hearing | None) -> Progress | None:
        """None from a classifier, which knows no sentences."""
        if not isinstance(self._interpret, Reader):
            return None
        sounds = self._interpret.sounds
        return of_sentence(sounds.automaton, answered.words) if answered else of_refused(sounds, outputs["logits"])
