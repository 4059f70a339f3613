"""Reading users' text files, and normalizing the names in them."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from slu.runtime.errors import UserError
from slu.runtime.grammar.command import OUT_OF_SCOPE

# A `str.translate` table that deletes what editors insert invisibly: the byte order mark, the zero-width space and
# the bidirectional control characters.
INVISIBLE_CHARACTERS = dict.fromkeys(
    [0xFEFF, 0x200B, 0x200E, 0x200F, 0x061C, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
)
SEPARATOR_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[ _-](?=[^\W\d])")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8").translate(INVISIBLE_CHARACTERS)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


def normalize_name(name: str) -> str:
    """Return `name` in Unicode NFC, without invisible characters and with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", name.translate(INVISIBLE_CHARACTERS)).split())


def group_similar_names(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of probable duplicates in `names`: `Lights on.` and `lights_on`, but not `up+` and `up-`."""
    groups: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        folded_name = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        groups.setdefault(SEPARATOR_BETWEEN_LETTERS.sub(" ", folded_name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def split_words(text: str) -> list[str]:
    """Return the case-folded words of a phrase or an intent name, without apostrophes."""
    text = text.casefold().replace("'", "").replace("\u2019", "")
    return "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text).split()


def normalize_intent(name: str) -> str:
    """Return `OUT_OF_SCOPE` if `name` is any spelling of it, and otherwise `name` unchanged."""
    return OUT_OF_SCOPE if "".join(split_words(name)) == "outofscope" else name
