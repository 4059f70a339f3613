"""The last names of a home, on disk, for a service that starts while Home Assistant is down."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile

from ...runtime.hashing import compute_digest
from ...runtime.schema import parse_value
from .home import Home


def get_home_path(uri: str) -> Path:
    state_directory = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state_directory, "slu", f"home-{compute_digest(uri)}.json")


def load_home(path: Path) -> Home | None:
    """Return None if `path` is missing or damaged, since the next connection replaces it."""
    try:
        home: Home = parse_value(Home, json.loads(path.read_bytes()), "home")
    except (OSError, ValueError):
        return None
    return home


def save_home(home: Home, path: Path) -> None:
    """Replace `path` atomically, with a file that only its owner can read."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        try:
            file.write(json.dumps(asdict(home)).encode())
            file.flush()
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
