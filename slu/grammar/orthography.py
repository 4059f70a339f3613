"""How a transducer may write the words of a compiled grammar."""

from slu.grammar.loading import Grammar
from slu.grammar.templates import Priority
from slu.runtime.decoding.spelling import SPOKEN_SYMBOLS, Orthography, fold_text
from slu.runtime.grammar.orthography import create_orthography, extend_orthography

# The folded characters of the transducer's tokens, so that words can be checked without downloading its tokenizer.
TRANSDUCER_ALPHABET = frozenset(
    "$%£€0123456789abcdefghijklmnopqrstuvwxyzæøđħłœαβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяєіґ"  # noqa: RUF001
)


def build_orthography(grammar: Grammar) -> Orthography:
    optional = grammar.optional_words
    fillers = (*optional.articles, *optional.fillers, *optional.leading_fillers, *optional.trailing_fillers)
    orthography = create_orthography(grammar.language, fillers, grammar.lexicon)
    return extend_orthography(orthography, grammar.automaton, grammar.language)


def find_unspellable_words(grammar: Grammar) -> list[str]:
    """Return an error message for each word that the transducer can write in no form, and so never recognizes."""
    # The built-in sentences offer symbols as alternatives to words, for typed text.
    has_built_ins = Priority.BUILT_IN in grammar.dynamic.skeleton.automaton.priorities.values()
    ignored_words = set(SPOKEN_SYMBOLS if has_built_ins else "")
    words = [word for word in grammar.all_spellings if not _is_spellable(word) and word not in ignored_words]
    classes = build_orthography(grammar).equivalents if words else ()
    covered_words = {
        word for phrases in classes if any(map(_is_spellable, phrases)) for phrase in phrases for word in phrase.split()
    }
    return [
        f"the transducer cannot write {grammar.all_spellings[word]!r}; spell it as it is spoken, in the letters of "
        f"{grammar.language!r}, here or in a lexicon"
        for word in words
        if word not in covered_words
    ]


def _is_spellable(text: str) -> bool:
    return bool(letters := fold_text(text)) and TRANSDUCER_ALPHABET.issuperset(letters)
