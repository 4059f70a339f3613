"""What the benchmarks share: their arguments, a store in a work directory, and timed calls of `mlflow run`."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import mlflow
import pandas as pd

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
BENCHMARK_DIRECTORY = PROJECT_DIRECTORY / "benchmarks"
NO_SECOND_OPINION = {"second_opinion": "false"}  # With sentences, this gives a compact model.
PARAMETERS_BY_SUFFIX = {"base": {"features": "whisper-base"}, "alone": NO_SECOND_OPINION}


@dataclass(frozen=True)
class ResourceUsage:
    """`megabytes` is the peak resident memory of the largest process."""

    seconds: float
    megabytes: float


def create_parser(*path_names: str) -> argparse.ArgumentParser:
    """Return a parser with the main module's docstring, and a positional path argument for each of `path_names`."""
    description = sys.modules["__main__"].__doc__
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    for name in path_names:
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    return parser


def use_store(work_directory: Path) -> None:
    """Change to `work_directory`, and make this process and its children use the MLflow store there."""
    work_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(work_directory)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{work_directory}/mlflow.db"
    mlflow.set_tracking_uri(os.environ["MLFLOW_TRACKING_URI"])


def parse_case_name(name: str) -> tuple[str, dict[str, str]]:
    """Return `name` without its suffixes (`-base`, `-alone`, `-seedN`), and the run parameters that they set."""
    prefix, _, suffix = name.rpartition("-")
    is_seed = re.fullmatch(r"seed\d+", suffix)
    parameters = {"seed": suffix.removeprefix("seed")} if is_seed else PARAMETERS_BY_SUFFIX.get(suffix)
    if not parameters:
        return name, {}
    case_name, prefix_parameters = parse_case_name(prefix)
    return case_name, prefix_parameters | parameters


def write_manifest_subset(
    manifest: Path, select_rows: Callable[[pd.DataFrame], pd.DataFrame], output_file: Path
) -> Path:
    """Write the rows of `manifest` that `select_rows` returns, with absolute paths, and return `output_file`."""
    rows = select_rows(pd.read_csv(manifest, dtype=str, keep_default_na=False))
    rows.assign(path=[manifest.parent / path for path in rows["path"]]).to_csv(output_file, index=False)
    return output_file


def select_test_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["split"] == "test"]


def run_entry_point(entry_point: str, parameters: Mapping[str, object], allow_failure: bool = False) -> ResourceUsage:
    """Run `entry_point` through `mlflow run`, and return its wall-clock time and peak memory."""
    options = [token for name, value in parameters.items() for token in ("-P", f"{name}={value}")]
    command = ["mlflow", "run", str(PROJECT_DIRECTORY), "-e", entry_point, "--env-manager", "local", *options]
    start_time = time.perf_counter()
    _, wait_status, usage = os.wait4(os.posix_spawnp("mlflow", command, os.environ), 0)
    if wait_status and not allow_failure:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(wait_status), command)
    return ResourceUsage(time.perf_counter() - start_time, usage.ru_maxrss / 1000)
