"""Fitting a CTC model's N-best rescorer: its word score offsets, and its weight in score fusion."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.augmentation.trials import Trial, build_tuning_trials
from slu.data.clips import Clip, Split
from slu.grammar.loading import Grammar
from slu.models.front_end import FrontEnd
from slu.models.whisper import WHISPER_SIZES
from slu.models.whisper_decoder import build_rescorer
from slu.runtime.artifact.files import StoredModel
from slu.runtime.decoding.config import FusionConfig
from slu.runtime.decoding.rescoring import AttentionRescorer, RescorerScore, RescorerVocabulary
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.parallel import parallel_map
from slu.runtime.recognizers.loading import create_recognizer
from slu.training.context import TrainingContext

CLIPS_PER_WORD = 7
TUNING_SECONDS = 400
CHANCE_AGREEMENT, MIN_AGREEMENT, FULL_AGREEMENT = 0.5, 0.55, 0.7
RESCORER_ONLY = FusionConfig(rescorer_weight=1)


def fit_rescorer(context: TrainingContext, grammar: Grammar) -> tuple[bytes, RescorerVocabulary] | None:
    """Return the rescorer's graph and vocabulary, or None if the features or the language are not Whisper's."""
    settings = context.settings
    size = WHISPER_SIZES.get(settings.features)
    if not size or not (rescorer := build_rescorer(grammar, size, settings.encoder, settings.cache_dir)):
        return None
    graph, vocabulary = rescorer
    offsets = _fit_word_score_offsets(
        AttentionRescorer(graph, vocabulary),
        context.loader.front_end,
        grammar,
        context.corpus.get_commands(Split.TRAIN),
    )
    return graph, replace(vocabulary, word_score_offsets=offsets)


def fit_rescorer_weight(model: StoredModel, corpus: Corpus, noise: NoiseBank) -> float:
    """Return a weight that grows with the accuracy of `model`'s rescorer, and is 0 if that is near chance.

    The weight that is optimal on synthetic clips would be too low, since the CTC head was trained on their voices.
    """
    agreement = _measure_agreement(model, corpus, noise)
    if agreement < MIN_AGREEMENT:
        return 0.0
    skill = min(1, (agreement - CHANCE_AGREEMENT) / (FULL_AGREEMENT - CHANCE_AGREEMENT))
    return round(FusionConfig.max_rescorer_weight * skill, 2)


def _measure_agreement(model: StoredModel, corpus: Corpus, noise: NoiseBank) -> float:
    """Return how often the rescorer alone ranks a tuning clip's true command above another in its N-best list."""
    recognizer = create_recognizer(model)

    def compare_commands(trial: Trial) -> list[bool]:
        intermediates = recognizer.recognize(trial.render(noise)).intermediates
        scores: dict[Command | None, float] = {}
        for hypothesis in intermediates.nbest if intermediates else ():
            score = hypothesis.compute_total_score(RESCORER_ONLY)
            scores[hypothesis.command] = max(scores.get(hypothesis.command, -np.inf), score)
        true_score = scores.pop(trial.clip.command, None)
        return [] if true_score is None else [true_score > score for score in scores.values()]

    trials = build_tuning_trials(corpus.get_commands(Split.TUNE), noise, TUNING_SECONDS)
    results = tqdm(parallel_map(compare_commands, trials), "Fitting the rescorer's weight", len(trials), unit="clip")
    # The first value defines the mean if there is no comparison.
    return float(np.mean([True, *(is_correct for comparisons in results for is_correct in comparisons)]))


def _fit_word_score_offsets(
    rescorer: AttentionRescorer, front_end: FrontEnd, grammar: Grammar, clips: Sequence[Clip]
) -> dict[str, float]:
    """Return each word's median penalty in clean `clips` that contain it, preferring the most natural voices."""
    clip_counts: Counter[str] = Counter()
    samples = []
    for clip in sorted(clips, key=lambda clip: (clip.is_synthetic, "espeak" in (clip.speaker or ""))):
        words = normalize_words(clip.transcript or "", grammar.language)
        if set(words) <= grammar.spellings.keys() and any(clip_counts[word] < CLIPS_PER_WORD for word in words):
            clip_counts.update(words)
            samples.append((clip, words))

    def score_sample(sample: tuple[Clip, Sequence[str]]) -> RescorerScore:
        clip, words = sample
        return rescorer.score_sentences(front_end(clip.read()), [words])[0]

    scores = tqdm(parallel_map(score_sample, samples), "Scoring each word", len(samples), unit="clip")
    penalties_by_word: dict[str, list[float]] = {}
    for (_, words), score in zip(samples, scores, strict=True):
        for word, penalty in zip(words, score.word_penalties, strict=False):  # The last penalty is the ending's.
            penalties_by_word.setdefault(word, []).append(penalty)
    return {word: round(float(np.median(penalties)), 2) for word, penalties in penalties_by_word.items()}
