"""The recognizer that searches a pretrained transducer through the grammar, and checks it by the free transcript."""

import math
from copy import copy
from dataclasses import replace
from threading import Lock
from weakref import WeakValueDictionary

from ..artifact.files import StoredModel, compute_checksum
from ..decoding.parse_state import ParseState
from ..decoding.spelling import Orthography, fold_text, split_terms
from ..decoding.trailing_speech import find_trailing_speech
from ..decoding.transducer import ENCODER_FILE, TRANSDUCER_FILES, Lattice, Transducer
from ..decoding.transducer_search import FreeTranscript, decode_greedy
from ..decoding.wake_word import WakeWordMatcher
from ..grammar.orthography import extend_orthography
from ..result import RecognitionResult, RejectionReason
from ..types import Waveform
from .config import TransducerConfig
from .protocol import Customization, Encoder, EncoderWrapper
from .transducer_decoder import TransducerDecoder

ORTHOGRAPHY_SECTION = "orthography"  # of the sentences file

_loaded_transducers: WeakValueDictionary[tuple[str, ...], Transducer] = WeakValueDictionary()
_loading_lock = Lock()


def load_transducer(model: StoredModel) -> Transducer:
    """Return `model`'s transducer. Models whose files have the same content share one copy in memory."""
    key = tuple(compute_checksum(model.get_path(name)) for name in TRANSDUCER_FILES)
    with _loading_lock:
        transducer = _loaded_transducers.get(key) or Transducer(model.get_path(ENCODER_FILE).parent)
        _loaded_transducers[key] = transducer
    return transducer


class TransducerRecognizer:
    def __init__(self, model: StoredModel, config: TransducerConfig, wrap_encoder: EncoderWrapper | None) -> None:
        self._config, self._transducer = config, load_transducer(model)
        self._encode: Encoder = self._transducer.encode
        if wrap_encoder:
            self._encode = wrap_encoder(self._encode, compute_checksum(model.get_path(ENCODER_FILE)))
        orthography = Orthography(**model.sentences[ORTHOGRAPHY_SECTION])
        self._decoder = TransducerDecoder(model.get_grammar(), orthography, self._transducer.token_trie, config)
        self._wake_word_matcher: WakeWordMatcher | None = None
        self._requires_wake_word = False

    @property
    def list_names(self) -> frozenset[str]:
        return self._decoder.grammar.list_names

    def customize(self, customization: Customization) -> "TransducerRecognizer":
        recognizer, orthography = copy(self), self._decoder.orthography
        if customization.lists:
            grammar = self._decoder.grammar.replace_lists(customization.lists)
            orthography = extend_orthography(orthography, grammar.automaton, grammar.language)
            recognizer._decoder = TransducerDecoder(grammar, orthography, self._transducer.token_trie, self._config)
        if wake_word := customization.wake_word:
            min_similarity = self._config.min_wake_word_similarity
            recognizer._wake_word_matcher = WakeWordMatcher(wake_word.text, orthography, min_similarity)
            recognizer._requires_wake_word = wake_word.is_required
        return recognizer

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        lattice = Lattice(self._transducer, self._encode(waveform))
        transcript = decode_greedy(lattice)
        result = self._decode_lattice(lattice, transcript)
        if result.is_contradicted or not (correction := self._find_omitted_correction(waveform, transcript)):
            return result
        return replace(
            result,
            transcript=f"{result.transcript} {correction}",
            rejection_log_odds=max(result.rejection_log_odds, self._config.rejection.contradiction_log_odds),
            max_score=-math.inf,
        )

    def _find_omitted_correction(self, waveform: Waveform, transcript: FreeTranscript) -> str | None:
        """Return the speech after `transcript` if it has a negation. Other words are probably another talker's."""
        if (tail := find_trailing_speech(waveform, transcript, self._config.trailing_speech)) is None:
            return None
        text = decode_greedy(Lattice(self._transducer, self._encode(tail))).text.strip()
        has_negation = any(term.text in self._decoder.orthography.negation_words for term in split_terms(text))
        return text if has_negation else None

    def _decode_lattice(self, lattice: Lattice, transcript: FreeTranscript) -> RecognitionResult:
        if not self._wake_word_matcher:
            return self._decoder.decode(lattice)
        text, end = transcript.text.strip(), self._wake_word_matcher.find_end(transcript.text)
        if end is None and self._requires_wake_word:
            is_silent = not self._decoder.orthography.normalize(text)
            state = ParseState.PARTIAL if is_silent else ParseState.OUT_OF_GRAMMAR
            return RecognitionResult.from_rejection(RejectionReason.NO_WAKE_WORD, text, state)
        if end is None:
            return self._decoder.decode(lattice)
        position = transcript.get_position(end)
        if fold_text(transcript.text[end:]):
            result = replace(self._decoder.decode(lattice.skip_to(position), follows_wake_word=True), transcript=text)
        else:
            result = RecognitionResult.from_rejection(RejectionReason.ONLY_WAKE_WORD, text, ParseState.PARTIAL)
        if self._requires_wake_word or result.rejection_log_odds < 0:
            return result
        whole_result = self._decoder.decode(lattice)  # The wake word may be the start of a sentence too.
        return whole_result if whole_result.rejection_log_odds < 0 else result
