"""One clip in, one prediction out."""

from collections.abc import Mapping
from functools import partial

from numpy.typing import ArrayLike

from ..runtime.answer import Prediction, answer
from ..runtime.decode import decode, decode_array
from ..runtime.errors import AudioError, UserError
from ..runtime.graph import Floats, Graph
from ..runtime.hearing import Hearing
from ..runtime.progress import Progress
from ..runtime.recogniser import Recogniser
from ..runtime.samples import Waveform
from ..runtime.second_opinion import reconsidered
from ..runtime.silence import require_sound, trim
from ..runtime.stored import StoredModel


def require_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"threshold must be between 0 and 1, not {threshold}")


class Predictor:
    """Safe to call from several threads."""

    def __init__(self, model: StoredModel) -> None:
        self.card = model.card
        self._graph, self._recogniser = Graph(model.graph), Recogniser(model)
        self._second_opinion = None if model.second_opinion is None else Graph(model.second_opinion)

    def predict(
        self, audio: bytes | ArrayLike, threshold: float | None = None, *, sample_rate: float | None = None
    ) -> Prediction:
        """`audio` is a file's bytes or, with its `sample_rate`, an array (samples,) or (samples, channels)."""
        threshold = self.threshold(threshold)
        if isinstance(audio, bytes | bytearray | memoryview) == (sample_rate is not None):
            raise UserError("give the bytes of an audio file alone, or an array with sample_rate=")
        try:
            waveform = decode(audio) if sample_rate is None else decode_array(audio, sample_rate)  # type: ignore[arg-type]
            return self._hear(waveform, threshold)[0]
        except AudioError as error:
            return Prediction.refusal(error)

    def predict_so_far(self, waveform: Waveform, threshold: float | None) -> tuple[Prediction, Progress | None]:
        """The same for speech that may go on, with how far through a sentence it is, if the model can tell."""
        try:
            prediction, hearing, outputs = self._hear(waveform, self.threshold(threshold))
        except AudioError as error:
            return Prediction.refusal(error), None
        return prediction, self._recogniser.progress(outputs, None if prediction.abstained else hearing)

    def threshold(self, given: float | None) -> float:
        require_threshold(given)
        return self.card.calibration.threshold if given is None else given

    def _hear(self, waveform: Waveform, threshold: float) -> tuple[Prediction, Hearing, Mapping[str, Floats]]:
        waveform = trim(require_sound(waveform))
        outputs: Mapping[str, Floats] = self._graph(waveform)
        if self._second_opinion:
            outputs = reconsidered(outputs, partial(self._second_opinion, waveform))
        hearing = self._recogniser(outputs)
        return answer(hearing, self.card.calibration, threshold), hearing, outputs
