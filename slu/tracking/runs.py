"""Starting runs, and logging to the active one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import time
from urllib.parse import quote, urlparse

import mlflow
import pandas as pd
from matplotlib.figure import Figure
from mlflow.entities import Metric
from mlflow.utils.uri import is_local_uri
from pydantic import BaseModel

from slu.runtime.formatting import escape_csv_formula
from slu.tracking import store

# Within the limits of every MLflow store.
MAX_RUN_NAME_LENGTH, MAX_TAG_LENGTH = 250, 7900


@contextmanager
def start_run(step: str, settings: BaseModel) -> Iterator[str]:
    """Resume the run that `mlflow run` created, or start one, nested in any active run. Yield its ID.

    `step` is the run's name and its `step` tag. A parameter cannot be overwritten, so one of `settings` that has no
    value is left to `log_settings`, or logged as "unset" when the run succeeds.
    """
    with store.open_store(), mlflow.start_run(nested=mlflow.active_run() is not None):
        set_tags({"mlflow.runName": step, "step": step})
        values = settings.model_dump(mode="json")
        log_settings(**values)
        yield get_run_id()
        log_settings(**dict.fromkeys(values, "unset"))


def log_settings(**values: object) -> None:
    """Log each of `values` that is neither None nor an empty list, unless the active run already has that setting."""
    logged_names = mlflow.get_run(get_run_id()).data.params
    # `mlflow run` has logged the parameters as typed, hence the prefix.
    log_parameters(
        {
            name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            for key, value in values.items()
            if value not in (None, [], ()) and (name := f"settings.{key}") not in logged_names
        }
    )


def get_run_id() -> str:
    active_run = mlflow.active_run()
    assert active_run is not None
    return str(active_run.info.run_id)


def get_parent_run_id() -> str:
    return _get_tag("mlflow.parentRunId")


def add_models_to_run_name(*model_names: object) -> None:
    run_name = f"{_get_tag('step')}: {', '.join(map(str, model_names))}"
    set_tags({"mlflow.runName": run_name[:MAX_RUN_NAME_LENGTH]})


def has_local_artifacts() -> bool:
    """Return whether the active run's artifacts stay on this machine."""
    has_remote_server = urlparse(mlflow.get_tracking_uri()).scheme in ("http", "https", "databricks")
    return not has_remote_server and is_local_uri(mlflow.get_artifact_uri(), is_tracking_or_registry_uri=False)


def set_tags(tags: Mapping[str, str]) -> None:
    mlflow.set_tags(dict(tags))


def log_parameters(parameters: Mapping[str, object]) -> None:
    mlflow.log_params(dict(parameters))


def log_metrics(metrics: Mapping[str, float], first_key: str | None = None) -> None:
    """Log `first_key` first, since the UI's comparison opens on it. Skip undefined values, such as a NaN AUROC."""
    if first_key:
        mlflow.log_metric(first_key, metrics[first_key])
    mlflow.log_metrics(
        {key: float(value) for key, value in metrics.items() if math.isfinite(value) and key != first_key}
    )


def log_curves(epochs: Sequence[Mapping[str, float]]) -> None:
    """Log the metrics of each of `epochs` at its step, from 1."""
    timestamp_ms = int(time() * 1000)
    points = [
        Metric(key, value, timestamp_ms, step) for step, epoch in enumerate(epochs, 1) for key, value in epoch.items()
    ]
    mlflow.MlflowClient().log_batch(get_run_id(), metrics=points)


def log_table(table: pd.DataFrame, file_name: str) -> None:
    mlflow.log_text(table.map(escape_csv_formula).rename(columns=escape_csv_formula).to_csv(index=False), file_name)


def log_plots(plots: Mapping[str, Figure], caption: str) -> None:
    """Log `plots`, each with a `caption` that describes the test data."""
    for name, figure in plots.items():
        figure.text(0.5, -0.01, caption, ha="center", va="top", fontsize=8, color="dimgrey", wrap=True)
        mlflow.log_figure(figure, f"plots/{name}.png", save_kwargs={"bbox_inches": "tight"})


def set_description(markdown: str) -> None:
    """Show the start of `markdown` at the top of the run's page, and log all of it as an artifact."""
    set_tags({"mlflow.note.content": markdown[:MAX_TAG_LENGTH]})
    mlflow.log_text(markdown, "report.md")


def get_run_link(run_id: str, artifact_directory: str = "") -> str:
    """Return the address of a run's page, or of its `artifact_directory`, relative to the UI's."""
    link = f"#/experiments/{mlflow.get_run(run_id).info.experiment_id}/runs/{run_id}"
    return f"{link}/artifacts/{artifact_directory}" if artifact_directory else link


def get_comparison_link(run_ids: Sequence[str]) -> str:
    """Return the address of the Compare view of `run_ids`, relative to the UI's."""
    experiment_id = mlflow.get_run(run_ids[0]).info.experiment_id
    run_list, experiment_list = (quote('["' + '","'.join(ids) + '"]') for ids in (run_ids, [experiment_id]))
    return f"#/compare-runs?runs={run_list}&experiments={experiment_list}"


def _get_tag(key: str) -> str:
    return str(mlflow.get_run(get_run_id()).data.tags[key])
