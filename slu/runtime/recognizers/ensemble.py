"""The recognizer in which a pretrained transducer names the command, and the trained network may confirm it.

The network knows the user's own words, which the transducer may misspell. But it never answers alone, and never
overrides an extra word or another number in the transcript: its confident errors, such as ignoring a soft "don't", are
ones that the transducer hears.
"""

from dataclasses import replace

import numpy as np

from ..confidence import Calibration, compute_score
from ..result import RecognitionResult
from ..types import Waveform
from .config import EnsembleConfig
from .protocol import CustomizableRecognizer, Customization, Recognizer


class EnsembleRecognizer:
    def __init__(self, transducer: CustomizableRecognizer, network: Recognizer, config: EnsembleConfig) -> None:
        self._transducer, self._network, self._config = transducer, network, config

    @property
    def list_names(self) -> frozenset[str]:
        return self._transducer.list_names

    def customize(self, customization: Customization) -> "EnsembleRecognizer":
        """The network keeps the grammar that it was trained on, and so confirms only that grammar's commands."""
        return EnsembleRecognizer(self._transducer.customize(customization), self._network, self._config)

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        result, opinion = self._transducer.recognize(waveform), self._network.recognize(waveform)
        result = replace(result, environment=opinion.environment, snr_db=opinion.snr_db)
        if opinion.best_command != result.best_command:
            return result
        calibration, score = self._config.network_calibration, compute_score(result, Calibration("softmax"))
        network_score = calibration.slope * compute_score(opinion, calibration) + calibration.intercept
        confirmed_score = min(network_score, score + self._config.max_score_gain, result.max_score)
        if confirmed_score <= score:
            return result
        logits = np.array([0, -np.inf, -np.inf])
        return replace(result, commands=result.commands[:1], logits=logits, rejection_log_odds=-confirmed_score)
