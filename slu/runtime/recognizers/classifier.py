"""The recognizer that pools a clip and classifies its intent."""

import numpy as np

from ..artifact.files import GRAPH_FILE, SECOND_OPINION_FILE, StoredModel
from ..grammar.command import Command
from ..result import Intermediates, RecognitionResult
from ..types import Floats, Waveform
from .acoustic_model import AcousticModel
from .config import ClassifierConfig
from .protocol import NetworkLoader

REJECT_CLASS_COUNT = 2  # After the intents' logits come one for other speech and one for no speech.


class ClassifierRecognizer:
    """With a second opinion, it averages its logits with those of a network on another encoder when it is unsure.

    Two encoders seldom make the same error, so their mean is safer than either. Clear commands and clear
    non-commands, which are most clips, do not wait for the second network.
    """

    def __init__(self, model: StoredModel, config: ClassifierConfig, load_network: NetworkLoader) -> None:
        card, self._config = model.card, config
        self._commands = [Command(intent) for intent in card.intents]
        class_count = len(card.intents) + REJECT_CLASS_COUNT
        self._acoustic_model = AcousticModel(load_network(model.get_file(GRAPH_FILE)), class_count, card.environments)
        self._second_network = load_network(model.get_file(SECOND_OPINION_FILE)) if config.second_opinion else None

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        outputs, environment, snr_db = self._acoustic_model(waveform)
        logits, second_network = outputs["logits"], self._second_network
        used_second_opinion = False
        if second_network and self._is_unsure(logits):
            logits, used_second_opinion = (logits + second_network(waveform)["logits"]) / 2, True
        logits = logits.astype(np.float64)
        order = np.argsort(-logits[:-REJECT_CLASS_COUNT], kind="stable")
        logits[:-REJECT_CLASS_COUNT] = logits[order]
        return RecognitionResult(
            [self._commands[index] for index in order.tolist()],
            logits,
            selection=float(outputs["selection"]) if "selection" in outputs else None,
            environment=environment,
            snr_db=snr_db,
            used_second_opinion=used_second_opinion,
            intermediates=Intermediates(outputs),
        )

    def _is_unsure(self, logits: Floats) -> bool:
        bounds = self._config.second_opinion
        best_probability = np.exp(logits[:-REJECT_CLASS_COUNT].max() - np.logaddexp.reduce(logits))
        return bool(bounds and bounds.min_probability < best_probability < bounds.max_probability)
