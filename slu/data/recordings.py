"""Decoding of listed recordings into the cache, so that each is decoded once."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from slu.data.clips import Clip, ClipKind
from slu.data.manifests import ManifestEntry
from slu.grammar.text import normalize_intent
from slu.runtime.audio.files import read_audio_bytes
from slu.runtime.audio.io import decode_audio
from slu.runtime.audio.silence import require_sound
from slu.runtime.errors import AudioError
from slu.runtime.grammar.command import OUT_OF_SCOPE, Command
from slu.runtime.hashing import compute_digest
from slu.runtime.parallel import parallel_map
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.storage.cache import CacheSection, get_or_build, read_arrays, write_arrays

CLIPS_PER_CACHE_ENTRY = 500


def load_recordings(entries: Sequence[ManifestEntry], cache_directory: Path, problems: list[str]) -> list[Clip]:
    """Return a clip for each usable entry. Report the others in `problems`, each with its location and cause."""
    clips: list[Clip] = []
    with tqdm(total=len(entries), desc="Reading recordings", unit="clip") as progress_bar:
        for start in range(0, len(entries), CLIPS_PER_CACHE_ENTRY):
            batch = entries[start : start + CLIPS_PER_CACHE_ENTRY]
            clips += _load_batch(batch, cache_directory, problems)
            progress_bar.update(len(batch))
    return clips


def _load_batch(entries: Sequence[ManifestEntry], cache_directory: Path, problems: list[str]) -> Iterator[Clip]:
    readable_entries, digests = [], []
    for entry in entries:
        try:
            digests.append(compute_digest(read_audio_bytes(entry.path)))
        except AudioError as error:
            problems.append(f"{entry.location}: {entry.path}: {error}")
        else:
            readable_entries.append(entry)

    cache_entry = CacheSection.RECORDINGS.get_entry_path(cache_directory, digests)
    decoded_arrays = parallel_map(_decode_recording, (entry.path for entry in readable_entries))
    get_or_build(cache_entry, partial(write_arrays, arrays=decoded_arrays))

    for entry, digest, cache_item in zip(readable_entries, digests, read_arrays(cache_entry), strict=True):
        array, (error_reason, error_message) = cache_item
        is_out_of_scope = normalize_intent(entry.intent) == OUT_OF_SCOPE
        is_silent = error_reason == "no_speech"
        if error_reason and not (is_out_of_scope and is_silent):  # Silence is a valid non-command.
            problems.append(f"{entry.location}: {entry.path}: {error_message}")
            continue
        yield Clip(
            name=str(entry.path).encode(errors="replace").decode(),
            digest=digest,
            seconds=array.shape[0] / SAMPLE_RATE,
            read=array,
            kind=ClipKind.SILENCE if is_silent else ClipKind.OUT_OF_SCOPE if is_out_of_scope else ClipKind.COMMAND,
            command=None if is_out_of_scope else Command(entry.intent, entry.slots),
            speaker=entry.speaker or None,
            split=entry.split,
            text=entry.text,
            transcript="" if is_silent else entry.text or None,
            is_model_labeled=entry.is_model_labeled,
        )


def _decode_recording(path: Path) -> tuple[Waveform, tuple[str, str]]:
    """Return the waveform with two empty strings, or on failure 1 s of zeros with the error's reason and message."""
    try:
        return require_sound(decode_audio(read_audio_bytes(path))), ("", "")
    except AudioError as error:
        return np.zeros(SAMPLE_RATE, np.float32), (error.reason, str(error))
