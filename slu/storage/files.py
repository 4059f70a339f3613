"""Files that are given either by their content or by their path, as a stored model's are."""

import shutil
from pathlib import Path


def get_file_size(file: bytes | Path) -> int:
    return len(file) if isinstance(file, bytes) else file.stat().st_size


def copy_file(file: bytes | Path, target: Path) -> None:
    """Create `target` atomically."""
    partial_file = target.with_name(f"{target.name}.partial")
    if isinstance(file, bytes):
        partial_file.write_bytes(file)
    else:
        shutil.copyfile(file, partial_file)
    partial_file.replace(target)
