"""Caching a transducer's encoder outputs on disk. They do not depend on the grammar, so they outlast an edit."""

from pathlib import Path

from slu.runtime.hashing import compute_digest
from slu.runtime.recognizers.protocol import Encoder
from slu.runtime.types import Floats, Waveform
from slu.storage.cache import CacheSection, get_or_build, read_arrays, write_arrays


def add_encoder_cache(cache_directory: Path, encode: Encoder, encoder_checksum: str) -> Encoder:
    """Return `encode` with a cache entry for each waveform. With `cache_directory` bound, it is an `EncoderWrapper`."""
    prefix = CacheSection.ENCODER_OUTPUTS.get_entry_path(cache_directory, encoder_checksum)

    def encode_with_cache(waveform: Waveform) -> Floats:
        entry = prefix.with_name(prefix.name + compute_digest(waveform.tobytes()))
        get_or_build(entry, lambda directory: write_arrays(directory, [(encode(waveform), None)]))
        ((read_frames, _),) = read_arrays(entry)
        return read_frames()

    return encode_with_cache
