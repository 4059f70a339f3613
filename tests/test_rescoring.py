"""The exported attention rescorer against transformers' Whisper, and a hypothesis's word penalties and losses."""

from itertools import chain

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from slu.data.clips import ClipKind, Split
from slu.grammar.loading import build_grammar
from slu.models.front_end import FrontEnd
from slu.models.vocabulary import build_vocabulary
from slu.models.whisper import TINY, WhisperEncoder, get_last_layer_channels
from slu.models.whisper_decoder import SILENCE_STEP, build_rescorer
from slu.runtime.decoding.alignment import UNALIGNABLE_LOSS, compute_word_losses
from slu.runtime.decoding.rescoring import FIRST_WORD_TOKEN, FULL_STOP, PROMPT, AttentionRescorer
from slu.runtime.onnx_model import OnnxModel
from slu.tts.default_voices import get_default_voices
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices

HYPOTHESES = [
    text.split() for text in ("turn on the kitchen lights", "turn on the garage lights", "turn on the kitchen")
]
GRAMMAR = build_grammar({"go": [" ".join(words) for words in HYPOTHESES]}, "en")


def extract_features(text, cache_directory):
    """Return Whisper's features (frames, channels) of synthesized `text`, padded and in faint white noise."""
    voice = load_voices(get_default_voices("en")[:1]).piper[0]
    prompt = TtsPrompt(text, text, voice, "0", ClipKind.COMMAND, Split.TEST)
    waveform = np.pad(synthesize_prompts([prompt], cache_directory, "Synthesizing")[0].read(), 4000)
    noise = np.random.default_rng(0).normal(0, 0.005, len(waveform)).astype(np.float32)
    return FrontEnd("whisper", "int8", cache_directory)(waveform + noise)


@pytest.fixture(scope="module")
def command_features(cache_directory):
    return extract_features("Turn on the kitchen lights.", cache_directory)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.02), ("int8", 0.4)])
@torch.no_grad()
def test_exported_decoder_matches_transformers(command_features, cache_directory, precision, tolerance):
    from transformers import WhisperForConditionalGeneration

    vocabulary = build_vocabulary(GRAMMAR)
    graph, rescorer_vocabulary = build_rescorer(GRAMMAR, TINY, precision, cache_directory)
    word_tokens = [rescorer_vocabulary.tokens[word][index > 0] for index, word in enumerate(HYPOTHESES[0])]
    tokens = np.array([*PROMPT, *chain.from_iterable(word_tokens), FULL_STOP])
    outputs = OnnxModel(graph)(command_features, tokens, np.tri(len(tokens), dtype=np.float32))

    reference_model = WhisperForConditionalGeneration.from_pretrained(TINY.weights.repository)
    layer_norm = reference_model.model.encoder.layer_norm
    silence = WhisperEncoder(TINY).silence[::SILENCE_STEP].repeat(SILENCE_STEP // 2, 1)
    speech = torch.from_numpy(command_features[:, get_last_layer_channels(TINY)])
    encoder_output = torch.cat([silence, speech]) * layer_norm.weight + layer_norm.bias
    token_ids = torch.tensor(vocabulary.ids)
    reference_outputs = reference_model(
        encoder_outputs=(encoder_output[None],), decoder_input_ids=token_ids[tokens][None]
    )
    logits = reference_outputs.logits[0][:, token_ids]
    competitor_logits = logits[:, sorted(set(range(FIRST_WORD_TOKEN, len(token_ids))) - set(vocabulary.filler_indices))]
    expected_scores = logits[:, : vocabulary.grammar_token_count] - competitor_logits.logsumexp(1, keepdim=True)
    expected_top_scores = F.log_softmax(competitor_logits, 1).amax(1)

    scores, top_scores = outputs["logits"] - outputs["total"][:, None], outputs["favourite"] - outputs["total"]
    word_positions = slice(len(PROMPT) - 1, None)
    assert np.abs(scores - expected_scores.numpy())[word_positions].mean() < tolerance
    assert np.abs(top_scores - expected_top_scores.numpy())[word_positions].mean() < tolerance


def test_prefix_tree_scores_equal_individual_scores(command_features, cache_directory):
    rescorer = AttentionRescorer(*build_rescorer(GRAMMAR, TINY, "float32", cache_directory))
    for words, score in zip(HYPOTHESES, rescorer.score_sentences(command_features, HYPOTHESES), strict=True):
        (expected,) = rescorer.score_sentences(command_features, [words])
        assert score.log_probability == pytest.approx(expected.log_probability, abs=1e-2)
        assert score.word_penalties == pytest.approx(expected.word_penalties, abs=1e-2)


def test_penalty_is_highest_at_mismatched_word(command_features, cache_directory):
    rescorer = AttentionRescorer(*build_rescorer(GRAMMAR, TINY, "int8", cache_directory))
    negated_features = extract_features("Don't turn on the kitchen lights.", cache_directory)
    correct, substituted, truncated = rescorer.score_sentences(command_features, HYPOTHESES)
    (negated,) = rescorer.score_sentences(negated_features, HYPOTHESES[:1])
    assert max(correct.word_penalties) < 1
    for score, expected_index in ((substituted, 3), (truncated, 4), (negated, 0)):
        assert (np.argmax(score.word_penalties), max(score.word_penalties) > 3) == (expected_index, True)


def test_vocabulary_uses_language_and_script_of_grammar():
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TINY.weights.repository)
    vocabulary = build_vocabulary(build_grammar({"go": ["включи свет"]}, "ru"))
    assert tokenizer.convert_ids_to_tokens(vocabulary.ids[1]) == "<|ru|>"
    competitor_ids = vocabulary.ids[vocabulary.grammar_token_count :]
    assert not any(tokenizer.decode(token_id).strip().isascii() for token_id in competitor_ids)
    assert build_vocabulary(build_grammar({"go": ["iru"]}, "eo")) is None


def test_alignment_assigns_loss_to_mismatched_word():
    def build_posteriors(frame_phonemes):
        return np.eye(5)[frame_phonemes] + 1e-3

    words, loss_per_mismatch = [[1, 2], [2, 3]], np.log(1.001 / 1e-3)
    for frame_phonemes, expected_total, expected_insertion in (
        ([0, 1, 1, 2, 0, 2, 3, 0], [0, 0, 0], [0, 0, 0]),
        ([1, 2, 0, 2, 4], [0, 1, 0], [0, 0, 0]),
        ([4, 0, 1, 2, 0, 2, 3], [1, 0, 0], [1, 0, 0]),
        ([1, 2, 0, 2, 3, 0, 4, 4], [0, 0, 2], [0, 0, 2]),
    ):
        losses = compute_word_losses(build_posteriors(frame_phonemes), words)
        assert losses.total / loss_per_mismatch == pytest.approx(expected_total)
        assert losses.insertion / loss_per_mismatch == pytest.approx(expected_insertion)
    assert compute_word_losses(build_posteriors([1, 2, 2, 3]), words).total.min() == UNALIGNABLE_LOSS
