"""Fit the transducer's rejection weights on six grammars together, and check each with that grammar left out.

Four have real speech from the `train` and `valid` splits, and two have synthetic speech with hard negatives. Each clip
is heard in several conditions. Real near misses come from searching a clip again with one of its words removed from
the grammar. Encoder outputs and searches are cached in WORK. Copy the printed weights to `RejectionWeights`.
"""

import argparse
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from tqdm import tqdm

from slu.augmentation.noise import load_noise
from slu.augmentation.scenes import build_scenes, load_impulse_responses
from slu.augmentation.trials import Trial
from slu.data.clips import Clip, Split
from slu.data.sources import read_sources
from slu.grammar.loading import BUILT_IN_COMMANDS, Grammar
from slu.grammar.orthography import build_orthography
from slu.models.parakeet import get_transducer_files
from slu.runtime.audio.silence import trim_silence
from slu.runtime.decoding.config import TranscriptRejectionConfig, TransducerSearchConfig
from slu.runtime.decoding.spelling_graph import SpellingGraph
from slu.runtime.decoding.transcript_rejection import RejectionFeatures, compare_with_transcript
from slu.runtime.decoding.transducer import ENCODER_FILE, Lattice, Transducer
from slu.runtime.decoding.transducer_nbest import TransducerSearchResult, rank_hypotheses, search_nbest
from slu.runtime.decoding.transducer_search import decode_greedy
from slu.runtime.grammar.automaton import Automaton
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.parallel import parallel_map
from slu.tts.default_voices import get_default_voices
from slu.tts.prompts import build_command_prompts
from slu.tts.synthesis import synthesize_prompts
from slu.tts.voices import load_voices

PROJECT = Path(__file__).resolve().parents[1]
THRESHOLD = 0.75
RIDGE = 0.15


@dataclass(frozen=True)
class Dataset:
    name: str
    grammar: Grammar
    clips: Sequence[Clip]
    conditions_per_clip: int


@dataclass(frozen=True)
class Example:
    """`is_ablated` says that a word of the clip was removed from the grammar."""

    condition: str
    label: object
    is_ablated: bool
    result: TransducerSearchResult


def load_datasets(data: Path, cache_directory: Path) -> Iterator[Dataset]:
    for name, sentences, manifest, max_clips, conditions_per_clip in (
        ("household", data / "household/sentences.yaml", "household/manifest.csv", 100, 10),
        ("orders", data / "coffee-orders/sentences.yaml", "coffee-orders/slots.csv", 150, 1),
        ("numbers", data / "numbers/sentences.yaml", "numbers/manifest.csv", 250, 2),
        ("words", PROJECT / "benchmarks/words.yaml", "commands-en/manifest.csv", 350, 1),
    ):
        sources = read_sources([sentences, data / manifest], cache_directory, False)
        assert sources.grammar
        clips = sources.complete_labels(sources.grammar.automaton, "en").recordings
        clips = sorted((clip for clip in clips if clip.split is not Split.TEST), key=lambda clip: clip.digest)
        yield Dataset(name, sources.grammar, clips[:max_clips], conditions_per_clip)
    voice_set = load_voices(get_default_voices("en"))
    for name, sentences in (("example", PROJECT / "examples/household.yaml"), ("built-in", BUILT_IN_COMMANDS)):
        grammar = read_sources([sentences], cache_directory, False).grammar
        assert grammar
        prompts = [
            prompt for prompt in build_command_prompts(grammar, voice_set, 500, False) if prompt.voice.model_path
        ]
        yield Dataset(f"{name} (synthetic)", grammar, synthesize_prompts(prompts, cache_directory, "Speaking"), 1)


def remove_word(automaton: Automaton, word: str) -> Automaton:
    """Replace `word` by a label that no token spells, which leaves no dead end in `automaton`."""
    arcs = [
        [arc._replace(input_label="#") if arc.input_label == word else arc for arc in row] for row in automaton.arcs
    ]
    return replace(automaton, arcs=arcs)


def search_dataset(dataset: Dataset, others: Sequence[Clip], data: Path, work: Path) -> list[Example]:
    """`others` are the clips of the interfering talker."""
    transducer = Transducer(get_transducer_files(work / "cache")[ENCODER_FILE].parent)
    noise, grammar = load_noise(data / "esc50"), dataset.grammar
    talker, loud_talker, room, _ = build_scenes([clip.read() for clip in others], load_impulse_responses(None), noise)
    environments, orthography = cycle(noise.environments), build_orthography(grammar)
    conditions = cycle([None, 10.0, room, 0.0, talker, None, 5.0, room, loud_talker, 0.0, -5.0])
    trials = []
    for clip in (replace(clip, split=Split.TRAIN) for clip in dataset.clips):  # The split chooses the noise.
        for _ in range(dataset.conditions_per_clip):
            condition = next(conditions)
            if isinstance(condition, float):
                trials.append(Trial(clip, next(environments), condition))
            else:
                trials.append(Trial(clip, condition.name, scene=condition) if condition else Trial(clip))
    create_graph = partial(SpellingGraph, equivalents=orthography.equivalents, token_trie=transducer.token_trie)
    graph = create_graph(grammar.automaton)

    def search_trial(trial: Trial) -> list[Example]:
        waveform = trim_silence(trial.render(noise))
        file = work / "frames" / f"{compute_digest(waveform.tobytes())}.npy"
        if not file.exists():
            np.save(file, transducer.encode(waveform))
        lattice = Lattice(transducer, np.load(file))
        search = partial(search_nbest, lattice, decode_greedy(lattice)._replace(positions={}), orthography=orthography)
        result, label = search(graph, config=TransducerSearchConfig()), trial.clip.command
        condition = trial.environment if trial.snr is None else f"{trial.snr:g} dB"
        examples = [Example(condition, label, False, result)]
        if label and result.nbest[0].parse.command == label:
            words = [word for word in result.nbest[0].words if word not in orthography.optional_phrases]
            if words:
                ablated = create_graph(remove_word(grammar.automaton, create_rng(file.name).choice(words)))
                examples.append(Example(condition, label, True, search(ablated, config=TransducerSearchConfig())))
        return examples

    results = parallel_map(search_trial, dict.fromkeys(trials))
    return [example for examples in tqdm(results, dataset.name, len(trials)) for example in examples]


