"""`slu check`: validate sentence files and parse a typed sentence, without audio, a model or a download."""

from slu.data.sources import read_sources
from slu.grammar.loading import find_sentence_files
from slu.grammar.matching import find_nearest_sentence, match_text
from slu.grammar.orthography import find_unspellable_words
from slu.models.transducer import has_transducer
from slu.reporting.check import format_grammar, format_mismatch, format_parses
from slu.runtime.errors import raise_problems
from slu.runtime.grammar.command import OUT_OF_SCOPE
from slu.settings import ModelSettings
from slu.tts.language import get_default_language, prepare_sentences, resolve_language


def check_sentences(settings: ModelSettings, text: str | None) -> int:
    """Print the findings, and return 1 if `text` is no command. Raise `UserError` for what a run would refuse."""
    other_paths = [path for path in settings.data if not find_sentence_files(path)]
    raise_problems("DATA", [f"{path} is not a YAML file or a directory of them" for path in other_paths])
    sources = read_sources(settings.data, settings.cache_dir, True, get_default_language(settings))
    uses_transducer = has_transducer(resolve_language(settings, sources))
    sources = sources.apply_lexicon(settings.lexicon)
    grammar = prepare_sentences(sources, uses_transducer).grammar
    assert grammar is not None
    raise_problems(sources.name, find_unspellable_words(grammar) if uses_transducer else [])

    print(format_grammar(grammar, uses_transducer))
    if text is None:
        return 0
    parses = match_text(grammar, text)
    print(f"\n{format_parses(text, parses) if parses else format_mismatch(text, find_nearest_sentence(grammar, text))}")
    return int(len(parses) != 1 or parses[0].command.intent == OUT_OF_SCOPE)
