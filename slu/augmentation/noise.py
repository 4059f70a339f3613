"""Background noise by environment, with separate recordings for training, the risk bound and testing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from slu.augmentation.generated_noise import NOISE_GENERATORS
from slu.data.clips import Split
from slu.data.csv_reader import read_table
from slu.data.manifests import group_recordings_by_subdirectory
from slu.runtime.audio.io import decode_head
from slu.runtime.audio.silence import remove_digital_silence, require_sound
from slu.runtime.errors import AudioError, raise_problems
from slu.runtime.hashing import compute_digest, create_rng
from slu.runtime.types import SAMPLE_RATE, Seconds, Waveform

QUIET = "quiet"
WHITE = "white"
GENERATED_WAVEFORMS_PER_CATEGORY = {Split.TRAIN: 6, Split.TUNE: 2, Split.VALID: 2, Split.TEST: 3}
MIN_WAVEFORM_SAMPLES = SAMPLE_RATE // 10
MAX_RECORDING_SECONDS: Seconds = 600.0
MAX_ENVIRONMENT_SECONDS: Seconds = 3600.0

TEST_FRACTION = 0.25
TUNE_FRACTION = 0.15  # of what remains after the test split
VALID_FRACTION_OF_TEST = 0.4  # if there are too few recordings for the valid split to have its own

Recording = Sequence[Waveform]  # the excerpts of one source recording
RecordingsByCategory = dict[tuple[str, str], list[Recording]]  # keyed by (environment, category)


@dataclass(frozen=True)
class NoiseBank:
    """Noise waveforms by split and environment.

    `single_recording_categories` are the categories that have only one recording, of which every split gets a segment.
    """

    waveforms: Mapping[Split, Mapping[str, Sequence[Waveform]]]
    fingerprint: str
    is_generated: bool
    single_recording_categories: tuple[str, ...] = ()

    @property
    def environments(self) -> list[str]:
        return sorted(self.waveforms[Split.TRAIN])

    def sample_waveform(self, split: Split, environment: str, rng: np.random.Generator) -> Waveform:
        """Return a random waveform of `environment` from `split`."""
        waveforms = self.waveforms[split][environment]
        return waveforms[int(rng.integers(len(waveforms)))]


def load_noise(directory: Path | None) -> NoiseBank:
    """Load ESC-50 or one subdirectory per environment from `directory`. If it is None, generate the noise."""
    if directory is None:
        return generate_noise_bank()
    problems: list[str] = []
    if not directory.is_dir():
        raise_problems(directory, ["noise must be a directory"])
    if metadata_paths := [*directory.glob("meta/esc50.csv"), *directory.glob("ESC-50*/meta/esc50.csv")]:
        categories = _read_esc50(metadata_paths[0], problems)
    else:
        categories = _read_environment_directories(directory, problems)
    raise_problems(directory, problems)

    waveforms: dict[Split, dict[str, list[Waveform]]] = {split: {} for split in Split}
    for (environment, _), recordings in categories.items():
        for split, split_waveforms in _split_recordings(recordings).items():
            waveforms[split].setdefault(environment, []).extend(split_waveforms)
    single_recording_categories = tuple(name for (_, name), recordings in categories.items() if len(recordings) == 1)
    content_digests = [
        (key, [compute_digest(waveform.tobytes()) for recording in recordings for waveform in recording])
        for key, recordings in categories.items()
    ]
    return NoiseBank(
        waveforms,
        compute_digest(content_digests),
        is_generated=False,
        single_recording_categories=single_recording_categories,
    )


@cache
def generate_noise_bank() -> NoiseBank:
    waveforms = {
        split: {
            environment: [
                generate_noise(create_rng(category, split, index)).astype(np.float32)
                for category, generate_noise in generators.items()
                for index in range(waveform_count)
            ]
            for environment, generators in NOISE_GENERATORS.items()
        }
        for split, waveform_count in GENERATED_WAVEFORMS_PER_CATEGORY.items()
    }
    return NoiseBank(waveforms, "generated", is_generated=True)


def read_noise_recordings(paths: Sequence[Path], problems: list[str]) -> list[Waveform]:
    """Return the beginning of each distinct recording in `paths`, up to `MAX_ENVIRONMENT_SECONDS` in total."""
    max_seconds = min(MAX_RECORDING_SECONDS, MAX_ENVIRONMENT_SECONDS / max(len(paths), 1))
    waveforms_by_digest = {
        compute_digest(waveform.tobytes()): waveform
        for path in paths
        if (waveform := _read_waveform(path, max_seconds, problems)) is not None
    }
    return list(waveforms_by_digest.values())


def _read_esc50(metadata_path: Path, problems: list[str]) -> RecordingsByCategory:
    """Read the ESC-50 categories that `NOISE_GENERATORS` names, grouping the clips by their source file."""
    audio_directory = metadata_path.parents[1] / "audio"
    environment_by_category = {
        category: environment for environment, generators in NOISE_GENERATORS.items() for category in generators
    }
    category_by_source: dict[str, str] = {}
    waveforms: dict[tuple[str, str], dict[str, list[Waveform]]] = {}
    for _, row in read_table(metadata_path, ("filename", "category", "src_file"), problems):
        category, source_file = row["category"], row["src_file"]
        # A source file that is listed under two categories is used for one only, or it could leak between splits.
        if category not in environment_by_category or category_by_source.setdefault(source_file, category) != category:
            continue
        waveform = _read_waveform(audio_directory / row["filename"], MAX_RECORDING_SECONDS, problems)
        if waveform is not None:
            key = (environment_by_category[category], category)
            waveforms.setdefault(key, {}).setdefault(source_file, []).append(waveform)
    missing_environments = set(NOISE_GENERATORS) - {environment for environment, _ in waveforms}
    problems += [
        f"no clip of the {environment} categories ({', '.join(NOISE_GENERATORS[environment])})"
        for environment in sorted(missing_environments)
    ]
    return {key: list(waveforms_by_source.values()) for key, waveforms_by_source in waveforms.items()}


def _read_environment_directories(root: Path, problems: list[str]) -> RecordingsByCategory:
    """Read each subdirectory of `root` as an environment with a single category of the same name."""
    categories: RecordingsByCategory = {}
    for name, paths in group_recordings_by_subdirectory(root, "environment", problems).items():
        if name in (QUIET, WHITE):
            problems.append(f"the environment name {name!r} is reserved; rename that directory")
        categories[name, name] = [[waveform] for waveform in read_noise_recordings(paths, problems)]
    return categories


def _read_waveform(path: Path, max_seconds: Seconds, problems: list[str]) -> Waveform | None:
    """Return the first `max_seconds` of `path` without digital silence or DC offset, or None if it is unusable."""
    try:
        samples = remove_digital_silence(require_sound(decode_head(path, max_seconds)))
    except (AudioError, OSError) as error:
        problems.append(f"{path}: {error}")
        return None
    return np.resize(samples - samples.mean(), max(len(samples), MIN_WAVEFORM_SAMPLES))


def _split_recordings(recordings: Sequence[Recording]) -> dict[Split, list[Waveform]]:
    """Give each split whole recordings if there are enough, and otherwise time segments.

    The valid split shares a recording with the train split only if there is no other recording.
    """
    train = sorted(recordings, key=lambda recording: compute_digest(recording[0].tobytes()))
    test = _pop_recordings(train, TEST_FRACTION) if len(train) > 1 else _pop_segment(train, TEST_FRACTION)
    if len(train) > 3:
        tune = valid = _pop_recordings(train, TUNE_FRACTION)
    elif len(recordings) == 1:
        tune = valid = _pop_segment(train, TUNE_FRACTION)
    else:
        tune, valid = _pop_segment(train, TUNE_FRACTION), _pop_segment(test, VALID_FRACTION_OF_TEST)
    recordings_by_split = {Split.TRAIN: train, Split.TUNE: tune, Split.VALID: valid, Split.TEST: test}
    return {
        split: [waveform for recording in split_recordings for waveform in recording]
        for split, split_recordings in recordings_by_split.items()
    }


def _pop_recordings(recordings: list[Recording], fraction: float) -> list[Recording]:
    """Remove and return the last `fraction` of `recordings`, and at least one."""
    return [recordings.pop() for _ in range(max(1, round(len(recordings) * fraction)))]


def _pop_segment(recordings: list[Recording], fraction: float) -> list[Recording]:
    """Remove and return the last `fraction` of the samples of the last recording."""
    samples = np.concatenate(recordings[-1])
    cut_index = int(len(samples) * (1 - fraction))
    recordings[-1] = [samples[:cut_index]]
    return [[samples[cut_index:]]]
