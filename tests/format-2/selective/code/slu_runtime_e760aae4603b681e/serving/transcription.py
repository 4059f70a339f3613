"""One request from a Wyoming client: audio in chunks, each in any format, and then one answer."""

import numpy as np
from wyoming.audio import AudioChunk

from ..runtime.answer import Prediction
from ..runtime.decode import CODEC_PADDING, MAX_SECONDS, TOO_LONG
from ..runtime.errors import AudioError
from ..runtime.samples import SAMPLE_RATE, Channels, Pcm, Resampler, Waveform, as_channels, mono, require_format
from .listener import Listener
from .predictor import Predictor


class Transcription:
    """It gives at most one prediction. With `end_early`, that may come before the audio ends."""

    def __init__(self, predictor: Predictor, threshold: float | None, end_early: bool) -> None:
        self._predictor, self._threshold = predictor, threshold
        self._listener = Listener(predictor, SAMPLE_RATE, threshold) if end_early else None
        self._format, self._pcm, self._resampler = (SAMPLE_RATE, 2, 1), Pcm(), Resampler(SAMPLE_RATE, 1)
        self._pieces: list[Channels] = []  # in the present format
        self._earlier: list[Waveform] = []
        self._seconds, self._answered = 0.0, False

    def add(self, chunk: AudioChunk) -> Prediction | None:
        if self._answered:
            return None
        self._change_format(chunk.rate, chunk.width, chunk.channels)
        self._seconds += len(chunk.audio) / (chunk.rate * chunk.width * chunk.channels)
        if self._seconds > MAX_SECONDS + CODEC_PADDING:
            return self._answer(Prediction.refusal(AudioError("too_long", TOO_LONG)))
        samples = self._resampler(as_channels(self._pcm(chunk.audio)))
        if not len(samples):
            return None
        self._pieces.append(samples)
        heard = self._listener.feed(mono(samples)) if self._listener else []
        worded = [one.prediction for one in heard if one.prediction.reason != "no_speech"]
        return self._answer(worded[0]) if worded else None

    def finish(self) -> Prediction | None:
        """All of the audio as one clip."""
        if self._answered:
            return None
        self._close_format()
        clip = np.concatenate([np.zeros(0, np.float32), *self._earlier])
        return self._answer(self._predictor.predict(clip, self._threshold, sample_rate=SAMPLE_RATE))

    def _answer(self, prediction: Prediction) -> Prediction:
        self._answered, self._pieces, self._earlier = True, [], []
        return prediction

    def _change_format(self, rate: int, width: int, channels: int) -> None:
        if (rate, width, channels) == self._format:
            return
        require_format(rate, channels)
        if width not in (1, 2, 3, 4):
            raise AudioError("unreadable", "a sample must be 1 to 4 bytes wide")
        self._close_format()
        self._format = rate, width, channels
        self._pcm, self._resampler = Pcm(width, channels), Resampler(rate, channels)

    def _close_format(self) -> None:
        if len(samples := np.concatenate([*self._pieces, self._resampler.rest()])):
            self._earlier.append(mono(samples))
        self._pieces = []
