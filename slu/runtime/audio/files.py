"""Finding recordings on disk, and reading their bytes."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import AudioError
from .io import MAX_BYTES

STANDARD_INPUT = "-"
# The last four cannot be decoded. They are listed so that such files get an error and are not skipped.
AUDIO_SUFFIXES = frozenset(
    ".wav .flac .mp3 .ogg .oga .opus .m4a .mp4 .mov .3gp .aac .webm .weba .mka .aiff .aif .caf .amr .wma .au".split()
)


def read_audio_bytes(source: Path | BinaryIO) -> bytes:
    """Read at most `MAX_BYTES` + 1 bytes, which is enough for `decode_audio` to reject a larger file."""
    try:
        with source.open("rb") if isinstance(source, Path) else source as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise AudioError("unreadable", f"the file cannot be opened ({error.strerror})") from error
    except ValueError as error:
        raise AudioError("unreadable", "the path has a character that no file's name can have") from error


def find_audio_files(directory: Path) -> Iterator[Path]:
    """Yield the recordings below `directory` in sorted order, without hidden and system files."""
    for path in list_visible_entries(directory):
        if path.is_dir():
            yield from find_audio_files(path)
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            yield path


def list_visible_entries(directory: Path) -> Iterator[Path]:
    names = sorted(path.name for path in directory.iterdir())
    return (directory / name for name in names if not name.startswith(".") and name != "__MACOSX")
