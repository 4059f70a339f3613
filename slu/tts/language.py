"""Choosing a run's language, and checking that its sentences and voices agree with it."""

from dataclasses import replace

from slu.data.sources import DataSources
from slu.grammar.built_in import BUILT_IN_LOCATION
from slu.grammar.homophones import describe_homophones, find_homophone_conflicts
from slu.grammar.loading import Grammar
from slu.grammar.pronunciation import get_espeak_language, validate_pronounceable
from slu.runtime.errors import UserError, raise_problems
from slu.runtime.grammar.normalization import get_base_language
from slu.serving.console import print_status
from slu.settings import ModelSettings
from slu.tts.voices import get_voice_language

MAX_NOTICES_SHOWN = 10


def get_default_language(settings: ModelSettings) -> str:
    """Return the language of data that declares none."""
    return settings.language or get_voice_language(settings.voices)


def resolve_language(settings: ModelSettings, sources: DataSources) -> str:
    """Return the run's language. Raise `UserError` if it is unsupported, or if `settings` contradict it."""
    grammar = sources.grammar
    language = grammar.language if grammar else get_default_language(settings)
    get_espeak_language(language)
    if settings.language and get_base_language(settings.language) != get_base_language(language):
        raise UserError(f"language={settings.language}, but the sentence files say {language!r}")
    voice_language = get_voice_language(settings.voices, default=language)
    if get_espeak_language(get_base_language(voice_language)) != get_espeak_language(get_base_language(language)):
        raise UserError(f"voices: the first speaks {voice_language!r}, but the language is {language!r}")
    return language


def prepare_sentences(sources: DataSources, uses_transducer: bool) -> DataSources:
    """Return `sources` with the notices for its kind of model. Raise `UserError` for unspeakable words or homophones.

    Of two homophones, the transducer confidently picks the commoner spelling, so they are refused for it too. Only one
    of a built-in sentence is a notice, so that files which Home Assistant merges also load here.
    """
    if not (grammar := sources.grammar):
        return sources
    validate_pronounceable(grammar.spellings.values(), grammar.language)
    notices: list[str] = []
    problems: list[str] = []
    for conflict in find_homophone_conflicts(grammar):
        is_notice = uses_transducer and conflict.first.location == BUILT_IN_LOCATION
        (notices if is_notice else problems).append(describe_homophones(conflict))
    raise_problems(sources.name, problems)
    if not uses_transducer and (skipped_notice := grammar.describe_skipped_templates()):
        notices.append(skipped_notice)
    return replace(sources, grammar=replace(grammar, notices=[*grammar.notices, *notices]))


def summarize_notices(grammar: Grammar) -> list[str]:
    notices = list(grammar.notices[:MAX_NOTICES_SHOWN])
    if omitted_count := len(grammar.notices) - len(notices):
        notices.append(f"The sentences have {omitted_count} more notice(s), which `slu check` lists.")
    return notices


def print_notices(sources: DataSources) -> None:
    for notice in summarize_notices(sources.grammar) if sources.grammar else ():
        print_status(f"notice: {notice}")
