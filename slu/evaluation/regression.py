"""Comparing a model's answers with the labels of a user's recordings, one recording at a time."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from slu.data.clips import Clip
from slu.data.labels import complete_labels
from slu.data.manifests import ManifestEntry
from slu.grammar.text import normalize_intent
from slu.runtime.artifact.files import StoredModel
from slu.runtime.context import Context
from slu.runtime.decoding.spelling import Orthography
from slu.runtime.grammar.command import OUT_OF_SCOPE, Command
from slu.runtime.grammar.dynamic import DynamicGrammar
from slu.runtime.grammar.orthography import create_orthography, extend_orthography
from slu.runtime.prediction import Prediction
from slu.runtime.recognizers.transducer import ORTHOGRAPHY_SECTION


class Outcome(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"  # another command, or any command for a non-command
    REFUSED = "refused"
    REJECTED = "rejected"  # a non-command, as expected


class Expectation(NamedTuple):
    """`command` is None for a non-command. It `is_exact` if a sentence of the model has it, with all of its slots."""

    entry: ManifestEntry
    command: Command | None
    is_exact: bool


class Verdict(NamedTuple):
    expectation: Expectation
    prediction: Prediction
    outcome: Outcome


class LabelChecker:
    def __init__(self, model: StoredModel, context: Context) -> None:
        self._grammar = model.grammar.replace_lists(context.lists) if model.grammar else model.automaton
        self._language = model.card.provenance.language or "en"
        self._orthography = create_orthography(self._language, (), {})
        if isinstance(self._grammar, DynamicGrammar):
            stored_orthography = Orthography(**model.sentences[ORTHOGRAPHY_SECTION])
            self._orthography = extend_orthography(stored_orthography, self._grammar.automaton, self._language)

    def build_expectations(self, entries: Sequence[ManifestEntry]) -> list[Expectation]:
        """Complete each label from its `text` and the grammar's fixed slots. A classifier has only intents."""
        clips = [
            Clip(
                str(entry.path), "", 0, lambda: np.zeros(0, np.float32), command=self._get_label(entry), text=entry.text
            )
            for entry in entries
        ]
        if self._grammar:
            clips = complete_labels(clips, self._grammar, self._language)
        return [
            Expectation(entry, clip.command, not clip.is_out_of_grammar)
            for entry, clip in zip(entries, clips, strict=True)
        ]

    def judge_prediction(self, expectation: Expectation, prediction: Prediction) -> Verdict:
        if prediction.abstained:
            outcome = Outcome.REFUSED if expectation.command else Outcome.REJECTED
        else:
            outcome = Outcome.CORRECT if self._is_correct(expectation, prediction) else Outcome.WRONG
        return Verdict(expectation, prediction, outcome)

    def _get_label(self, entry: ManifestEntry) -> Command | None:
        if normalize_intent(entry.intent) == OUT_OF_SCOPE:
            return None
        return Command(entry.intent, entry.slots if self._grammar else ())

    def _is_correct(self, expectation: Expectation, prediction: Prediction) -> bool:
        entry, expected, is_exact = expectation
        actual = Command(str(prediction.intent), tuple((prediction.slots or {}).items()))
        if expected is None or is_exact or not self._grammar:
            return actual == expected
        # The label lacks slots, and its text is no sentence. Only what the row gives can be compared.
        if actual.intent != expected.intent or not expected.key <= actual.key:
            return False
        spoken_texts = prediction.text, prediction.transcript
        has_same_text = self._fold(entry.text) in (self._fold(text or "") for text in spoken_texts)
        return bool(expected.slots) or not entry.text or has_same_text

    def _fold(self, text: str) -> str:
        return "".join(term.text for term in self._orthography.normalize(text))
