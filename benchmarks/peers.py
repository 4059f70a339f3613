"""Our models beside PocketSphinx and whisper-tiny, on the same WAV files, each in a process pinned to one core.

    python -m benchmarks.peers DATA_DIRECTORY WORK_DIRECTORY [MODEL_URI ...] [--clips N]

It uses the models that `benchmarks.accuracy` registered in WORK_DIRECTORY. Needs the `peers` extra, and Linux.
"""

from functools import partial

import mlflow
import numpy as np
import pandas as pd

from benchmarks import systems
from benchmarks.comparison import compare_systems
from benchmarks.sphinx import create_pocketsphinx_system
from benchmarks.workspace import create_parser, use_store
from slu.augmentation.noise import load_noise
from slu.augmentation.trials import Trial
from slu.data.clips import Split, filter_split
from slu.data.sources import read_non_commands, read_sources
from slu.grammar.loading import build_grammar
from slu.runtime.audio.wav import encode_wav
from slu.settings import CommonSettings

DEFAULT_MODEL_URIS = [f"models:/{name}@staging" for name in ("en", "en-logmel", "en-text")]


def summarize_results(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each system, from the `rows` of `compare_systems`."""
    clean, noisy, non_commands = (
        rows[rows["condition"] == condition].groupby("system", sort=False) for condition in ("clean", "noisy", "others")
    )
    columns = {
        "median ms": clean["ms"].median(),
        "p99 ms": clean["ms"].quantile(0.99),
        "batch clips/s": 1000 / noisy["ms"].mean(),
        "clean %": clean["right"].mean(),
        "answered %": clean["answered"].mean(),
        "wrong %": 100 - rows.query("condition == 'clean' and answered > 0").groupby("system")["right"].mean(),
        "0 dB %": noisy["right"].mean(),
        "false accepts %": non_commands["answered"].mean(),
        "memory MB": clean["megabytes"].max(),
    }
    return pd.DataFrame(columns).loc[rows["system"].unique()]


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("model_uris", nargs="*", default=DEFAULT_MODEL_URIS)
    parser.add_argument("--clips", type=int, default=200, help="clips in each condition")
    arguments = parser.parse_args()
    corpus_directory, cache_directory = arguments.data_directory / "commands-en", CommonSettings().cache_dir
    use_store(arguments.work_directory)

    sources = read_sources([corpus_directory / "manifest.csv"], cache_directory, False)
    noise = load_noise(arguments.data_directory / "esc50")
    test_clips, environments = filter_split(sources.recordings, Split.TEST), noise.environments
    trials_by_condition = {
        "clean": [Trial(clip) for clip in test_clips],
        "noisy": [Trial(clip, environments[index % len(environments)], 0.0) for index, clip in enumerate(test_clips)],
        "others": [Trial(clip) for clip in read_non_commands(corpus_directory / "out-of-scope.csv", cache_directory)],
    }
    conditions = {}
    for condition, trials in trials_by_condition.items():
        indices = np.random.default_rng(0).permutation(len(trials))[: arguments.clips]
        sampled_trials = [trials[index] for index in indices]
        conditions[condition] = [(encode_wav(trial.render(noise)), trial.clip.command) for trial in sampled_trials]

    factories: dict[str, systems.SystemFactory] = {}
    for uri in arguments.model_uris:
        model_directory = mlflow.artifacts.download_artifacts(uri)
        factories[f"{uri}, pyfunc"] = partial(systems.create_pyfunc_system, model_directory)
        factories[f"{uri}, Predictor"] = partial(systems.create_predictor_system, model_directory)
    automaton = build_grammar({intent: [intent] for intent in sources.intents}, "en").strict
    whisper_directory = arguments.work_directory / "whisper-tiny-int8"
    systems.convert_whisper(whisper_directory)
    factories["PocketSphinx, grammar"] = partial(create_pocketsphinx_system, automaton, use_lattice=False)
    factories["PocketSphinx, grammar and lattice"] = partial(create_pocketsphinx_system, automaton, use_lattice=True)
    factories["whisper-tiny, CTranslate2 int8"] = partial(
        systems.create_whisper_system, sources.intents, str(whisper_directory)
    )
    rows = compare_systems(factories, conditions, batched_conditions={"noisy"})
    print(summarize_results(rows).round(1).to_string())


if __name__ == "__main__":
    main()
