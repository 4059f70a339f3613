"""Selection of the sentences to synthesize, and of the voice for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from slu.data.clips import ClipKind, Split
from slu.grammar.examples import fill_with_examples
from slu.grammar.hard_negatives import ENGLISH_PREFIXES, generate_hard_negative, generate_mispronunciation
from slu.grammar.loading import Grammar
from slu.runtime.grammar.command import OUT_OF_SCOPE
from slu.runtime.grammar.normalization import get_base_language
from slu.runtime.grammar.relaxation import OptionalWords
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.tts.synthesis import TtsPrompt, create_prompt
from slu.tts.voices import Voice, VoiceSet

FILLER_PROBABILITY = 0.2
# The cumulative probabilities of an inserted filler's position. The remainder is before a random word.
LEADING_FILLER_BOUND, TRAILING_FILLER_BOUND = 0.6, 0.9
ARTICLE_DELETION_PROBABILITY = 0.1
PAUSE_PROBABILITY = 0.15
# Prompts per command prompt. The text of each ratio is part of its prompts' seeds, so 1 and 1.0 are not equivalent.
COMMAND_RATIO, HARD_NEGATIVE_RATIO, MISPRONUNCIATION_RATIO = 1, 0.25, 0.4
HELD_OUT_FRACTION = 0.06  # for each of the tuning and validation splits
MIN_NEGATIONS = 12
LENGTH_SAMPLE_SIZE = 200  # sentences from which the mean length is estimated


@dataclass(frozen=True)
class PromptBudget:
    """Limits on the number of command prompts for one engine. The minimum has priority over the maximums."""

    max_prompts: int
    max_total_words: int
    min_prompts_per_word: float  # per word of the vocabulary
    max_prompts_per_word: int

    def compute_prompt_count(self, vocabulary_size: int, intent_count: int, mean_sentence_length: float) -> int:
        max_count = min(
            self.max_prompts, self.max_total_words / mean_sentence_length, self.max_prompts_per_word * vocabulary_size
        )
        min_count = self.min_prompts_per_word * max(vocabulary_size, 3 * intent_count)
        return round(max(max_count, min_count))


PIPER_BUDGET = PromptBudget(max_prompts=560, max_total_words=2800, min_prompts_per_word=1, max_prompts_per_word=56)
ESPEAK_BUDGET = PromptBudget(max_prompts=1300, max_total_words=6000, min_prompts_per_word=3, max_prompts_per_word=130)
TEST_BUDGET = PromptBudget(max_prompts=90, max_total_words=600, min_prompts_per_word=0.0, max_prompts_per_word=12)


class PromptCounts(NamedTuple):
    piper: int
    espeak: int
    test: int


def insert_filler(words: Sequence[str], optional_words: OptionalWords, rng: np.random.Generator) -> list[str]:
    """Return `words`, with a filler inserted with `FILLER_PROBABILITY`: at the start, at the end or before any word."""
    position_draw = rng.random() / FILLER_PROBABILITY
    if position_draw < LEADING_FILLER_BOUND:
        index = 0
    elif position_draw < TRAILING_FILLER_BOUND:
        index = len(words)
    else:
        index = int(rng.integers(len(words)))
    fillers = list(optional_words.fillers)
    if index == 0:
        fillers += optional_words.leading_fillers
    elif index == len(words):
        fillers += optional_words.trailing_fillers
    if position_draw >= 1 or not fillers:
        return list(words)
    return [*words[:index], *fillers[rng.integers(len(fillers))].lower().split(), *words[index:]]


def build_command_prompts(
    grammar: Grammar,
    voice_set: VoiceSet,
    max_prompts: int | None,
    include_test_split: bool = True,
    include_mispronunciations: bool = False,
) -> list[TtsPrompt]:
    """Return prompts for sentences of `grammar` and for their hard negatives, in every split.

    `max_prompts` scales down the number of command prompts, to a minimum per intent. `include_test_split` adds the
    test split, spoken by the held-out voice. `include_mispronunciations` adds mispronounced sentences, from which only
    a phoneme model can learn.
    """
    counts = _compute_prompt_counts(grammar, max_prompts)
    espeak_count = counts.espeak if voice_set.piper else counts.espeak + counts.piper
    allocations: list[tuple[Sequence[Voice], dict[Split, int]]]
    allocations = [((voice_set.espeak,), _compute_split_counts(espeak_count, grammar))]
    if voice_set.piper:
        allocations.append((voice_set.piper, _compute_split_counts(counts.piper, grammar)))
    if voice_set.held_out and include_test_split:
        allocations.append(((voice_set.held_out,), {Split.TEST: counts.test}))
    prompts = [
        prompt
        for voices, split_counts in allocations
        for split, command_count in split_counts.items()
        for prompt in _generate_split_prompts(grammar, voices, split, command_count, include_mispronunciations)
    ]
    if include_mispronunciations and get_base_language(grammar.language) == "en":
        prompts += _build_extra_negations(grammar, voice_set.espeak, prompts)
    return prompts


def build_held_out_prompts(grammar: Grammar, voice: Voice, split: Split, command_count: int) -> list[TtsPrompt]:
    """Return `command_count` sentences of `grammar` in `split`, and their hard negatives, for a transducer."""
    grammar = fill_with_examples(grammar)
    return list(_generate_split_prompts(grammar, [voice], split, command_count, include_mispronunciations=False))


def _build_extra_negations(grammar: Grammar, voice: Voice, prompts: Sequence[TtsPrompt]) -> list[TtsPrompt]:
    """Return the negated commands that bring the training split of `prompts` up to `MIN_NEGATIONS`.

    A small prompt set has so few negations that a model would treat "don't" as noise.
    """
    negation_count = sum(
        prompt.text.startswith(f"{prefix} ")
        for prompt in prompts
        if prompt.kind is ClipKind.HARD_NEGATIVE and prompt.split is Split.TRAIN
        for prefix in ENGLISH_PREFIXES
    )
    rng = create_rng("negations")
    sentences = islice(SentenceSampler(grammar.automaton, rng).cycle_intents(), max(MIN_NEGATIONS - negation_count, 0))
    negations = [["don't", *words] for words in sentences]
    return [
        _create_negative_prompt(grammar, words, voice, Split.TRAIN, rng)
        for words in negations
        if not grammar.automaton.parse(words)
    ]


def _compute_prompt_counts(grammar: Grammar, max_total: int | None) -> PromptCounts:
    """Return the number of command prompts in each budget, scaled down if their sum exceeds `max_total`."""
    sampler, intent_count = SentenceSampler(grammar.automaton, create_rng("length")), len(grammar.intents)
    sentences = islice(sampler.generate_balanced_sentences(), LENGTH_SAMPLE_SIZE)
    mean_length = float(np.mean([len(words) for words in sentences]))
    piper_count, espeak_count, test_count = (
        budget.compute_prompt_count(len(sampler.word_counts), intent_count, mean_length)
        for budget in (PIPER_BUDGET, ESPEAK_BUDGET, TEST_BUDGET)
    )
    scale = 1 if max_total is None else min(1, max_total / (piper_count + espeak_count + test_count))
    return PromptCounts(
        piper=max(round(piper_count * scale), 2 * intent_count),
        espeak=max(round(espeak_count * scale), 2 * intent_count),
        test=max(round(test_count * scale), intent_count),
    )


def _compute_split_counts(command_count: int, grammar: Grammar) -> dict[Split, int]:
    """Divide `command_count` among the training, tuning and validation splits, with a minimum per intent in each."""
    intent_count = len(grammar.intents)
    held_out_count = max(intent_count, round(command_count * HELD_OUT_FRACTION))
    training_count = max(command_count - 2 * held_out_count, 2 * intent_count)
    return {Split.TRAIN: training_count, Split.TUNE: held_out_count, Split.VALID: held_out_count}


def _generate_split_prompts(
    grammar: Grammar, voices: Sequence[Voice], split: Split, command_count: int, include_mispronunciations: bool
) -> Iterator[TtsPrompt]:
    """Yield the prompts of `split`. Each is seeded by its own words, so adding other prompts does not change it."""
    repeat_counts: Counter[tuple[str, ...]] = Counter()

    def assign_voices(
        sentences: Iterator[list[str]], ratio: float
    ) -> Iterator[tuple[list[str], Voice, np.random.Generator]]:
        """Yield the first `command_count * ratio` of `sentences`, each with a voice and its own generator."""
        for words in islice(sentences, round(command_count * ratio)):
            key = (str(ratio), *words)
            repeat_counts[key] += 1
            rng = create_rng(split, voices[0].name, key, repeat_counts[key])
            yield words, voices[int(rng.integers(len(voices)))], rng

    def create_sampler(seed_label: str) -> SentenceSampler:
        return SentenceSampler(grammar.automaton, create_rng(split, voices[0].name, seed_label))

    command_sampler = create_sampler("commands")
    # One sentence of each intent comes first, so that even the smallest split contains every intent.
    commands = chain(
        map(command_sampler.sample_with_intent, grammar.intents), command_sampler.generate_balanced_sentences()
    )
    for words, voice, rng in assign_voices(commands, COMMAND_RATIO):
        yield _create_command_prompt(grammar, words, voice, split, rng)
    if split is not Split.VALID:
        sentences = create_sampler("near misses").generate_balanced_sentences()
        for words, voice, rng in assign_voices(sentences, HARD_NEGATIVE_RATIO):
            if negative := generate_hard_negative(grammar, words, command_sampler.sample_unconstrained(rng), rng):
                yield _create_negative_prompt(grammar, negative, voice, split, rng)
    if split is Split.TRAIN and include_mispronunciations:
        sentences = create_sampler("misspoken").generate_balanced_sentences()
        for words, voice, rng in assign_voices(sentences, MISPRONUNCIATION_RATIO):
            if negative := generate_mispronunciation(grammar, words, rng):
                yield _create_negative_prompt(grammar, negative, voice, split, rng)


def _create_command_prompt(
    grammar: Grammar, words: list[str], voice: Voice, split: Split, rng: np.random.Generator
) -> TtsPrompt:
    """Return a prompt for `words`. Its optional words vary at random, unless that would change the command."""
    command = grammar.strict.parse(words)[0].command
    spoken_words = insert_filler(_delete_articles(words, grammar.optional_words, rng), grammar.optional_words, rng)
    if [parse.command for parse in grammar.automaton.parse(spoken_words)] != [command]:
        spoken_words = words
    kind, label = (ClipKind.OUT_OF_SCOPE, None) if command.intent == OUT_OF_SCOPE else (ClipKind.COMMAND, command)
    spoken_text = _insert_pause(spoken_words, grammar, rng)
    return create_prompt(grammar.to_written_form(words), spoken_text, voice, kind, split, rng, label)


def _create_negative_prompt(
    grammar: Grammar, words: list[str], voice: Voice, split: Split, rng: np.random.Generator
) -> TtsPrompt:
    spoken_text = _insert_pause(words, grammar, rng)
    return create_prompt(grammar.to_written_form(words), spoken_text, voice, ClipKind.HARD_NEGATIVE, split, rng)


def _delete_articles(words: list[str], optional_words: OptionalWords, rng: np.random.Generator) -> list[str]:
    """Return `words` without articles with `ARTICLE_DELETION_PROBABILITY`, and otherwise unchanged."""
    if rng.random() < ARTICLE_DELETION_PROBABILITY:
        return [word for word in words if word not in optional_words.articles]
    return words


def _insert_pause(words: Sequence[str], grammar: Grammar, rng: np.random.Generator) -> str:
    """Return the written form of `words`. With `PAUSE_PROBABILITY`, a comma simulates a mid-sentence hesitation."""
    if len(words) < 2 or rng.random() >= PAUSE_PROBABILITY:
        return grammar.to_written_form(words)
    index = int(rng.integers(1, len(words)))
    return f"{grammar.to_written_form(words[:index])}, {grammar.to_written_form(words[index:])}"
