"""Installing the package with pip and with conda."""

import shutil
import sys
import zlib

from tests.helpers import PROJECT_ROOT, run_process


def test_package_installed_from_git_trains_outside_checkout(classifier_workspace, cache_directory, tmp_path):
    """pip clones the repository, builds its wheel and installs that."""
    ignore = shutil.ignore_patterns(".*", "ml*", "tests", "build")
    source = shutil.copytree(PROJECT_ROOT, tmp_path / "source", ignore=ignore)
    for git_arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"],
    ):
        assert run_process("git", *git_arguments, cwd=source).returncode == 0
    installation = run_process("pip", "install", "--no-deps", "--target", tmp_path / "site", f"git+{source.as_uri()}")
    assert installation.returncode == 0, installation.stderr
    shutil.rmtree(source)
    script = "import sys, slu.cli; print(slu.cli.__file__); sys.exit(slu.cli.main())"
    options = ("--data", classifier_workspace / "train.csv", "--features", "logmel", "--epochs", 1, "--max-clips", 40)
    variables = {"PYTHONPATH": tmp_path / "site", "SLU_CACHE_DIR": cache_directory}
    training = run_process(sys.executable, "-c", script, "train-film", *options, cwd=tmp_path, **variables)
    assert training.returncode == 0, training.stderr[-3000:]
    assert training.stdout.startswith(str(tmp_path / "site"))


def test_conda_file_contains_lock_checksum():
    checksum = zlib.crc32((PROJECT_ROOT / "requirements" / "lock.txt").read_bytes())
    assert f"{checksum:08x}" in (PROJECT_ROOT / "conda.yaml").read_text(), f"write {checksum:08x} in conda.yaml"
