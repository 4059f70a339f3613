"""The report of `main`, which summarizes those of its steps."""

from collections.abc import Mapping, Sequence

import pandas as pd

from slu.reporting.report import Report, TableLabel
from slu.reporting.version import Version
from slu.reporting.warnings import merge_warnings


def build_report(steps: Sequence[tuple[str, Report]], promotions: Mapping[Version, Report]) -> Report:
    """`steps` has each step's name and report, and `promotions` each candidate's report from `promote`."""
    candidates = list(promotions)
    default_next_steps = [f"Next:  slu predict {candidates[0].uri} your-recording.wav"]
    step_table = pd.DataFrame({"step": name, "result": _summarize_step(report)} for name, report in steps)
    return Report(
        verdict=" ".join(report.verdict for report in promotions.values()),
        tables={TableLabel("steps", "Steps"): step_table},
        warnings=merge_warnings({str(version): report.warnings for version, report in promotions.items()}),
        reasons=[f"{version}: {reason}" for version, report in promotions.items() for reason in report.reasons],
        next_steps=next((report.next_steps for report in promotions.values() if report.next_steps), default_next_steps),
        versions=candidates,
    )


def format_step(name: str, report: Report) -> str:
    return f"\n== {name} ==\n{report}\n"


def _summarize_step(report: Report) -> str:
    return ", ".join(map(str, report.versions)) or ("refused" if report.failed else "done")
