"""A model handle that also parses text in the grammar that it serves."""

from ...runtime.recognizers.protocol import WakeWord
from ..handle import ModelHandle
from ..predictor import Predictor, StoredModel
from .sentences import SentenceParser


class GrammarHandle(ModelHandle):
    def __init__(self, model: StoredModel, version: str | None = None, wake_word: WakeWord | None = None) -> None:
        super().__init__(model, version, wake_word)
        self._model = model
        self._cached_parser: tuple[StoredModel, Predictor, SentenceParser] | None = None

    def set_model(self, model: StoredModel, version: str | None = None) -> None:
        super().set_model(model, version)
        self._model = model

    def get_parser(self) -> SentenceParser:
        """Return a parser for the current model, with the lists of the current context."""
        model, predictor, cached = self._model, self.predictor, self._cached_parser
        if not cached or cached[0] is not model or cached[1] is not predictor:
            self._cached_parser = cached = model, predictor, SentenceParser.from_model(model, predictor.context)
        return cached[2]
