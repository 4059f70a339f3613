"""The report of `promote`."""

import shlex
from collections.abc import Mapping

import pandas as pd

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.evaluation.promotion import CANDIDATE, PRODUCTION, PromotionResult
from slu.reporting import tables
from slu.reporting.report import Report, TableLabel
from slu.reporting.version import Version
from slu.reporting.warnings import list_data_notes, list_model_warnings
from slu.runtime.artifact.summary import MIXED_SNR_DESCRIPTION
from slu.runtime.formatting import format_list

MAX_CAPABILITIES_SHOWN = 20


def build_report(result: PromotionResult, versions: Mapping[str, Version], corpus: Corpus, noise: NoiseBank) -> Report:
    """`versions` are by their role before the promotion."""
    tests, candidate = result.tests, versions[CANDIDATE]
    difference_notes = [
        f"Change from production in {name}: {difference.describe()} points."
        for name, difference in result.gate.differences.items()
    ]
    return Report(
        verdict=_format_verdict(result, candidate, versions.get(PRODUCTION)),
        tables={
            **_build_gate_table(result, versions),
            **tables.build_slot_table(tests),
            **tables.build_worst_label_table(tests[CANDIDATE], candidate),
        },
        warnings=list_model_warnings(result.card, tests[CANDIDATE]),
        reasons=_list_refusal_reasons(result),
        notes=[*list_data_notes(corpus, noise, result.card), *difference_notes],
        links={str(version): version.link for version in versions.values()},
        next_steps=_list_next_steps(candidate) if result.is_approved else [],
        failed=not result.is_approved,
    )


def _format_verdict(result: PromotionResult, candidate: Version, production: Version | None) -> str:
    sentences = [f"{candidate} is in production." if result.is_approved else f"{candidate} was not promoted."]
    if result.is_approved and production and production != candidate:
        sentences.append(f"{production} is archived.")
    if result.lost_capabilities and result.allow_losses:
        sentences.append(_describe_losses(result))
    return " ".join(sentences)


def _list_refusal_reasons(result: PromotionResult) -> list[str]:
    """Return the reasons that no setting waives, then the others. A setting is advised only if it would suffice."""
    reasons_by_setting = {}
    if result.needs_allow_losses:
        reasons_by_setting["allow_losses=true"] = _describe_losses(result)
    if result.needs_allow_uncertified:
        reasons_by_setting["allow_uncertified=true"] = result.card.certificate.advice or "It is not certified."
    is_only_reason = len(result.gate.failures) + len(reasons_by_setting) == 1
    effect = "would promote it anyway" if is_only_reason else "would waive only this reason"
    return [*result.gate.failures, *(f"{reason} {setting} {effect}." for setting, reason in reasons_by_setting.items())]


def _describe_losses(result: PromotionResult) -> str:
    lost_names = list(result.lost_capabilities.values())
    return f"It lacks what production has: {format_list(lost_names, MAX_CAPABILITIES_SHOWN)}."


def _build_gate_table(result: PromotionResult, versions: Mapping[str, Version]) -> tables.Tables:
    table = pd.DataFrame(
        {"role": role, "version": str(version)}
        | {name: tables.format_percent(value) for name, value in result.compute_metrics(role).items()}
        for role, version in versions.items()
    )
    title = f"On the same clips, {MIXED_SNR_DESCRIPTION}, in percent"
    return {TableLabel("gate_metrics", title): table}


def _list_next_steps(version: Version) -> list[str]:
    uri = f"models:/{version.name}@production"
    return [f"Model: {uri}", f"Next:  mlflow models serve -m {shlex.quote(uri)} --env-manager local"]
