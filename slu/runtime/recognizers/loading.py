"""Creating the recognizer that a model's card names. No other inference code depends on which one that is."""

import numpy as np

from ..artifact.card import CARD_FILE
from ..artifact.files import StoredModel
from ..audio.silence import SilenceConfig, attenuate_clicks, require_sound, trim_silence
from ..errors import AudioError, DamagedModelError, UserError
from ..onnx_model import OnnxModel
from ..result import RecognitionResult
from ..types import SAMPLE_RATE, Waveform
from .classifier import ClassifierRecognizer
from .config import ClassifierConfig, CtcConfig, EnsembleConfig, TransducerConfig
from .ctc import CtcRecognizer
from .ensemble import EnsembleRecognizer
from .protocol import CustomizableRecognizer, Customization, EncoderWrapper, NetworkLoader, Recognizer
from .transducer import TransducerRecognizer

WARM_UP_WAVEFORM = np.sin(np.arange(SAMPLE_RATE // 10, dtype=np.float32))


def create_recognizer(
    model: StoredModel, load_network: NetworkLoader = OnnxModel, wrap_encoder: EncoderWrapper | None = None
) -> CustomizableRecognizer:
    """Return `model`'s recognizer.

    Evaluation passes a `load_network` that shares encoders between models, and a `wrap_encoder` that caches.
    One warm-up run shows at load time, and not at the first command, whether the card matches the graphs.
    """
    recognizer: Recognizer
    match config := model.card.recognizer:
        case ClassifierConfig():
            recognizer = ClassifierRecognizer(model, config, load_network)
        case CtcConfig():
            recognizer = CtcRecognizer(model, config, load_network)
        case TransducerConfig():
            recognizer = TransducerRecognizer(model, config, wrap_encoder)
        case EnsembleConfig():
            network = CtcRecognizer(model, config.network, load_network)
            recognizer = EnsembleRecognizer(
                TransducerRecognizer(model, config.transducer, wrap_encoder), network, config
            )
    if recognizer.recognize(WARM_UP_WAVEFORM).selection is None and model.card.calibration.method == "selection":
        raise DamagedModelError(CARD_FILE, "the calibration method is selection, and the model has no selection head")
    return _SilenceTrimmer(recognizer, model.card.silence)


class _SilenceTrimmer:
    """Rejects silent clips, and passes the others on trimmed and normalized."""

    def __init__(self, recognizer: Recognizer, config: SilenceConfig) -> None:
        self._recognizer, self._config = recognizer, config

    @property
    def list_names(self) -> frozenset[str]:
        return self._recognizer.list_names if isinstance(self._recognizer, CustomizableRecognizer) else frozenset()

    def customize(self, customization: Customization) -> "_SilenceTrimmer":
        if not isinstance(self._recognizer, CustomizableRecognizer):
            raise UserError(
                f"{'context.lists' if customization.lists else 'a wake word'} needs a model with the transducer. "
                "Make one from sentences, with build or train_film."
            )
        return _SilenceTrimmer(self._recognizer.customize(customization), self._config)

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        config = self._config
        try:
            require_sound(waveform, config)
        except AudioError as error:
            return RecognitionResult.from_error(error)
        waveform = trim_silence(attenuate_clicks(waveform, config), config.below_peak_db, config.margin_frames)
        return self._recognizer.recognize(waveform)
