"""The output of `slu test`."""

from collections import Counter
from collections.abc import Sequence

from slu.evaluation.regression import Outcome, Verdict
from slu.runtime.grammar.command import OUT_OF_SCOPE, Command


def format_failure(verdict: Verdict) -> str:
    """Return the lines for one wrong or refused recording."""
    (entry, expected, _), prediction, outcome = verdict
    answer = prediction.intent and Command(prediction.intent, tuple((prediction.slots or {}).items()))
    fields = {
        "expected": f"{expected or OUT_OF_SCOPE}" + (f", {entry.text!r}" if entry.text else ""),
        "answer": answer and f"{answer}, at a confidence of {prediction.confidence:.3f}",
        "transcript": None if prediction.transcript is None else repr(prediction.transcript),
        "detail": prediction.detail,
    }
    lines = [f"{name}: {value}" for name, value in fields.items() if value]
    return "\n  ".join([f"{outcome.upper()} {entry.path} ({entry.location})", *lines])


def format_summary(verdicts: Sequence[Verdict], has_slots: bool, min_answered: float, has_passed: bool) -> str:
    """`has_slots` is false for a classifier."""
    commands = [verdict for verdict in verdicts if verdict.expectation.command]
    counts, lines = Counter(verdict.outcome for verdict in commands), []
    expectations = [verdict.expectation for verdict in commands]
    if has_slots:
        unchecked_count = sum(not (is_exact or entry.slots or entry.text) for entry, _, is_exact in expectations)
        cause = "their intents have slots, and their rows have no `slot.NAME` or `text` cell"
    else:
        unchecked_count, cause = sum(bool(entry.slots) for entry, _, _ in expectations), "a classifier gives no slots"
    if unchecked_count:
        lines.append(f"Only the intents of {unchecked_count} recording(s) were compared: {cause}.")
    parts = []
    if commands:
        parts.append(
            f"Of {len(commands)} command(s), {counts[Outcome.CORRECT]} correct "
            f"({counts[Outcome.CORRECT] / len(commands):.1%}; {min_answered:.1%} required), "
            f"{counts[Outcome.WRONG]} wrong and {counts[Outcome.REFUSED]} refused."
        )
    if non_command_count := len(verdicts) - len(commands):
        accepted_count = sum(verdict.outcome is Outcome.WRONG for verdict in verdicts) - counts[Outcome.WRONG]
        parts.append(f"Of {non_command_count} non-command(s), {accepted_count} acted on.")
    return "\n".join([*lines, " ".join(["PASSED." if has_passed else "FAILED.", *parts])])
