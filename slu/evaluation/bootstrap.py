"""Paired bootstrap confidence intervals for the difference between two models on the same clips."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

RESAMPLE_COUNT = 1000
MIN_SPEAKERS = 10
INTERVAL_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True)
class Difference:
    """An estimate with its 95% confidence interval. `unit` is the resampling unit, "speakers" or "clips"."""

    estimate: float
    low: float
    high: float
    unit: str

    @property
    def is_significant(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def method(self) -> str:
        return f"(95% paired bootstrap interval, resampling {self.unit})"

    def describe(self, scale: float = 100, digits: int = 1) -> str:
        """Return "estimate [low, high]", multiplied by `scale`, with `digits` decimals."""
        estimate, low, high = (f"{value * scale:+.{digits}f}" for value in (self.estimate, self.low, self.high))
        return f"{estimate} [{low}, {high}]"


def bootstrap_difference(rows: pd.DataFrame, statistic: Callable[[NDArray[np.intp]], float]) -> Difference:
    """Return `statistic`, a function of positional indices into `rows`, with its confidence interval.

    The resampling unit is the speaker if there are at least `MIN_SPEAKERS`, and otherwise the clip.
    """
    by_speaker = rows["speaker"].nunique() >= MIN_SPEAKERS
    units = rows["speaker"].fillna(rows["clip"]) if by_speaker else rows["clip"]
    unit_index_by_row, unique_units = pd.factorize(units)
    unit_count = len(unique_units)
    row_indices = np.arange(len(rows))
    rng = np.random.default_rng(0)
    replicates = []
    for _ in range(RESAMPLE_COUNT):
        draw_counts = np.bincount(rng.integers(unit_count, size=unit_count), minlength=unit_count)
        replicates.append(statistic(row_indices.repeat(draw_counts[unit_index_by_row])))
    low, high = np.quantile(replicates, INTERVAL_QUANTILES)
    return Difference(statistic(row_indices), float(low), float(high), "speakers" if by_speaker else "clips")


def bootstrap_mean_difference(rows: pd.DataFrame, reference_rows: pd.DataFrame, column: str = "correct") -> Difference:
    """Return the mean of `column` in `rows` minus its mean in `reference_rows`, which holds the same trials."""
    differences = rows[column].to_numpy(float) - reference_rows[column].to_numpy(float)
    return bootstrap_difference(rows, lambda indices: float(differences[indices].mean()))
