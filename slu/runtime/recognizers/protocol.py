"""The interface through which serving, evaluation and training run a model."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..onnx_model import Outputs
from ..result import RecognitionResult
from ..types import Floats, Waveform

Network = Callable[[Waveform], Outputs]
NetworkLoader = Callable[[bytes], Network]  # from a serialized ONNX graph
Encoder = Callable[[Waveform], Floats]
EncoderWrapper = Callable[[Encoder, str], Encoder]  # from a transducer's encoder and its checksum


class Recognizer(Protocol):
    """An implementation is thread-safe, and its result for a clip does not depend on earlier clips."""

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        """Return the commands that the whole of `waveform` may mean."""


class WakeWord(NamedTuple):
    text: str
    is_required: bool


class Customization(NamedTuple):
    """The JSON definitions of the `lists` to replace, by name, and the words that precede a command."""

    lists: Mapping[str, Any]
    wake_word: WakeWord | None


@runtime_checkable
class CustomizableRecognizer(Recognizer, Protocol):
    @property
    def list_names(self) -> frozenset[str]: ...

    def customize(self, customization: Customization) -> "CustomizableRecognizer":
        """Return a recognizer that shares this one's networks. Raise `UserError` if `customization` is invalid."""
