"""Updating the absolute paths in a SQLite store, which become stale when its directory is moved or copied.

A store's root is the directory that contains `mlruns`.
"""

import json
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

from mlflow.utils.file_utils import local_file_uri_to_path

ARTIFACT_ROOT_NAME = "mlruns"
PATHS_FILE = "paths.json"
TABLES_WITH_ARTIFACTS = ("runs", "logged_models")
LOCATION_COLUMNS = {
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "experiments": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


class _LocationCell(NamedTuple):
    table: str
    column: str
    row_id: int
    location: str  # a path or a URI


def find_stale_roots(database: Path) -> list[Path]:
    """Return the roots that `database` refers to, and that are missing or have been copied to its own directory."""
    current_root = database.resolve().parent
    stale_roots = set()
    with closing(sqlite3.connect(database)) as connection:
        for cell in _read_location_cells(connection, ("experiments", *TABLES_WITH_ARTIFACTS)):
            root, relative_path = _split_location(cell.location)
            if root is None or root == current_root or root in stale_roots:
                continue
            if not root.exists() or (
                cell.table in TABLES_WITH_ARTIFACTS and _is_copy(current_root / relative_path, root / relative_path)
            ):
                stale_roots.add(root)
    return sorted(stale_roots)


def relocate_store(database: Path, stale_roots: list[Path]) -> Path:
    """Point `database` at its own directory, and return the path of its backup. `stale_roots` are not modified."""
    current_root = database.resolve().parent
    backup = Path(mkstemp(".backup", f"{database.name}.", current_root)[1])
    with closing(sqlite3.connect(database)) as connection, connection:
        with closing(sqlite3.connect(backup)) as backup_connection:
            connection.backup(backup_connection)
        for cell in _read_location_cells(connection, LOCATION_COLUMNS):
            root, relative_path = _split_location(cell.location)
            if root not in stale_roots:
                continue
            new_path = current_root / relative_path
            if cell.table in TABLES_WITH_ARTIFACTS:
                _copy_missing_files(root / relative_path, new_path)
                _relocate_input_paths(new_path / PATHS_FILE, root, current_root)
            location = new_path.as_uri() if cell.location.startswith("file:") else _format_location(new_path)
            connection.execute(f"UPDATE {cell.table} SET {cell.column} = ? WHERE rowid = ?", (location, cell.row_id))
    return backup


def _is_copy(new_path: Path, old_path: Path) -> bool:
    return new_path.exists() and not (old_path.exists() and old_path.samefile(new_path))


def _read_location_cells(connection: sqlite3.Connection, tables: Iterable[str]) -> list[_LocationCell]:
    existing_tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    return [
        _LocationCell(table, column, row_id, location)
        for table in existing_tables.intersection(tables)
        for column in LOCATION_COLUMNS[table]
        for row_id, location in connection.execute(f"SELECT rowid, {column} FROM {table}")
        if location
    ]


def _split_location(location: str) -> tuple[Path | None, Path]:
    """Return the root and the path relative to it. The root is None unless `location` is local and inside one."""
    parts = Path(local_file_uri_to_path(location)).parts if location.startswith(("/", "file:")) else ()
    if ARTIFACT_ROOT_NAME not in parts:
        return None, Path()
    last_index = len(parts) - 1 - parts[::-1].index(ARTIFACT_ROOT_NAME)
    return Path(*parts[:last_index]), Path(*parts[last_index:])


def _format_location(path: Path) -> str:
    """Return a URI for a `path` with `%`, `#` or `?`, since MLflow parses a plain path as a URI too."""
    return path.as_uri() if set("%#?") & set(str(path)) else str(path)


def _copy_missing_files(old_directory: Path, new_directory: Path) -> None:
    """Copy the files that other programs wrote to `old_directory` after the store was moved."""
    for source in (path for path in old_directory.rglob("*") if path.is_file()):
        target = new_directory / source.relative_to(old_directory)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            partial_file = target.with_name(f"{target.name}.partial")
            shutil.copyfile(source, partial_file)
            partial_file.rename(target)


def _relocate_input_paths(paths_file: Path, old_root: Path, new_root: Path) -> None:
    """Update each path in a run's `paths_file` whose data moved with the store."""

    def relocate_value(value: object) -> object:
        if isinstance(value, list):
            return list(map(relocate_value, value))
        if not isinstance(value, str) or not Path(value).is_relative_to(old_root):
            return value
        new_path = new_root / Path(value).relative_to(old_root)
        return str(new_path) if new_path.exists() else value

    if paths_file.exists():
        paths = {name: relocate_value(value) for name, value in json.loads(paths_file.read_bytes()).items()}
        partial_file = paths_file.with_suffix(".partial")
        partial_file.write_text(json.dumps(paths, indent=2))
        partial_file.replace(paths_file)
