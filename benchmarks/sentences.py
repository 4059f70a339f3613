"""Models trained on sentence files alone, beside PocketSphinx on the same sentences: accuracy, false accepts, latency.

    python -m benchmarks.sentences DATA_DIRECTORY WORK_DIRECTORY [CASE ...]

A case with the suffix -base or -seedN runs without PocketSphinx. A model that is already in WORK_DIRECTORY is not
trained again. Needs the `peers` extra, Flite, and Linux.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mlflow
import numpy as np
import pandas as pd

from benchmarks import flite, systems
from benchmarks.comparison import LabeledWavs, compare_systems
from benchmarks.sphinx import create_pocketsphinx_system
from benchmarks.workspace import (
    BENCHMARK_DIRECTORY,
    NO_SECOND_OPINION,
    PROJECT_DIRECTORY,
    create_parser,
    parse_case_name,
    run_entry_point,
    use_store,
)
from slu.augmentation.mixing import sample_excerpt
from slu.data.clips import Clip, Split, filter_commands, filter_split
from slu.data.sources import read_non_commands, read_sources
from slu.grammar.loading import BUILT_IN_COMMANDS, Grammar, read_grammar
from slu.runtime.audio.io import decode_head
from slu.runtime.audio.wav import encode_wav
from slu.runtime.hashing import create_rng
from slu.runtime.types import Decibels, Waveform
from slu.settings import CommonSettings
from slu.tracking import registry

SNRS = range(6, 25, 3)
ENERGY_FRAME_SAMPLES = 2048
TALK_CLIP_COUNT = 120


class Case(NamedTuple):
    """`build_conditions` takes the data directory and the grammar of `sentences`."""

    sentences: Path
    build_conditions: Callable[[Path, Grammar], dict[str, LabeledWavs]]


def load_clips(manifest: Path, split: Split = Split.TEST) -> list[Clip]:
    return filter_split(read_sources([manifest], CommonSettings().cache_dir, False).recordings, split)


def encode_clips(clips: list[Clip]) -> LabeledWavs:
    return [(encode_wav(clip.read()), clip.command) for clip in clips]


def load_talk_wavs(data_directory: Path) -> LabeledWavs:
    """Return about `TALK_CLIP_COUNT` evenly spaced clips from the test split of the `talk` corpus."""
    manifest = data_directory / "talk" / "manifest.csv"
    splits = pd.read_csv(manifest)["split"]
    clips = read_non_commands(manifest, CommonSettings().cache_dir)
    test_clips = [clip for clip, split in zip(clips, splits, strict=True) if split == "test"]
    return encode_clips(test_clips[:: len(test_clips) // TALK_CLIP_COUNT])


def mix_at_peak_snr(clip: Clip, noise: Waveform, snr: Decibels) -> bytes:
    """Return a WAV file mixed by Picovoice's rule: the loudest frames of the speech and the noise differ by `snr`."""

    def compute_peak_energy(waveform: Waveform) -> float:
        whole_frames = waveform[: len(waveform) // ENERGY_FRAME_SAMPLES * ENERGY_FRAME_SAMPLES]
        return float(np.square(whole_frames).reshape(-1, ENERGY_FRAME_SAMPLES).sum(1).max())

    speech = clip.read()
    excerpt = sample_excerpt(noise, len(speech), create_rng(clip.digest, snr))
    gain = np.sqrt(compute_peak_energy(speech) / compute_peak_energy(excerpt) / 10 ** (snr / 10))
    return encode_wav(speech + excerpt * np.float32(gain))


def build_order_conditions(data_directory: Path, _grammar: Grammar) -> dict[str, LabeledWavs]:
    clips = load_clips(data_directory / "coffee-orders" / "slots.csv")
    noise = decode_head(data_directory / "coffee-orders" / "kitchen-noise.flac", 3600)
    noisy = {f"{snr} dB": [(mix_at_peak_snr(clip, noise, snr), clip.command) for clip in clips] for snr in SNRS}
    return {"clean": encode_clips(clips), **noisy, "talk": load_talk_wavs(data_directory)}


def build_number_conditions(data_directory: Path, _grammar: Grammar) -> dict[str, LabeledWavs]:
    clips = load_clips(data_directory / "numbers" / "manifest.csv")
    return {
        "commands": encode_clips(filter_commands(clips)),
        "non-commands": encode_clips([clip for clip in clips if not clip.command]),
        "talk": load_talk_wavs(data_directory),
    }


def build_flite_conditions(negatives_file_name: str, data_directory: Path, grammar: Grammar) -> dict[str, LabeledWavs]:
    conditions = flite.build_conditions(grammar, BENCHMARK_DIRECTORY / negatives_file_name)
    return conditions | {"talk": load_talk_wavs(data_directory)}


CASES = {
    "orders": Case(Path("coffee-orders/sentences.yaml"), build_order_conditions),
    "numbers": Case(Path("numbers/sentences.yaml"), build_number_conditions),
    "household": Case(PROJECT_DIRECTORY / "examples" / "household.yaml", partial(build_flite_conditions, "traps.yaml")),
    "built-in": Case(BUILT_IN_COMMANDS, partial(build_flite_conditions, "built-in-traps.yaml")),
}


def evaluate_case(name: str, data_directory: Path) -> pd.DataFrame:
    """Train the model `name` unless it is staged, and return a row for each condition and system."""
    case_name, parameters = parse_case_name(name)
    case = CASES[case_name]
    sentences_file = data_directory / case.sentences
    if not registry.get_version_by_alias(name, registry.STAGING):
        usage = run_entry_point("train_film", {"data": sentences_file, "name": name, **NO_SECOND_OPINION, **parameters})
        print(f"{name}: trained in {usage}")
    grammar = read_grammar([sentences_file], "en", [])
    model_directory = mlflow.artifacts.download_artifacts(f"models:/{name}@staging")
    factories = {"ours": partial(systems.create_pyfunc_system, model_directory)}
    if not parameters:
        factories["PocketSphinx"] = partial(create_pocketsphinx_system, grammar.strict, use_lattice=False)
    rows = compare_systems(factories, case.build_conditions(data_directory, grammar))
    rows["right and answered"] = rows["right"] * rows["answered"] / 100
    rows["wrong among answered"] = (100 - rows["right"]).where(rows["answered"] > 0)
    groups = rows.groupby(["condition", "system"], sort=False)
    percentages = groups[["right", "answered", "right and answered", "wrong among answered"]].mean()
    return percentages.assign(clips=groups.size(), median_ms=groups["ms"].median()).round(1)


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    for name in arguments.cases:
        print(name, evaluate_case(name, arguments.data_directory).to_string(na_rep="-"), sep="\n", flush=True)


if __name__ == "__main__":
    main()
