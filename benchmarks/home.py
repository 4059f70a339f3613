"""A whole home: Home Assistant's English sentences with 1,000 more names, and wildcard slots.

`names` hears the household test commands with their own sentences, and with those merged over Home Assistant's.
`wildcards` puts a synthetic prefix before real sentences of `talk`, and then hears those sentences alone.
`talk` streams that corpus to the model of Home Assistant's sentences. Needs Flite.
"""

import time
from collections.abc import Sequence
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from rapidfuzz.distance import Levenshtein

from benchmarks import flite
from benchmarks.transducer import add_room_tone, build_corpus_conditions, get_model, list_talk_files, synthesize
from benchmarks.workspace import BENCHMARK_DIRECTORY, create_parser, use_store
from slu.augmentation.mixing import compute_power
from slu.evaluation.false_alarms import measure_false_alarms
from slu.grammar.hard_negatives import load_common_words
from slu.runtime.audio.io import decode_head
from slu.runtime.audio.silence import trim_silence
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.parallel import parallel_map
from slu.runtime.recognizers.transducer import load_transducer
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.serving.predictor import Prediction, Predictor, StoredModel

DOMAIN_BY_DEVICE = {"light": "light", "fan": "fan", "blind": "cover", "lock": "lock", "speaker": "media_player"}
NAME_COUNT, WILDCARD_CLIP_COUNT, PREFIXES = 1000, 90, ("play", "search for", "send the message")


def list_names(count: int) -> list[dict[str, Any]]:
    nouns = [word for word in load_common_words() if len(word) > 3]
    return [
        {"in": f"{noun} {device}", "context": {"domain": DOMAIN_BY_DEVICE[device]}}
        for noun, device in islice(product(nouns, DOMAIN_BY_DEVICE), count)
    ]


def get_home_model(data: Path, work: Path) -> StoredModel:
    names_file = work / "names.yaml"
    names_file.write_text(yaml.safe_dump({"language": "en", "lists": {"name": {"values": list_names(NAME_COUNT)}}}))
    return get_model("home", f"home-assistant,{data / 'household/sentences.yaml'},{names_file}")


def time_clips(model: StoredModel, clips: Sequence[tuple[Waveform, Command | None]]) -> dict[str, float]:
    """Return counts and median CPU times. The encoder keeps its last output, so a prediction after it is the search."""
    predictor, transducer, rows = Predictor(model), load_transducer(model), []
    for waveform, label in clips:
        start_time = time.process_time()
        transducer.encode(trim_silence(waveform))
        encoded_time = time.process_time()
        prediction = predictor.predict(waveform, sample_rate=SAMPLE_RATE)
        times = encoded_time - start_time, time.process_time() - encoded_time
        command = prediction.intent and Command(prediction.intent).with_slots((prediction.slots or {}).items())
        rows.append((label is not None, bool(command) and command == label, bool(command) and command != label, *times))
    table = pd.DataFrame(rows, columns=["commands", "served", "wrong actions", "encoder", "search"])
    commands = table[table["commands"]]
    return table[["commands", "served", "wrong actions"]].sum().to_dict() | {
        "search, ms": 1000 * commands["search"].median(),
        "search, percent": 100 * (commands["search"] / (commands["search"] + commands["encoder"])).median(),
    }


def measure_names(data: Path, work: Path) -> None:
    sentences = data / "household/sentences.yaml"
    models = {"own sentences": get_model("household", sentences), "whole home": get_home_model(data, work)}
    _, clips = next(build_corpus_conditions("household", data, sentences))
    print(pd.DataFrame({name: time_clips(model, clips) for name, model in models.items()}).T.round().to_string())
    predictor, seconds = Predictor(models["whole home"]), []
    for name in ("zebra lamp", "walrus lamp", "penguin lamp"):
        waveform = add_room_tone(synthesize(f"turn on the {name}", "rms"))
        context = {"lists": {"name": [*list_names(NAME_COUNT), {"in": name, "context": {"domain": "light"}}]}}
        start_time = time.perf_counter()
        new_predictor = predictor.with_context(context)
        seconds.append(time.perf_counter() - start_time)
        print(new_predictor.predict(waveform, sample_rate=SAMPLE_RATE).text)
    print(f"A new name among {NAME_COUNT:,} applies after {min(seconds):.2f} to {max(seconds):.2f} s")


def count_word_errors(reference: str, text: str) -> int:
    return int(Levenshtein.distance(normalize_words(reference, "en"), normalize_words(text, "en")))


def measure_wildcards(data: Path) -> None:
    predictor = Predictor(get_model("wildcards", BENCHMARK_DIRECTORY / "wildcards.yaml"))
    rows = pd.read_csv(data / "talk/manifest.csv").query("split == 'test'").head(WILDCARD_CLIP_COUNT)
    prefixes = [synthesize(prefix, voice) for voice in flite.VOICES for prefix in PREFIXES]

    def predict_pair(pair: tuple[str, Waveform]) -> tuple[Prediction, Prediction]:
        speech = trim_silence(decode_head(data / "talk" / pair[0], 30))
        speech = speech * np.float32(np.sqrt(compute_power(pair[1]) / compute_power(speech)))
        with_prefix = predictor.predict(add_room_tone(pair[1], speech), sample_rate=SAMPLE_RATE)
        return with_prefix, predictor.predict(add_room_tone(speech), sample_rate=SAMPLE_RATE)

    pairs = list(parallel_map(predict_pair, zip(rows["path"], cycle(prefixes))))
    answered = [
        (text, first, prefix) for text, (first, _), prefix in zip(rows["text"], pairs, cycle(PREFIXES)) if first.slots
    ]
    word_count = sum(len(normalize_words(text, "en")) for text, _, _ in answered)
    slot_errors = sum(count_word_errors(text, str((first.slots or {})["text"])) for text, first, _ in answered)
    free_errors = sum(count_word_errors(f"{prefix} {text}", first.transcript or "") for text, first, prefix in answered)
    print(f"Answered {len(answered)} of {len(pairs)}. Their word error rate is {100 * slot_errors / word_count:.1f}%")
    print(f"in the slot, and {100 * free_errors / word_count:.1f}% in the free transcript. Refused:")
    print(*(f"  {first.transcript}" for first, _ in pairs if first.abstained), sep="\n")
    print("Accepted without the prefix:", [second.transcript for _, second in pairs if not second.abstained])


def main() -> None:
    parser = create_parser("data", "work")
    parser.add_argument("cases", nargs="+", choices=["names", "wildcards", "talk"])
    arguments = parser.parse_args()
    use_store(arguments.work)
    if "names" in arguments.cases:
        measure_names(arguments.data, arguments.work)
    if "wildcards" in arguments.cases:
        measure_wildcards(arguments.data)
    if "talk" in arguments.cases:
        models = {"home": get_home_model(arguments.data, arguments.work)}
        start_time = time.process_time()
        report = measure_false_alarms(models, list_talk_files(arguments.data))["home"]
        print(f"Listening took {(time.process_time() - start_time) / (3600 * report.hours):.0%} of one core")
        print(f"{len(report.actions)} actions in {60 * report.hours:.1f} minutes\n{report.actions.to_string()}")


if __name__ == "__main__":
    main()
