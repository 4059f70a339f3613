"""The promotion gate, which decides whether a candidate may replace the production model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slu.evaluation.bootstrap import Difference, bootstrap_mean_difference
from slu.evaluation.risk import compute_error_allowance
from slu.evaluation.summaries import Metrics, compute_answer_metrics

MIN_CLIPS = 30
MIN_COVERAGE = 0.5
MAX_FALSE_ACCEPT_RATE = 0.2  # for each kind of non-command, with an allowance for sampling error
WRONG_ANSWER_COST = 4
# Any change of threshold trades answers for rejections, so only a large regression in either fails a candidate.
REGRESSION_TOLERANCES = {"accuracy": 0.0, "net answers": 0.1, "refusals": 0.1}


@dataclass(frozen=True)
class GateResult:
    """A message for each failed check, and the differences between the candidate and the production model."""

    failures: list[str]
    differences: dict[str, Difference]


def compute_gate_metrics(rows: pd.DataFrame) -> Metrics:
    """Return the gate's metrics for `rows`, the predictions on commands and non-commands."""
    is_command = rows["intent"].notna()
    command_metrics = compute_answer_metrics(rows[is_command])
    return {
        "accuracy": command_metrics["accuracy"],
        "coverage": command_metrics["coverage"],
        "risk": 1 - command_metrics["selective_accuracy"],
        "false_accepts": rows["answered"][~is_command].mean(),
    }


def evaluate_gate(candidate: pd.DataFrame, production: pd.DataFrame | None, max_risk: float) -> GateResult:
    """Run all checks. `candidate` and `production` are predictions on the same commands and non-commands."""
    failures = _check_absolute_limits(candidate, max_risk)
    differences = {} if production is None else _compare_with_production(candidate, production)
    failures += [
        f"It is measurably worse than production in {name}: {difference.describe()} points."
        for name, difference in differences.items()
        if difference.high < -REGRESSION_TOLERANCES[name]
    ]
    return GateResult(failures, differences)


def _check_absolute_limits(rows: pd.DataFrame, max_risk: float) -> list[str]:
    """Return the failures of the checks that apply whether or not there is a production model."""
    is_command = rows["intent"].notna()
    metrics = compute_gate_metrics(rows)
    failures = []
    if (clip_count := rows["clip"][is_command].nunique()) < MIN_CLIPS:
        failures.append(
            f"There are only {clip_count} test clips that no version was fitted on, and the gate needs {MIN_CLIPS}; "
            "give more with data=."
        )
    if metrics["risk"] > max_risk:
        failures.append(f"{metrics['risk']:.2%} of its answers are wrong, over its limit of {max_risk:.2%}.")
    if metrics["coverage"] < MIN_COVERAGE:
        failures.append(f"It answers {metrics['coverage']:.0%} of commands, below the minimum of {MIN_COVERAGE:.0%}.")
    for kind, kind_rows in rows[~is_command].groupby("kind"):
        is_accepted = kind_rows["answered"]
        if is_accepted.sum() > compute_error_allowance(len(kind_rows), MAX_FALSE_ACCEPT_RATE):
            failures.append(
                f"It acts on {is_accepted.mean():.0%} of non-commands ({kind}), "
                f"above the maximum of {MAX_FALSE_ACCEPT_RATE:.0%}."
            )
    return failures


def _compare_with_production(candidate: pd.DataFrame, production: pd.DataFrame) -> dict[str, Difference]:
    """Return the candidate's gain in each measure of `REGRESSION_TOLERANCES` that has any trials."""
    candidate, production = _add_utility_columns(candidate), _add_utility_columns(production)
    is_command = candidate["intent"].notna()
    measures = {
        "accuracy": (is_command, "correct"),
        "net answers": (is_command, "net"),
        "refusals": (~is_command, "refused"),
    }
    return {
        name: bootstrap_mean_difference(candidate[row_mask], production[row_mask], column)
        for name, (row_mask, column) in measures.items()
        if row_mask.any()
    }


def _add_utility_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the columns `net` and `refused`.

    `net` is 1 for a correct answer, 0 for an abstention and -`WRONG_ANSWER_COST` for a wrong answer, so that a model
    cannot improve it just by always abstaining or by always answering.
    """
    utility = rows["answered"] * np.where(rows["correct"], 1, -WRONG_ANSWER_COST)
    return rows.assign(net=utility, refused=~rows["answered"])
