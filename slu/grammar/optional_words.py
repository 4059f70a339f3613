"""Words that a speaker may delete (articles) or insert (fillers) without changing a sentence's meaning."""

from collections.abc import Sequence

from slu.grammar.vocabulary import Vocabulary
from slu.runtime.grammar.normalization import get_base_language
from slu.runtime.grammar.relaxation import OptionalWords

HESITATIONS = ("um", "uh")
OPTIONAL_WORDS = {
    "en": OptionalWords(
        ("a", "an", "the"),
        ("please", *HESITATIONS),
        ("could you", "can you", "would you", "will you", "hey", "okay", "now", "just"),
        ("now", "thanks", "thank you", "for me"),
    ),
    "de": OptionalWords(("der", "die", "das", "den", "dem"), ("bitte", "mal"), (), ("danke",)),
    "es": OptionalWords(("el", "la", "los", "las"), ("por favor",), (), ("gracias",)),
    "fr": OptionalWords(("le", "la", "les"), ("s'il te plaît", "s'il vous plaît"), (), ("merci",)),
    "it": OptionalWords(("il", "lo", "la", "le", "gli"), ("per favore",), (), ("grazie",)),
    "nl": OptionalWords(("de", "het"), ("alsjeblieft", "even"), (), ("bedankt",)),
}


def select_optional_words(vocabulary: Vocabulary, skip_words: Sequence[str]) -> OptionalWords:
    """Return the optional words of the vocabulary's language, with `skip_words` as additional fillers."""
    defaults = OPTIONAL_WORDS.get(get_base_language(vocabulary.language), OptionalWords())

    def normalize_fillers(fillers: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(" ".join(words) for text in fillers if (words := vocabulary.register_words(text))))

    return OptionalWords(
        defaults.articles,
        normalize_fillers([*defaults.fillers, *skip_words]),
        normalize_fillers(defaults.leading_fillers),
        normalize_fillers(defaults.trailing_fillers),
    )
