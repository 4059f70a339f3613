"""Plots of the models' metrics across environments and SNRs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from slu.evaluation.summaries import compute_answer_metrics, group_by_snr
from slu.reporting.plots.style import MARKERS, add_legend, create_figure, draw_heatmap, draw_message

PredictionsByModel = Mapping[str, pd.DataFrame]

METRIC_TITLES = {
    "accuracy": "Accuracy of the best guess",
    "selective_accuracy": "Accuracy among answered clips",
    "coverage": "Clips answered (coverage)",
}
BAR_GROUP_WIDTH = 0.8


def plot_metrics_by_snr(predictions: PredictionsByModel, metric_keys: tuple[str, ...] = tuple(METRIC_TITLES)) -> Figure:
    title = "As the noise gets louder"
    figure, grid = create_figure(title, column_count=len(metric_keys), size=(3 + 4 * len(metric_keys), 4.6))
    abstaining_models = [name for name, rows in predictions.items() if not rows["answered"].any()]
    for axes, metric_key in zip(grid[0], metric_keys, strict=True):
        for index, (model_name, rows) in enumerate(predictions.items()):
            percentages = {
                snr_label: 100 * compute_answer_metrics(snr_rows)[metric_key]
                for snr_label, snr_rows in group_by_snr(rows)
            }
            marker = MARKERS[index % len(MARKERS)]
            axes.plot(list(percentages), list(percentages.values()), marker=marker, label=model_name, alpha=0.85)
        axes.set(title=METRIC_TITLES[metric_key], xlabel="Signal-to-noise ratio", ylabel="Percent")
        axes.grid()
        if len(metric_keys) > 1:
            axes.tick_params("x", labelrotation=45)
        if metric_key == "selective_accuracy" and abstaining_models:
            draw_message(axes, f"No line for {', '.join(abstaining_models)}: no clips were answered.", y=0.1)
    add_legend(grid[0, 0])
    return figure


def plot_accuracy_by_environment(predictions: PredictionsByModel) -> Figure:
    figure, grid = create_figure("Accuracy in each environment, over all SNRs (quiet is clean speech)")
    axes = grid[0, 0]
    bar_width = BAR_GROUP_WIDTH / len(predictions)
    for index, (model_name, rows) in enumerate(predictions.items()):
        accuracy = _compute_environment_accuracy(rows)
        bar_centers = np.arange(len(accuracy)) + bar_width * (index + 0.5) - BAR_GROUP_WIDTH / 2
        bars = axes.bar(bar_centers, accuracy, bar_width, label=model_name)
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
        axes.set_xticks(range(len(accuracy)), accuracy.index)
    axes.set(ylabel="Accuracy of the best guess (%)", ylim=(0, 116), yticks=range(0, 101, 20))
    axes.legend(loc="upper center", ncols=len(predictions))
    return figure


def plot_environment_by_snr(predictions: PredictionsByModel) -> Figure:
    title = "Accuracy of the best guess, by environment and SNR"
    tables = {}
    for model_name, rows in predictions.items():
        snr_groups = group_by_snr(rows.dropna(subset="snr_db"))
        tables[model_name] = pd.DataFrame(
            {snr_label: _compute_environment_accuracy(snr_rows) for snr_label, snr_rows in snr_groups}
        )
    min_value = min(90, *(table.min(axis=None) for table in tables.values()))
    height = 0.5 + sum(0.8 + 0.3 * len(table) for table in tables.values())
    figure, grid = create_figure(title, row_count=len(tables), size=(8, max(height, 3)))
    for axes, (model_name, table) in zip(grid[:, 0], tables.items(), strict=True):
        draw_heatmap(axes, table, "Percent", min_value, max_value=100)
        axes.set_title(model_name)
    grid[-1, 0].set_xlabel("Signal-to-noise ratio")
    return figure


def plot_environment_confusion(model_name: str, rows: pd.DataFrame) -> Figure:
    figure, grid = create_figure(f"Which environment {model_name} thinks it is in", size=(6.8, 5))
    axes = grid[0, 0]
    environments = sorted({*rows["environment"], *rows["estimated_environment"]})
    confusion = pd.crosstab(rows["environment"], rows["estimated_environment"], normalize="index")
    percentages = 100 * confusion.reindex(columns=environments, fill_value=0)
    draw_heatmap(axes, percentages, "Percent of the row's clips", max_value=100)
    axes.set(xlabel="Estimated", ylabel="True environment")
    return figure


def _compute_environment_accuracy(rows: pd.DataFrame) -> pd.Series:
    """Return the accuracy in percent, indexed by environment."""
    return 100 * rows.groupby("environment")["correct"].mean()
