"""The disk cache. An entry is a directory, named by a digest of its inputs, inside the directory of its section."""

import json
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from importlib import metadata
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from filelock import FileLock, ReadWriteLock, Timeout
from numpy.typing import NDArray

from slu.runtime.hashing import DIGEST_LENGTH, compute_digest

CHECKSUMS_FILE, KEYS_FILE, ARRAYS_FILE, INDEX_FILE = "checksums.txt", "keys.txt", "arrays.bin", "index.json"
ENTRY_NAME = re.compile(rf"([0-9a-f]{{{DIGEST_LENGTH}}}){{1,2}}(?P<partial>\.\w+\.partial)?")
EXPORT_LIBRARIES = ("torch", "torchaudio", "scipy", "onnx", "onnxruntime")


class CacheSection(Enum):
    """A directory name, a version, and the libraries whose versions affect the entries.

    Increment a section's version with any change of code that alters its entries for the same inputs.
    """

    RECORDINGS = "recordings", 1, ("av", "soxr")  # data.recordings, runtime.audio
    SPEECH = "speech", 1, ("piper-tts", "onnxruntime", "scipy")  # tts.worker
    FRONT_ENDS = "front-ends", 1, EXPORT_LIBRARIES  # models.front_end, whisper, logmel and export
    DECODERS = "decoders", 1, EXPORT_LIBRARIES  # models.whisper_decoder and export
    FEATURES = "features", 1, ("av", "numpy", "onnxruntime", "pyroomacoustics", "scipy")  # augmentation, its callers
    WORD_EMBEDDINGS = "word-sounds", 1, ("onnxruntime",)  # training.intent_names
    TRANSDUCERS = "transducers", 1, ()  # models.parakeet and onnx_builder, tracking.model_download
    ENCODER_OUTPUTS = "encoder-outputs", 1, ("onnxruntime",)  # evaluation.encoder_cache, runtime.decoding.transducer

    def __init__(self, directory_name: str, version: int, libraries: Sequence[str]) -> None:
        self.directory_name, self.version, self.libraries = directory_name, version, libraries

    def get_entry_path(self, cache_directory: Path, *inputs: object) -> Path:
        """Return the path of the entry for `inputs` under the current versions of the section and its libraries."""
        library_versions = [metadata.version(name) for name in self.libraries]
        return cache_directory / self.directory_name / compute_digest(self.version, library_versions, *inputs)


def get_or_build(entry: Path, build: Callable[[Path], None]) -> Path:
    """Return the directory `entry`, first calling `build` to fill it if it is missing or damaged.

    The directory appears atomically. Of several processes that request it, one builds and the others wait.
    """
    if _verify_entry(entry):
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if not _verify_entry(entry):
            for stale_directory in (entry, *entry.parent.glob(f"{entry.name}.*.partial")):
                shutil.rmtree(stale_directory, ignore_errors=True)
            # The name is unique, since a worker process of a killed run may still be writing.
            partial_directory = entry.with_suffix(f".{uuid4().hex}.partial")
            try:
                partial_directory.mkdir()
                build(partial_directory)
                (partial_directory / CHECKSUMS_FILE).write_bytes(_compute_checksums(partial_directory))
                partial_directory.rename(entry)
            except OSError as error:
                raise OSError(f"cannot add to the cache in {entry.parent} (see cache_dir): {error}") from error
            finally:
                shutil.rmtree(partial_directory, ignore_errors=True)
    return entry


def _verify_entry(entry: Path) -> bool:
    """Return whether `entry` exists and matches its checksums, and record the access for eviction."""
    try:
        is_intact = (entry / CHECKSUMS_FILE).read_bytes() == _compute_checksums(entry)
    except OSError:
        return False
    with suppress(OSError):
        (entry / CHECKSUMS_FILE).touch()
    return is_intact


def _compute_checksums(entry: Path) -> bytes:
    lines = []
    for path in sorted(path for path in entry.glob("[!.]*") if path.name != CHECKSUMS_FILE):
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        lines.append(f"{checksum:08x} {path.name}\n")
    return "".join(lines).encode()


