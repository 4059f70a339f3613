"""Plots of a FiLM network's input and modulation. Each function takes snapshots keyed by environment."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from slu.evaluation.modulation import ModulationSnapshot
from slu.models.logmel import BELS_PER_UNIT
from slu.reporting.plots.style import create_figure
from slu.runtime.types import Floats

MIN_COLOR_LIMIT = 1e-3


def plot_spectrograms(snapshots: Mapping[str, ModulationSnapshot], intent: str) -> Figure:
    title = f"One clip of {intent!r}, clean (quiet) and at 0 dB SNR"
    figure, grid = create_figure(title, column_count=len(snapshots), size=(2 + 2.6 * len(snapshots), 3.6))
    for axes, (environment, snapshot) in zip(grid[0], snapshots.items(), strict=True):
        extent = (0, snapshot.seconds, 0, snapshot.mel.shape[1])
        decibels = 10 * BELS_PER_UNIT * (snapshot.mel - snapshot.mel.max())
        image = axes.imshow(decibels.T, origin="lower", aspect="auto", extent=extent, vmin=-70, vmax=0, cmap="magma")
        axes.set(title=environment, xlabel="Seconds")
        axes.label_outer()
    grid[0, 0].set_ylabel("Mel band (0 to 8 kHz)")
    figure.colorbar(image, ax=grid[0].tolist(), label="dB below the peak")
    return figure


def plot_scale_and_shift(snapshots: Mapping[str, ModulationSnapshot]) -> Figure:
    title = "FiLM's first scale and shift, averaged over clips at 0 dB (white: no change)"
    figure, grid = create_figure(title, row_count=2, size=(11, 5.2))
    panels = [
        ("Scale", 1, [snapshot.mean_scale for snapshot in snapshots.values()]),
        ("Shift", 0, [snapshot.mean_shift for snapshot in snapshots.values()]),
    ]
    for axes, (name, identity, values) in zip(grid[:, 0], panels, strict=True):
        limit = max(np.abs(np.array(values) - identity).max(), MIN_COLOR_LIMIT)
        image = axes.imshow(values, aspect="auto", cmap="RdBu_r", vmin=identity - limit, vmax=identity + limit)
        axes.set_yticks(range(len(snapshots)), list(snapshots))
        axes.set(title=name, xlabel="Channel")
        figure.colorbar(image, ax=axes)
    return figure


def plot_feature_maps(snapshots: Mapping[str, ModulationSnapshot]) -> Figure:
    title = "One clip's features around the first FiLM layer, at 0 dB"
    figure, grid = create_figure(title, row_count=3, column_count=len(snapshots), size=(2 + 2.6 * len(snapshots), 8))
    inputs = [snapshot.input_activations for snapshot in snapshots.values()]
    outputs = [snapshot.output_activations for snapshot in snapshots.values()]
    differences = [snapshot.output_activations - snapshot.input_activations for snapshot in snapshots.values()]
    input_limit = _compute_color_limit(inputs)
    panels = [
        ("Before", inputs, input_limit),
        ("After", outputs, input_limit),
        ("Difference", differences, _compute_color_limit(differences)),
    ]
    for axes_row, (name, feature_maps, limit) in zip(grid, panels, strict=True):
        for axes, (environment, snapshot), feature_map in zip(axes_row, snapshots.items(), feature_maps, strict=True):
            extent = (0, snapshot.seconds, 0, feature_map.shape[1])
            image = axes.imshow(
                feature_map.T, origin="lower", aspect="auto", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit
            )
            axes.set_title(environment if axes in grid[0] else "")
            axes.label_outer()
        axes_row[0].set_ylabel(f"{name}, by channel")
        figure.colorbar(image, ax=axes_row.tolist(), label="Activation")
    for axes in grid[-1]:
        axes.set_xlabel("Seconds")
    return figure


def _compute_color_limit(feature_maps: list[Floats]) -> float:
    """Return the 99th percentile of the magnitudes in `feature_maps`."""
    return max(float(np.quantile(np.abs(np.concatenate(feature_maps)), 0.99)), MIN_COLOR_LIMIT)
