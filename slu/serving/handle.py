"""The model that a serving command runs, with the contexts and the wake word that apply to all of its requests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

from ..runtime.context import EMPTY_CONTEXT, Context
from ..runtime.grammar.lists import REGISTRY_LISTS
from ..runtime.recognizers.protocol import WakeWord
from ..runtime.types import Waveform
from .predictor import Prediction, Predictor, StoredModel

UtteranceCallback = Callable[[Waveform, Prediction, str], None]  # the last argument is the model's version


@dataclass(frozen=True)
class _Layers:
    base: Predictor
    wake_word: WakeWord | None
    home_lists: Mapping[str, Any] = field(default_factory=dict)
    context: Context = EMPTY_CONTEXT

    def build_predictor(self) -> Predictor:
        predictor = self.base.with_wake_word(*self.wake_word) if self.wake_word else self.base
        unused_names = set(REGISTRY_LISTS) - predictor.list_names
        home_lists = {name: values for name, values in self.home_lists.items() if name not in unused_names}
        return predictor.with_context(Context(lists=home_lists).narrow(self.context))


class ModelHandle:
    """Another thread may replace `predictor` at any time. A setter that raises leaves it as it was."""

    def __init__(self, model: StoredModel, version: str | None = None, wake_word: WakeWord | None = None) -> None:
        self._layers, self._lock = _Layers(Predictor(model, version), wake_word), Lock()
        self.predictor = self._layers.build_predictor()
        self.on_utterance: UtteranceCallback | None = None

    def set_model(self, model: StoredModel, version: str | None = None) -> None:
        self._replace_layers(base=Predictor(model, version))

    def validate_context(self, context: Context) -> None:
        replace(self._layers, context=context).build_predictor()

    def set_context(self, context: Context) -> None:
        self._replace_layers(context=context)

    def set_home_lists(self, lists: Mapping[str, Any]) -> None:
        """Apply a home's sentence triggers, and those of its `lists` that the model has.

        The context's own lists take precedence.
        """
        self._replace_layers(home_lists=lists)

    def report_utterance(self, waveform: Waveform, prediction: Prediction, version: str) -> None:
        if self.on_utterance:
            self.on_utterance(waveform, prediction, version)

    def _replace_layers(self, **changes: Any) -> None:
        with self._lock:
            layers = replace(self._layers, **changes)
            self.predictor, self._layers = layers.build_predictor(), layers
