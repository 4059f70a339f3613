"""A SQLite store whose directory is moved or copied."""

import shutil
import sqlite3
import sys
from contextlib import closing

from tests.helpers import run_entry_point, run_process


def get_mtimes(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def test_moved_store_without_artifacts_is_detected(tmp_path):
    (old_root := tmp_path / "old").mkdir()
    assert "no model is staged" in run_process("slu", "promote", cwd=old_root).stderr
    assert "slu repair-store" in run_process("slu", "promote", cwd=old_root.rename(tmp_path / "new")).stderr


def test_moved_or_copied_store_is_detected_and_repaired(classifier_workspace, cache_directory, tmp_path):
    old_root, new_root = tmp_path / "old root", tmp_path / "new 100% é"
    shutil.copytree(classifier_workspace / "train", old_root / "train")
    shutil.copy(classifier_workspace / "train.csv", old_root)
    options = ["--data", "train.csv", "--features", "logmel", "--max-clips", "40", "--epochs", "1"]
    assert run_process("slu", "train-selective", *options, cwd=old_root, SLU_CACHE_DIR=cache_directory).returncode == 0
    copied_root = shutil.copytree(old_root, tmp_path / "copy")
    original_mtimes = get_mtimes(old_root)
    assert f"was moved or copied from {old_root}" in run_process("slu", "promote", cwd=copied_root).stderr
    assert run_process("slu", "repair-store", cwd=copied_root).returncode == 0
    assert get_mtimes(old_root) == original_mtimes
    old_root.rename(new_root)

    failed_processes = [
        run_process("slu", "info", "models:/slu-selective@staging", cwd=new_root),
        run_entry_point("calibrate", new_root, cache_directory),
    ]
    for process in failed_processes:
        assert f"was moved or copied from {old_root}" in process.stderr
    assert "now uses the files beside it" in run_process("slu", "repair-store", cwd=new_root).stdout
    options = ["--base", "models:/slu-selective/1", "--epochs", 1]
    process = run_process("slu", "train-selective", *options, cwd=new_root, SLU_CACHE_DIR=cache_directory)
    assert process.returncode == 0, process.stderr[-2000:]
    assert not old_root.exists()

    script = "import mlflow; [mlflow.pyfunc.load_model(f'models:/slu-selective/{n}') for n in (1, 2)]"
    assert run_process(sys.executable, "-c", script, cwd=new_root).returncode == 0
    with closing(sqlite3.connect(next(new_root.glob("mlflow.db.*.backup")))) as backup:
        assert backup.execute("SELECT count(*) FROM model_versions").fetchone() == (1,)