def tabulate_examples(dataset: Dataset, examples: Sequence[Example]) -> pd.DataFrame:
    """Return a row for each example, with the features of its best command."""
    orthography, config, rows = build_orthography(dataset.grammar), TranscriptRejectionConfig(), []
    for example in examples:
        if not (ranked := rank_hypotheses(example.result, orthography)):
            continue
        transcript, ((best, *_), logits) = example.result.transcript, ranked
        features, is_contradicted = compare_with_transcript(best, transcript, orthography, config)
        is_correct = best.parse.command == example.label
        if not (example.is_ablated and is_correct):  # That is a paraphrase, and neither right nor wrong.
            rows.append(
                features._asdict()
                | {"grammar": dataset.name, "condition": example.condition, "is_correct": is_correct}
                | {"is_command": bool(example.label) and not example.is_ablated, "is_vetoed": is_contradicted}
                | {
                    "is_found": bool(best.text),
                    "rival_odds": np.exp(logits[1:].clip(max=50) / config.margin_temperature).sum(),
                }
                | {"transcript": transcript.text, "hypothesis": " ".join(best.words), "label": str(example.label)}
            )
    return pd.DataFrame(rows)


def fit_weights(table: pd.DataFrame) -> np.ndarray:
    """Fit on the hypotheses that no veto rejects, with equal total weight for each grammar."""
    table = table[table["is_found"] & ~table["is_vetoed"]]
    weights = len(table) / table["grammar"].nunique() / table.groupby("grammar")["bias"].transform("size")
    features, signs = table[list(RejectionFeatures._fields)].to_numpy(), np.where(table["is_correct"], -1, 1)

    def compute_loss(coefficients: np.ndarray) -> float:
        return float(
            weights @ np.logaddexp(0, -signs * (features @ coefficients)) + RIDGE * coefficients[1:] @ coefficients[1:]
        )

    # More disagreement must never make a hypothesis safer.
    bounds = [(None if name in ("bias", "length") else 0, None) for name in RejectionFeatures._fields]
    return np.asarray(minimize(compute_loss, np.zeros(len(bounds)), bounds=bounds).x.round(2))


def compute_confidence(table: pd.DataFrame, weights: np.ndarray) -> pd.Series:
    log_odds = table[list(RejectionFeatures._fields)] @ weights
    return expit(-np.log(np.exp(log_odds.clip(upper=50)) + table["rival_odds"])) * ~table["is_vetoed"]


def summarize_answers(table: pd.DataFrame, column: str) -> pd.DataFrame:
    def summarize(rows: pd.DataFrame) -> pd.Series:
        commands, is_accepted = rows["is_command"], rows["confidence"] >= THRESHOLD
        return pd.Series(
            {
                "commands": commands.sum(),
                "accuracy": 100 * rows["is_correct"][commands].mean(),
                "served": 100 * (is_accepted & rows["is_correct"])[commands].mean(),
                "wrong among answers": 100 * (~rows["is_correct"])[commands & is_accepted].mean(),
                "non-commands": (~commands).sum(),
                "accepted": 100 * is_accepted[~commands].mean(),
            }
        )

    return table.groupby(column).apply(summarize).round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    (arguments.work / "frames").mkdir(parents=True, exist_ok=True)
    datasets, tables = list(load_datasets(arguments.data, arguments.work / "cache")), []
    for dataset in datasets:
        file = arguments.work / f"search-{compute_digest(dataset.name, TransducerSearchConfig())}.pickle"
        if not file.exists():
            talkers = next(other for other in datasets[1:] if other is not dataset).clips
            file.write_bytes(pickle.dumps(search_dataset(dataset, talkers, arguments.data, arguments.work)))
        tables.append(tabulate_examples(dataset, pickle.loads(file.read_bytes())))
    table = pd.concat(tables, ignore_index=True)
    for name, rows in table.groupby("grammar"):
        table.loc[rows.index, "confidence"] = compute_confidence(rows, fit_weights(table[table["grammar"] != name]))
    table.to_csv(arguments.work / "rejection.csv", index=False)
    print(f"In percent, at a threshold of {THRESHOLD}, with each grammar left out of its own fit:")
    for column in ("grammar", "condition"):
        print(summarize_answers(table, column).to_string(), end="\n\n")
    print("Weights:", dict(zip(RejectionFeatures._fields, fit_weights(table).tolist(), strict=True)))


if __name__ == "__main__":
    main()
