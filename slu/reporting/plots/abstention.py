"""Plots of how well the confidence score separates correct from incorrect predictions."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from slu.evaluation import metrics
from slu.evaluation.summaries import compute_answer_metrics, get_confidence_and_correct
from slu.reporting.plots.style import NO_ANSWERS_MESSAGE, add_legend, create_figure, draw_heatmap, draw_message

LINE_STYLES = ("-", "--", "-.")
HISTOGRAM_BIN_COUNT = 25
MAX_CONFUSION_INTENTS, MAX_BARS = 16, 32


def plot_coverage_accuracy(rows: pd.DataFrame) -> Figure:
    figure, grid = create_figure("Answering fewer clips, more accurately")
    axes = grid[0, 0]
    coverage, risk = metrics.compute_risk_coverage(*get_confidence_and_correct(rows))
    axes.plot(100 * coverage, 100 * (1 - risk), label="Every possible threshold")
    operating_point = compute_answer_metrics(rows)
    axes.plot(
        100 * operating_point["coverage"],
        100 * operating_point["selective_accuracy"],
        "o",
        label="The served threshold" if operating_point["coverage"] else "The served threshold answers no clips",
    )
    axes.set(xlabel="Clips answered (%)", ylabel="Accuracy among answered clips (%)", xlim=(0, 101))
    axes.grid()
    add_legend(axes)
    return figure


def plot_risk_coverage(rows_by_method: Mapping[str, pd.DataFrame], max_risk: float) -> Figure:
    figure, grid = create_figure("Wrong answers against clips answered (lower is better)")
    axes = grid[0, 0]
    for (method, rows), line_style in zip(rows_by_method.items(), LINE_STYLES, strict=False):
        confidence, correct = get_confidence_and_correct(rows)
        coverage, risk = metrics.compute_risk_coverage(confidence, correct)
        aurc = metrics.compute_aurc(confidence, correct)
        axes.plot(100 * coverage, 100 * risk, line_style, label=f"{method} (AURC {aurc:.4f})")
    axes.axhline(100 * max_risk, color="gray", linestyle=":", label="max_risk")
    axes.set(xlabel="Clips answered (%)", ylabel="Wrong among answered (%)", xlim=(0, 101))
    axes.grid()
    add_legend(axes)
    return figure


def plot_reliability(rows_by_method: Mapping[str, pd.DataFrame]) -> Figure:
    title = "Does confidence match accuracy? Plain softmax is before calibration, the others after"
    method_count = len(rows_by_method)
    figure, grid = create_figure(title, column_count=method_count, size=(1 + 4 * method_count, 4.6))
    for axes, (method, rows) in zip(grid[0], rows_by_method.items(), strict=True):
        confidence, correct = get_confidence_and_correct(rows)
        mean_confidence, accuracy, bin_sizes = metrics.compute_reliability(confidence, correct)
        ece = metrics.compute_ece(confidence, correct)
        axes.plot([0, 1], [0, 1], ":", color="gray", label="Perfect calibration")
        axes.plot(mean_confidence, accuracy, label="Measured (dot area: clips)")
        axes.scatter(mean_confidence, accuracy, s=8 + 400 * bin_sizes / bin_sizes.sum(), color="C0", clip_on=False)
        axes.set(title=f"{method}, ECE {ece:.3f}", xlabel="Confidence", ylabel="Share right")
    add_legend(grid[0, 0], location="lower right")
    return figure


def plot_score_histograms(rows: pd.DataFrame, threshold: float) -> Figure:
    figure, grid = create_figure("Confidence of right and of wrong guesses")
    axes = grid[0, 0]
    bin_edges = np.linspace(0, 1, HISTOGRAM_BIN_COUNT + 1)
    for name, group in (("Right", rows[rows["correct"]]), ("Wrong", rows[~rows["correct"]])):
        weights = np.full(len(group), 100 / max(len(group), 1))
        axes.hist(group["confidence"], bin_edges, weights=weights, alpha=0.6, label=f"{name} ({len(group)} clips)")
    axes.axvline(threshold, color="black", linestyle=":", label="The served threshold")
    axes.set(xlabel="Confidence", ylabel="Percent of each group")
    axes.legend()
    return figure


def plot_answered_confusion(rows: pd.DataFrame, intents: list[str]) -> Figure:
    """Of more than `MAX_CONFUSION_INTENTS`, plot those in the most frequent confusions."""
    title, answered_rows = "What the answered clips were taken for", rows[rows["answered"]]
    if answered_rows.empty:
        figure, grid = create_figure(title, size=(8, 2))
        draw_message(grid[0, 0], NO_ANSWERS_MESSAGE)
        grid[0, 0].set_axis_off()
        return figure
    if len(intents) > MAX_CONFUSION_INTENTS:
        title += f"\n(the {MAX_CONFUSION_INTENTS} most confused of {len(intents)} intents)"
        errors = answered_rows[answered_rows["intent"] != answered_rows["best_guess"]]
        confused_intents = chain.from_iterable(errors.value_counts(["intent", "best_guess"]).index)
        ranked_intents = dict.fromkeys(chain(confused_intents, answered_rows["intent"], intents))
        intents = list(ranked_intents)[:MAX_CONFUSION_INTENTS]
    height = 5 + 0.2 * len(intents)
    figure, grid = create_figure(title, size=(height + 1, height))
    axes = grid[0, 0]
    confusion = pd.crosstab(answered_rows["intent"], answered_rows["best_guess"])
    draw_heatmap(axes, confusion.reindex(index=intents, columns=intents, fill_value=0), "Clips")
    axes.set(xlabel="Answer", ylabel="True intent")
    return figure


def plot_abstention_by_intent(rows: pd.DataFrame) -> Figure:
    title = "How often each intent goes unanswered"
    percentages = (100 - 100 * rows.groupby("intent")["answered"].mean()).sort_values()
    if len(percentages) > MAX_BARS:
        title += f" (the worst {MAX_BARS} of {len(percentages)})"
        percentages = percentages.tail(MAX_BARS)
    intent_count = len(percentages)
    figure, grid = create_figure(title, size=(8, 2 + 0.2 * intent_count))
    axes = grid[0, 0]
    bars = axes.barh(range(intent_count), percentages)
    axes.bar_label(bars, fmt=" %.0f", fontsize=9)
    axes.set_yticks(range(intent_count), percentages.index, fontsize=9)
    axes.set(xlabel="Clips abstained on (%), over all SNRs", ymargin=0.01, xlim=(0, max(1.06 * percentages.max(), 1)))
    if not percentages.any():
        draw_message(axes, "Nothing to plot: the model answered every clip.")
    return figure
