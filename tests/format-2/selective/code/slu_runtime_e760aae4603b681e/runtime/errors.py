"""Failures that the user can put right, shown without a traceback."""

from collections.abc import Sequence
from typing import Literal

PROBLEMS_SHOWN = 40


class UserError(ValueError):
    """The input or the request is at fault, and the message says how."""


class AudioError(UserError):
    """A clip that cannot be scored. `reason` is the value of the prediction's column."""

    def __init__(self, reason: Literal["unreadable", "too_long", "no_speech"], detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def raise_problems(subject: object, problems: Sequence[str]) -> None:
    """Report every problem at once, if there are any."""
    if not problems:
        return
    lines = [f"  - {problem}" for problem in problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append(f"  - and {len(problems) - PROBLEMS_SHOWN} more")
    raise UserError("\n".join([f"cannot use {subject}:", *lines]))
