"""The recognizer that decodes phoneme posteriors: beam search, N-best rescoring, score fusion and rejection."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from ..artifact.files import GRAPH_FILE, RESCORER_FILE, SELECTOR_FILE, StoredModel, encode_sentences
from ..decoding.alignment import compute_word_losses
from ..decoding.ctc_search import BLANK
from ..decoding.graph import DecodingGraph, Pronunciations
from ..decoding.nbest import compute_posteriors, search_nbest
from ..decoding.parse_state import get_sentence_state
from ..decoding.rejection import compute_rejection_log_odds
from ..decoding.rescoring import AttentionRescorer, RescorerVocabulary
from ..decoding.score_fusion import Hypothesis, rank_commands
from ..grammar.automaton import Automaton
from ..grammar.command import OUT_OF_SCOPE
from ..onnx_model import OnnxModel
from ..result import Intermediates, ParseStates, RecognitionResult
from ..types import Floats, Waveform
from .acoustic_model import AcousticModel
from .config import CtcConfig
from .protocol import NetworkLoader


@dataclass(frozen=True)
class Lexicon:
    """`pronunciations` index `phonemes`, as the network's outputs do. `fallback_sentence` is any one command.

    `rescorer_vocabulary` is None for a model without a rescorer.
    """

    phonemes: Sequence[str]
    pronunciations: Pronunciations
    fallback_sentence: Sequence[str]
    rescorer_vocabulary: RescorerVocabulary | None = None

    def to_files(self, automaton: Automaton) -> dict[str, bytes]:
        return encode_sentences(automaton, lexicon=asdict(self))

    @classmethod
    def from_model(cls, model: StoredModel) -> "Lexicon":
        document = model.sentences["lexicon"]
        vocabulary = document["rescorer_vocabulary"]
        return cls(**document | {"rescorer_vocabulary": vocabulary and RescorerVocabulary(**vocabulary)})


class CtcRecognizer:
    def __init__(self, model: StoredModel, config: CtcConfig, load_network: NetworkLoader) -> None:
        self._config, self._lexicon = config, Lexicon.from_model(model)
        network, vocabulary = load_network(model.get_file(GRAPH_FILE)), self._lexicon.rescorer_vocabulary
        self._acoustic_model = AcousticModel(network, len(self._lexicon.phonemes), model.card.environments)
        self._graph = DecodingGraph(model.get_automaton(), self._lexicon.pronunciations, config.search.filler_penalty)
        self._rescorer = AttentionRescorer(model.get_file(RESCORER_FILE), vocabulary) if vocabulary else None
        self._selector = OnnxModel(model.get_file(SELECTOR_FILE)) if SELECTOR_FILE in model.files else None

    def recognize(self, waveform: Waveform) -> RecognitionResult:
        config = self._config
        outputs, environment, snr_db = self._acoustic_model(waveform)
        posteriors = compute_posteriors(outputs["logits"], config.search)
        fallback_sentence = tuple(self._lexicon.fallback_sentence)
        nbest, prefix_state = search_nbest(self._graph, posteriors, fallback_sentence, config.search)
        nbest = self._rescore(nbest, outputs["features"])

        ranking = rank_commands(nbest, config.fusion)
        commands = [ranked for ranked in ranking if ranked.hypothesis.command.intent != OUT_OF_SCOPE]
        out_of_scope_scores = [score for score, hypothesis in ranking if hypothesis.command.intent == OUT_OF_SCOPE]
        best_score, best = commands[0]

        words = [self._lexicon.pronunciations[word] for word in best.words]
        losses = compute_word_losses(posteriors, words)
        all_blank_loss = np.log(posteriors.max(1) / posteriors[:, BLANK]).sum()
        is_noise = all_blank_loss < min(config.rejection.max_no_speech_loss, float(losses.total.sum()))
        reject_scores = max(out_of_scope_scores, default=-np.inf), best_score if is_noise else -np.inf
        logits = np.array([*(score for score, _ in commands), *reject_scores]) - best_score

        penalties = np.array(best.rescorer_score.word_penalties) if best.rescorer_score else np.zeros(len(words) + 1)
        reliability = min(1, config.fusion.rescorer_weight / config.fusion.max_rescorer_weight)
        log_odds = compute_rejection_log_odds(losses, penalties, reliability, list(map(len, words)), config.rejection)
        evidence = np.array([-log_odds, -logits[1:].max(), losses.total.max(), penalties.max()], np.float32)
        evidence = evidence.clip(-config.rejection.max_selection_evidence, config.rejection.max_selection_evidence)
        return RecognitionResult(
            [hypothesis.command for _, hypothesis in commands],
            logits,
            best.parse.text,
            log_odds,
            selection=float(self._selector(outputs["pooled"], evidence)["selection"]) if self._selector else None,
            environment=environment,
            snr_db=snr_db,
            parse_states=ParseStates(get_sentence_state(self._graph.automaton, best.words), prefix_state),
            intermediates=Intermediates(outputs, nbest, evidence),
        )

    def _rescore(self, nbest: list[Hypothesis], features: Floats) -> list[Hypothesis]:
        if not self._rescorer:
            return nbest
        scores = self._rescorer.score_sentences(features, [hypothesis.words for hypothesis in nbest])
        return [hypothesis._replace(rescorer_score=score) for hypothesis, score in zip(nbest, scores, strict=True)]
