"""Finding recordings on disk, and reading their bytes."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .decode import MAX_BYTES, AudioError

STANDARD_INPUT = "-"
# The last four cannot be decoded. They are listed so that they get a message, and are not passed over.
SUFFIXES = frozenset(
    ".wav .flac .mp3 .ogg .oga .opus .m4a .mp4 .mov .3gp .aac .webm .weba .mka .aiff .aif .caf .amr .wma .au".split()
)


def read_bytes(source: Path | BinaryIO) -> bytes:
    """A clip's bytes, or just enough of them for `decode` to see that there are too many."""
    try:
        with source.open("rb") if isinstance(source, Path) else source as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise AudioError("unreadable", f"the file cannot be opened ({error.strerror})") from error
    except ValueError as error:
        raise AudioError("unreadable", "the path has a character that no file's name can have") from error


def audio_files(folder: Path) -> Iterator[Path]:
    """The recordings below a folder, in a fixed order, leaving out hidden and system files."""
    for path in visible_entries(folder):
        if path.is_dir():
            yield from audio_files(path)
        elif path.suffix.lower() in SUFFIXES:
            yield path


def visible_entries(folder: Path) -> Iterator[Path]:
    names = sorted(path.name for path in folder.iterdir())
    return (folder / name for name in names if not name.startswith(".") and name != "__MACOSX")
