import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from slu.runtime.hashing import compute_digest
from slu.storage.cache import CacheSection, get_or_build, open_cache, read_arrays, write_arrays
from tests.helpers import PROJECT_ROOT, run_process, write_file


def write_sample_arrays(directory):
    write_arrays(directory, [(np.arange(6, dtype=np.float16).reshape(2, 3), [1]), (np.ones(4, np.float32), [2])])


def test_arrays_round_trip_with_metadata(tmp_path):
    (first, metadata), (second, _) = read_arrays(get_or_build(tmp_path / "entry", write_sample_arrays))
    assert (first().tolist(), metadata, second().tolist()) == ([[0, 1, 2], [3, 4, 5]], [1], [1, 1, 1, 1])


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_failed_build_leaves_no_directory(tmp_path, error):
    def build_entry(directory):
        write_sample_arrays(directory)
        raise error

    with pytest.raises(type(error), match="cannot add to the cache .* No space" if error.args else None):
        get_or_build(tmp_path / "entry", build_entry)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []


def test_killed_build_is_rebuilt(tmp_path):
    script = (
        "import os, sys, pathlib; from slu.storage.cache import get_or_build; "
        "get_or_build(pathlib.Path(sys.argv[1]), lambda path: ((path / 'half').touch(), os.kill(os.getpid(), 9)))"
    )
    assert run_process(sys.executable, "-c", script, tmp_path / "entry", cwd=PROJECT_ROOT).returncode == -9
    assert sorted(path.name for path in get_or_build(tmp_path / "entry", write_sample_arrays).iterdir()) == [
        "arrays.bin",
        "checksums.txt",
        "index.json",
    ]
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["entry"]


def test_concurrent_requests_build_entry_once(tmp_path):
    build_directories = []

    def build_entry(directory):
        build_directories.append(directory)
        time.sleep(0.2)
        write_sample_arrays(directory)

    with ThreadPoolExecutor(4) as pool:
        array_counts = list(
            pool.map(lambda _: len(read_arrays(get_or_build(tmp_path / "entry", build_entry))), range(4))
        )
    assert (len(build_directories), array_counts) == (1, [2] * 4)


@pytest.mark.parametrize("file_name", ["arrays.bin", "index.json", "checksums.txt"])
@pytest.mark.parametrize("corrupt_bytes", [None, lambda data: data[:5], lambda data: data[:3] + b"?" + data[4:]])
def test_corrupted_entry_is_rebuilt(tmp_path, file_name, corrupt_bytes):
    path = get_or_build(tmp_path / "entry", write_sample_arrays) / file_name
    original_bytes = path.read_bytes()
    if corrupt_bytes:
        path.write_bytes(corrupt_bytes(original_bytes))
    else:
        path.unlink()
    assert (get_or_build(tmp_path / "entry", write_sample_arrays) / file_name).read_bytes() == original_bytes


@pytest.mark.parametrize("section", CacheSection)
def test_entry_path_depends_on_inputs_section_version_and_library_versions(monkeypatch, tmp_path, section):
    paths = {section.get_entry_path(tmp_path, "a"), section.get_entry_path(tmp_path, "b")}
    monkeypatch.setattr(section, "version", section.version + 1)
    paths.add(section.get_entry_path(tmp_path, "a"))
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    paths.add(section.get_entry_path(tmp_path, "a"))
    assert len(paths) == (4 if section.libraries else 3)


def test_last_run_to_exit_evicts_least_recently_used_entries(tmp_path):
    user_file = write_file(tmp_path / "speech" / "my recordings" / "1.wav", bytes(5000))
    reused_entry, unused_entry, new_entry = (tmp_path / "speech" / compute_digest(index) for index in range(3))
    with open_cache(tmp_path, 2500e-9):
        with open_cache(tmp_path, 0):
            for entry in (reused_entry, unused_entry, new_entry, reused_entry):
                get_or_build(entry, lambda directory: write_file(directory / "file", bytes(1000)))
                time.sleep(0.02)
        assert unused_entry.exists()
    assert [path.exists() for path in (reused_entry, unused_entry, new_entry, user_file)] == [True, False, True, True]
