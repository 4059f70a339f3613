"""The report of `build`."""

from slu.augmentation.corpus import Corpus
from slu.augmentation.noise import NoiseBank
from slu.evaluation.assessment import EvaluationResult
from slu.reporting import tables
from slu.reporting.check import list_grammar_notes
from slu.reporting.model_pages import list_next_steps
from slu.reporting.report import Report
from slu.reporting.version import Version
from slu.reporting.warnings import list_data_notes, list_model_warnings
from slu.runtime.artifact.summary import describe_certificate


def build_report(result: EvaluationResult, corpus: Corpus, noise: NoiseBank, version: Version) -> Report:
    card, tests = result.model.card, {"pretrained": result.test}
    return Report(
        verdict=_format_verdict(result),
        tables={
            **tables.build_accuracy_table(tests, "model"),
            **tables.build_coverage_table(tests),
            **tables.build_slot_table(tests),
            **tables.build_worst_label_table(result.test, version),
        },
        warnings=list_model_warnings(card, result.test),
        notes=[
            *list_grammar_notes(corpus.sources.grammar),
            *list_data_notes(corpus, noise, card),
            describe_certificate(card),
        ],
        next_steps=list_next_steps(version),
        versions=[version],
    )


def _format_verdict(result: EvaluationResult) -> str:
    is_answered, is_correct = result.test["answered"], result.test["correct"]
    return (
        f"In {len(result.test)} trials of commands, clean and in noise, the model answers "
        f"{(is_answered & is_correct).sum()} correctly and {(is_answered & ~is_correct).sum()} wrongly. It acts on "
        f"{result.non_commands['answered'].sum()} of {len(result.non_commands)} non-commands. Nothing was trained or "
        "fitted: calibrate fits the threshold to your recordings, and train_film adds a network that knows your words."
    )
