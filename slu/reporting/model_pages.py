"""The text about one tested model: on its child run's page, on its version's page, and after registering it."""

import re
import shlex
from collections.abc import Mapping

import pandas as pd

from slu.reporting.report import Report, escape_markdown, format_headline
from slu.reporting.tables import build_coverage_table, build_worst_label_table
from slu.reporting.version import Version
from slu.reporting.warnings import list_model_warnings
from slu.runtime.artifact.card import ModelCard
from slu.runtime.artifact.summary import describe_certificate, describe_model

REFUSAL_NOTICE = re.compile(r"^\*\*Promotion was refused\.\*\* .*\n*", re.MULTILINE)


def build_child_report(card: ModelCard, test: pd.DataFrame, parent_link: str, links: Mapping[str, str]) -> Report:
    """Return the report of a run that holds one side of its parent's comparison."""
    return Report(
        verdict=describe_model(card),
        tables=build_coverage_table({"this model": test}) | build_worst_label_table(test, "this model"),
        warnings=list_model_warnings(card, test),
        links={"The verdict": parent_link, **links},
    )


def describe_version(card: ModelCard, test: pd.DataFrame, run_link: str) -> str:
    """Return the Markdown for a version's page. `run_link` is the address of the run that tested it."""
    paragraphs = [
        format_headline(list_model_warnings(card, test), {"The verdict and the evidence": run_link}),
        escape_markdown(describe_model(card)),
        escape_markdown(describe_certificate(card)),
    ]
    return "\n\n".join(paragraphs)


def replace_refusal_notice(description: str, run_link: str | None) -> str:
    """Return a version's `description` without any earlier refusal, and with that of the run at `run_link`, if any."""
    description = REFUSAL_NOTICE.sub("", description)
    if run_link is None:
        return description
    return f"**Promotion was refused.** [The reasons and the evidence]({run_link})\n\n{description}"


def list_next_steps(version: Version) -> list[str]:
    staging_uri = f"models:/{version.name}@staging"
    return [
        f"Model: {staging_uri} (version {version.number})",
        f"Next:  slu predict {shlex.quote(staging_uri)} your-recording.wav",
    ]
