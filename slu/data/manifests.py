"""The supported dataset layouts: a CSV manifest, a log, a directory per intent, and Fluent Speech Commands (FSC)."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from slu.data.clips import Split
from slu.data.csv_reader import read_table
from slu.data.logs import is_log_manifest, select_log_rows
from slu.grammar.text import normalize_intent, normalize_name
from slu.runtime.audio.files import AUDIO_SUFFIXES, find_audio_files, list_visible_entries
from slu.runtime.csv_table import SLOT_COLUMN, Record
from slu.runtime.errors import UserError
from slu.runtime.grammar.command import OUT_OF_SCOPE, Slots
from slu.serving.console import print_status
from slu.serving.log.manifest import MANIFEST_FILE
from slu.serving.log.store import is_log_directory

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], Split.TRAIN),
    **dict.fromkeys(["valid", "val", "validation", "dev"], Split.VALID),
    **dict.fromkeys(["test", "testing"], Split.TEST),
}
FSC_ROOT = "fluent_speech_commands_dataset"
FSC_SLOTS = ("action", "object", "location")
KNOWN_COLUMNS = ("path", "intent", "speaker", "split", "text", "")
SURROGATE_ESCAPE = re.compile("[\udc80-\udcff]")  # how Python represents a file name's non-UTF-8 bytes


@dataclass(frozen=True)
class ManifestEntry:
    """One recording as the user listed it. `location` identifies its row or directory in error messages."""

    path: Path
    location: str
    intent: str
    speaker: str = ""
    split: Split | None = None
    text: str = ""
    slots: Slots = ()
    unused_columns: tuple[str, ...] = ()
    is_model_labeled: bool = False


def list_recordings(
    source: Path, problems: list[str], notes: list[str] | None = None, include_model_labels: bool = False
) -> list[ManifestEntry]:
    """Detect the layout of `source` and return its labeled recordings. Report invalid rows in `problems`.

    Of a log, return the rows that a person reviewed, and with `include_model_labels` also the model's own answers.
    The count of the other rows is printed, and added to `notes`.
    """
    if source.is_file():
        return _read_manifest(source, problems, notes, include_model_labels)
    for root in (source, source / FSC_ROOT):
        if (root / "data" / "train_data.csv").exists():
            return _read_fluent_speech_commands(root, problems)
    if (source / MANIFEST_FILE).exists() or is_log_directory(source):
        return _read_manifest(source / MANIFEST_FILE, problems, notes, include_model_labels)

    directories = [path for path in list_visible_entries(source) if path.is_dir()]
    parent_directories = [path for path in directories if _has_only_subdirectories(path)]
    if split_directories := [path for path in parent_directories if _parse_split(path.name)]:
        problems += [
            f"{path} is next to split directories, but is not a train, valid or test directory of intent directories"
            for path in directories
            if path not in split_directories
        ]
        return [
            entry
            for path in split_directories
            for entry in _read_intent_directories(path, _parse_split(path.name), problems)
        ]
    if len(directories) == 1 and parent_directories and not _has_recordings(source):
        # A wrapper directory, as extracted from an archive.
        return list_recordings(directories[0], problems, notes, include_model_labels)
    return _read_intent_directories(source, None, problems)


def list_non_commands(source: Path, problems: list[str]) -> list[ManifestEntry]:
    """Return every recording in a directory, or in a manifest's `path` column, labeled as out of scope.

    Of a log, return only the recordings that a person marked as not a command.
    """
    if source.is_dir():
        paths = list(find_audio_files(source))
        log_directories = _find_log_directories(paths)
        entries = [
            ManifestEntry(path, str(source), OUT_OF_SCOPE)
            for path in paths
            if path.absolute().parent not in log_directories
        ]
        for directory in log_directories.values():
            entries += list_non_commands(directory / MANIFEST_FILE, problems)
        return entries
    records = list(read_table(source, ("path",), problems))
    if is_log_manifest(records):
        entries = _read_log(source, records, problems, None, False)
        return [entry for entry in entries if normalize_intent(entry.intent) == OUT_OF_SCOPE]
    return [
        ManifestEntry(_resolve_audio_path(source.parent, row["path"]), location, OUT_OF_SCOPE)
        for location, row in records
    ]


def group_recordings_by_subdirectory(root: Path, label_type: str, problems: list[str]) -> dict[str, list[Path]]:
    """Return the audio files under each subdirectory of `root`, by its normalized name.

    `label_type` is what the names denote, "intent" or "environment", for the messages in `problems`.
    """
    paths_by_name: dict[str, list[Path]] = {}
    for directory in filter(Path.is_dir, list_visible_entries(root)):
        paths_by_name.setdefault(normalize_name(directory.name), []).extend(find_audio_files(directory))
    if not paths_by_name:
        raise UserError(f"{root} has no subdirectories: it needs one directory of recordings per {label_type}")
    problems += [
        f"the directory name {name!a} is not UTF-8; rename it"
        for name in paths_by_name
        if SURROGATE_ESCAPE.search(name)
    ]
    problems += [f"the {label_type} {name!r} has no recordings" for name, paths in paths_by_name.items() if not paths]
    problems += [
        f"{directory} is a log, and not a directory of one {label_type}; name it on its own"
        for paths in paths_by_name.values()
        for directory in _find_log_directories(paths).values()
    ]
    problems += [
        f"{path} is not in an {label_type} directory" for path in find_audio_files(root) if path.parent == root
    ]
    return paths_by_name


def _find_log_directories(audio_paths: Sequence[Path]) -> dict[Path, Path]:
    """Return each log that has any of `audio_paths`, by the absolute path of its audio directory."""
    audio_directories = dict.fromkeys(path.absolute().parent for path in audio_paths)
    return {directory: directory.parent for directory in audio_directories if is_log_directory(directory.parent)}


def _has_recordings(directory: Path) -> bool:
    return any(path.suffix.lower() in AUDIO_SUFFIXES for path in list_visible_entries(directory))


def _has_only_subdirectories(directory: Path) -> bool:
    """Return whether `directory` has subdirectories and no audio files of its own."""
    return any(map(Path.is_dir, list_visible_entries(directory))) and not _has_recordings(directory)


def _parse_split(name: str) -> Split | None:
    return SPLIT_NAMES.get(name.casefold())


def _resolve_audio_path(root: Path, path_cell: str) -> Path:
    """Return `path_cell` under `root`, in whichever Unicode normalization form exists on disk.

    macOS stores accented names decomposed (NFD), and most editors write them composed (NFC).
    """
    name = path_cell.replace("\\", "/")
    literal_path = root / name
    if name.isascii():
        return literal_path
    candidates = [literal_path, *(root / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    return next(filter(Path.exists, candidates), literal_path)


def _read_manifest(
    path: Path, problems: list[str], notes: list[str] | None, include_model_labels: bool
) -> list[ManifestEntry]:
    rows = list(read_table(path, ("path", "intent"), problems))
    if is_log_manifest(rows):
        return _read_log(path, rows, problems, notes, include_model_labels)
    has_splits = any(row.get("split") for _, row in rows)
    entries = []
    for location, row in rows:
        split = _parse_split(row.get("split", ""))
        if not row["path"]:
            problems.append(f"{location}: the path is empty")
        elif not row["intent"]:
            problems.append(f"{location}: the intent is empty (write {OUT_OF_SCOPE} for a clip to reject)")
        elif has_splits and split is None and (row["split"] or normalize_intent(row["intent"]) != OUT_OF_SCOPE):
            problems.append(f"{location}: the split is {row['split']!r}; use train, valid or test")
        else:
            audio_path = _resolve_audio_path(path.parent, row["path"])
            intent, speaker, text = (normalize_name(row.get(column, "")) for column in ("intent", "speaker", "text"))
            slots = _parse_slots(row)
            unused_columns = tuple(
                name for name in row if name not in KNOWN_COLUMNS and not SLOT_COLUMN.fullmatch(name)
            )
            entries.append(ManifestEntry(audio_path, location, intent, speaker, split, text, slots, unused_columns))
    return entries


def _read_log(
    path: Path, records: Sequence[Record], problems: list[str], notes: list[str] | None, include_model_labels: bool
) -> list[ManifestEntry]:
    log_notes: list[str] = []
    entries = [
        ManifestEntry(
            _resolve_audio_path(path.parent, row.path),
            location,
            normalize_name(row.intent),
            normalize_name(row.speaker),
            text=normalize_name(row.text),
            slots=slots,
            unused_columns=tuple(row.other_cells),
            is_model_labeled=not row.is_reviewed,
        )
        for location, row, slots in select_log_rows(path, records, include_model_labels, problems, log_notes)
    ]
    for note in log_notes:
        print_status(note)
    if notes is not None:
        notes += log_notes
    return entries


def _parse_slots(row: dict[str, str]) -> Slots:
    """Return the name and value of each non-empty `slot.NAME` cell of `row`."""
    return tuple(
        (normalize_name(match[1]), normalize_name(value))
        for column, value in row.items()
        if value and (match := SLOT_COLUMN.fullmatch(column))
    )


def _read_fluent_speech_commands(root: Path, problems: list[str]) -> list[ManifestEntry]:
    columns = ("path", "speaker", "transcription", *FSC_SLOTS)
    entries = []
    for split in (Split.TRAIN, Split.VALID, Split.TEST):
        for location, row in read_table(root / "data" / f"{split}_data.csv", columns, problems):
            intent = "/".join(row[slot] for slot in FSC_SLOTS)
            audio_path = _resolve_audio_path(root, row["path"])
            entries.append(ManifestEntry(audio_path, location, intent, row["speaker"], split, row["transcription"]))
    return entries


def _read_intent_directories(root: Path, split: Split | None, problems: list[str]) -> list[ManifestEntry]:
    """List one subdirectory of `root` per intent. If `split` is None, each may have split subdirectories."""
    entries = []
    for intent, paths in group_recordings_by_subdirectory(root, "intent", problems).items():
        for path in paths:
            is_nested = path.parents[1] != root
            nested_split = _parse_split(path.parent.name) if is_nested else None
            entries.append(ManifestEntry(path, f"directory {intent}", intent, split=split or nested_split))
    return entries
