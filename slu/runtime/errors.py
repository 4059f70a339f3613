"""Errors that the user can correct, which are shown without a traceback."""

from collections.abc import Sequence
from typing import Literal

MAX_PROBLEMS_SHOWN = 40


class UserError(ValueError):
    """The input or the request is invalid, and the message says why."""


class AudioError(UserError):
    """A clip cannot be scored. `reason` becomes the prediction's column of that name."""

    def __init__(self, reason: Literal["unreadable", "too_long", "no_speech"], detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class DamagedModelError(UserError):
    """A stored model's `file_name` is corrupt, or contradicts its other files."""

    def __init__(self, file_name: str, cause: str) -> None:
        super().__init__(f"the model's {file_name} is damaged: {cause}. Copy the model again.")


def raise_problems(subject: object, problems: Sequence[str]) -> None:
    """Raise one `UserError` that lists all `problems` with `subject`, if there are any."""
    if not problems:
        return
    lines = [f"  - {problem}" for problem in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(f"  - and {len(problems) - MAX_PROBLEMS_SHOWN} more")
    raise UserError("\n".join([f"cannot use {subject}:", *lines]))
