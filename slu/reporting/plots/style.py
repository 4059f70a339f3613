"""The style and the drawing functions that all plots share."""

import textwrap

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

mpl.rcParams.update(
    {
        "text.parse_math": False,  # A dollar sign in a user-supplied name must not start a formula.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": "cycler(color=['#0072B2', '#E69F00', '#009E73', '#CC79A7', '#D55E00', '#56B4E9'])",
        "axes.titlesize": 11,
        "grid.alpha": 0.3,
        "legend.frameon": False,
    }
)

MARKERS = "os^Dv<>"
MESSAGE_LINE_WIDTH = 32
MAX_ANNOTATED_ROWS = 45
MAX_WIDTH_INCHES = 10  # In a window of 1280 px, the UI shrinks a wider image until its labels are illegible.
NO_ANSWERS_MESSAGE = "Nothing to plot: the model answered no clips at its threshold."


def create_figure(
    title: str, row_count: int = 1, column_count: int = 1, size: tuple[float, float] = (8, 4.6)
) -> tuple[Figure, np.ndarray]:
    """Return a figure of `size` (width, height) in inches, and its axes as an array (row_count, column_count).

    The width is limited to `MAX_WIDTH_INCHES`.
    """
    figure = Figure(figsize=(min(size[0], MAX_WIDTH_INCHES), size[1]), dpi=110, layout="constrained")
    _set_title(figure, title)
    return figure, np.asarray(figure.subplots(row_count, column_count, squeeze=False))


def prefix_titles(plots: dict[str, Figure], model_name: str) -> dict[str, Figure]:
    """Start the title of each of `plots` with `model_name`, and return them."""
    for figure in plots.values():
        _set_title(figure, f"{model_name}: {figure.get_suptitle()}")
    return plots


def _set_title(figure: Figure, title: str) -> None:
    figure.suptitle(title, fontweight="bold", wrap=True)


def draw_message(axes: Axes, message: str, y: float = 0.5) -> None:
    """Write `message`, which explains why data is missing, at the fraction `y` of the height of `axes`."""
    text = textwrap.fill(message, MESSAGE_LINE_WIDTH)
    axes.text(0.5, y, text, ha="center", va="center", transform=axes.transAxes, bbox={"color": "white", "alpha": 0.8})


def add_legend(axes: Axes, location: str = "best") -> None:
    """Add a legend of the labeled lines, passed explicitly since matplotlib hides labels that start with "_"."""
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in lines]
    axes.legend(lines, labels, loc=location, fontsize=9)  # type: ignore[call-overload]


def draw_heatmap(
    axes: Axes, table: pd.DataFrame, colorbar_label: str, min_value: float = 0, max_value: float | None = None
) -> None:
    """Draw `table`, and annotate its nonzero cells if it has at most `MAX_ANNOTATED_ROWS` rows."""
    values = table.to_numpy(float)
    max_value = max_value or max(float(values.max(initial=0)), 1)
    image = axes.imshow(values, cmap="Blues", vmin=min_value, vmax=max_value, aspect="auto")
    font_size = 9 if len(table) > 10 else 10
    rotate_labels = len(table.columns) > 7 or max(map(len, table.columns)) > 12
    axes.set_xticks(range(len(table.columns)), table.columns, rotation=90 if rotate_labels else 0, fontsize=font_size)
    axes.set_yticks(range(len(table)), table.index, fontsize=font_size)
    if len(table) <= MAX_ANNOTATED_ROWS:
        dark_cell_threshold = min_value + 0.6 * (max_value - min_value)
        for row, column in np.argwhere(values > 0).tolist():
            value = values[row, column]
            color = "white" if value > dark_cell_threshold else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=color, fontsize=font_size)
    axes.figure.colorbar(image, ax=axes, label=colorbar_label)
