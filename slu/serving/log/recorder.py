"""Writing utterances to a log in the background, so that neither a slow disk nor a failure affects an answer."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Semaphore

from ...runtime.audio.io import MAX_SECONDS
from ...runtime.audio.wav import encode_wav
from ...runtime.errors import UserError
from ...runtime.prediction import Prediction
from ...runtime.types import SAMPLE_RATE, Seconds, Waveform
from ..console import print_status
from .rows import LogRow
from .store import UtteranceLog

MAX_PENDING_UTTERANCES = 128
MIN_DURATION: Seconds = 0.15


class Recorder:
    """A context manager, whose exit waits for pending utterances. `failure` says why the last one was not logged."""

    def __init__(self, log: UtteranceLog) -> None:
        self.log = log
        self.failure: str | None = None
        self._executor, self._capacity = ThreadPoolExecutor(1, "log"), Semaphore(MAX_PENDING_UTTERANCES)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()

    def record_utterance(self, waveform: Waveform, prediction: Prediction, version: str) -> None:
        """Skip audio that the model did not score, such as silence, or that is too long for a run to read."""
        if prediction.confidence is None or not MIN_DURATION <= len(waveform) / SAMPLE_RATE <= MAX_SECONDS:
            return
        if self._capacity.acquire(blocking=False):
            row = LogRow.from_prediction(datetime.now(UTC), prediction, version)
            self._executor.submit(self._write_utterance, row, waveform)
        else:
            self._report_failure(f"{MAX_PENDING_UTTERANCES} utterances are already waiting for the disk")

    def wait_until_written(self) -> None:
        self._executor.submit(lambda: None).result()

    def _write_utterance(self, row: LogRow, waveform: Waveform) -> None:
        try:
            self.log.add_utterance(row, encode_wav(waveform))
        except (OSError, UserError) as error:
            self._report_failure(getattr(error, "strerror", None) or str(error))
        else:
            if self.failure:
                print_status(f"logging to {self.log.directory} again")
            self.failure = None
        finally:
            self._capacity.release()

    def _report_failure(self, cause: str) -> None:
        if cause != self.failure:
            print_status(f"cannot log to {self.log.directory}, and serving goes on: {cause}")
        self.failure = cause