@dataclass(frozen=True, slots=True)
class CachedArray:
    """An array in a cache entry. Calling it reads the array, so memory use does not grow with the data."""

    file: Path
    dtype: str
    offset: int
    shape: tuple[int, ...]

    def __call__(self) -> NDArray:
        count = int(np.prod(self.shape))
        return np.fromfile(self.file, self.dtype, count, offset=self.offset).reshape(self.shape)


CacheItem = tuple[CachedArray, Any]  # an array and its JSON metadata


def write_arrays(directory: Path, arrays: Iterable[tuple[NDArray, object]]) -> None:
    """Write arrays of any shapes, each with JSON-serializable metadata."""
    index = []
    with (directory / ARRAYS_FILE).open("wb") as file:
        for array, array_metadata in arrays:
            index.append((array.dtype.str, file.tell(), array.shape, array_metadata))
            file.write(array.tobytes())
    (directory / INDEX_FILE).write_text(json.dumps(index))


def read_arrays(directory: Path) -> list[CacheItem]:
    """Return lazy handles to the arrays that `write_arrays` wrote, in order."""
    file, index = directory / ARRAYS_FILE, json.loads((directory / INDEX_FILE).read_text())
    return [(CachedArray(file, dtype, offset, tuple(shape)), note) for dtype, offset, shape, note in index]


class ShardedArrayCache:
    """Arrays that are looked up by individual keys and stored many to an entry, or shard.

    `prefix` is the entry path for the inputs that all arrays share, and a key is a digest of one array's own inputs.
    """

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix

    def find_items(self, keys: Iterable[str]) -> dict[str, CacheItem]:
        """Return the items for those of `keys` that are in an undamaged shard."""
        missing_keys = set(keys)
        items: dict[str, CacheItem] = {}
        for shard in sorted(self._prefix.parent.glob(self._prefix.name + "?" * DIGEST_LENGTH)):
            with suppress(OSError, UnicodeDecodeError):
                if not missing_keys.isdisjoint((shard / KEYS_FILE).read_text().split()) and _verify_entry(shard):
                    items |= {key: item for key, item in _read_shard(shard).items() if key in missing_keys}
                    missing_keys -= items.keys()
        return items

    def add_shard(self, keys: Sequence[str], write: Callable[[Path], None]) -> dict[str, CacheItem]:
        """Store a shard. `write` must call `write_arrays` on the directory it is given, with one array for each key."""

        def build_shard(directory: Path) -> None:
            write(directory)
            (directory / KEYS_FILE).write_text("\n".join(keys))

        return _read_shard(get_or_build(self._prefix.with_name(self._prefix.name + compute_digest(keys)), build_shard))


def _read_shard(shard: Path) -> dict[str, CacheItem]:
    return dict(zip((shard / KEYS_FILE).read_text().split(), read_arrays(shard), strict=True))


@contextmanager
def open_cache(cache_directory: Path, max_gigabytes: float) -> Iterator[None]:
    """Hold a shared lock for one run. The last run to exit evicts entries down to `max_gigabytes`."""
    cache_directory.mkdir(parents=True, exist_ok=True)
    lock = ReadWriteLock(cache_directory / "runs.lock", is_singleton=False)
    try:
        with lock.read_lock():
            yield
    finally:
        with suppress(Timeout), lock.write_lock(blocking=False):
            _evict_least_recently_used(cache_directory, max_gigabytes * 1e9)
        lock.close()


def _evict_least_recently_used(cache_directory: Path, max_bytes: float) -> None:
    """Count and remove only the cache's own entries, since the directory may hold a user's files too."""
    entries = []
    for entry in (path for section in CacheSection for path in (cache_directory / section.directory_name).glob("*/")):
        match = ENTRY_NAME.fullmatch(entry.name)
        if match and match["partial"]:
            shutil.rmtree(entry, ignore_errors=True)
        elif match:
            stats = [file.stat() for file in entry.iterdir()]
            last_access = max((stat.st_mtime for stat in stats), default=0)
            entries.append((last_access, sum(stat.st_size for stat in stats), entry))
    total_bytes = 0
    for _, size, entry in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > max_bytes:
            shutil.rmtree(entry, ignore_errors=True)
            entry.with_suffix(".lock").unlink(missing_ok=True)
